"""A hard kill loses no opt-out and no count."""

import signal
from collections import Counter

import pytest

from tests.capturing.support import OFF, App, answering
from tests.support import wait_for


def freeze_worker(gateway):
    wait_for(lambda: gateway.count("redactor_ready"))
    [worker] = gateway.children()
    worker.suspend()
    return worker


def kill(gateway, worker):
    gateway.process.kill()
    worker.kill()
    gateway.stop(signal.SIGKILL)
    gateway.process.wait()


@pytest.mark.parametrize(
    ("store_settings", "window"), [("sqlite", 3), ("postgresql", 99)], indirect=["store_settings"]
)
def test_an_opt_out_that_no_worker_has_seen_outlives_a_kill(start_gateway, provider, store_settings, window):
    gateway, provider.script = start_gateway(**store_settings).consent(), answering
    named, first, later, stranger = (App(gateway, window) for _ in range(4))
    its_id = {"X-Loop-Conversation-Id": "named"}
    for turn in range(3):
        gateway.trace(later.say(f"Nothing private in turn {turn}{'!' * turn}"))
    worker = freeze_worker(gateway)
    named.say("Withheld by name", OFF | its_id)
    first.say("Withheld from the start", OFF)
    later.say("Withheld in a later turn", OFF)
    kill(gateway, worker)
    gateway.start()
    for turn in range(3):
        for app, headers in ((named, its_id), (first, None), (later, None)):
            app.say(f"Withheld too, number {turn}", headers)
    assert gateway.trace(stranger.say("Something else"))
    gateway.wait_count("skipped_total", 9, reason="opted_out")
    assert b"Withheld" not in gateway.at_rest()


def test_every_call_before_a_kill_is_counted_once_at_the_next_start(start_gateway):
    gateway = start_gateway(sources={"none": {"sample_rate": 0}}).consent().consent("none")
    for number in range(3):
        gateway.trace(gateway.chat(f"Stored {number}"))
    gateway.chat(source="none")
    worker = freeze_worker(gateway)
    lost = [gateway.chat(f"Lost {number}") for number in range(20)]
    for _ in range(5):
        gateway.chat(source="none")
    kill(gateway, worker)
    for metric in (20, 0):
        gateway.start()
        gateway.wait_count("skipped_total", metric, reason="lost_in_crash")
        sources = gateway.json("status")["sources"]
        assert sum(each["captured"] for each in sources) == 3
        skipped = sum((Counter(each["skipped"]) for each in sources), Counter())
        assert skipped == {"lost_in_crash": 20, "sampled_out": 6}
        assert "lost_in_crash" in gateway.admin("GET", f"/traces/{lost[0].headers['x-loop-sample-id']}").text
        gateway.stop()
    assert not list((gateway.data_dir / "spool").iterdir())
