import sys

import pytest

from benchmarks.drill.run import Drill, Plan


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's writes")
@pytest.mark.timeout(600)
def test_every_promise_holds_through_every_fault(tmp_path):
    plan = Plan(exchanges=600, rate=50, rounds=1, fault_seconds=0.3, seed=7, drain_seconds=6)
    found = Drill(tmp_path, plan).run()
    assert found.passed, found
    assert (found.exchanges, found.kills) == (600, 1)
    assert found.in_outbox > 250
    assert found.repeated_posts > 0
    assert {"no_consent", "opted_out", "upstream_error"} <= set(found.skipped)
