"""No promise depends on the wall clock."""

import pytest

from tests.capturing.support import OFF, ONE, on_posts
from tests.support import wait_for
from tests.support.clock import Clock
from tests.support.server import Reply


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


@pytest.mark.parametrize("step", [-3600, 3600])
def test_consent_is_followed_and_an_opt_out_holds_after_the_clock_steps(
    start_capturing, hosted, delivered, clock, step
):
    gateway = start_capturing(env=clock.env)
    delivered(gateway.chat())
    gateway.chat(headers=OFF | ONE)
    on_posts(hosted, lambda _: Reply({}, 503))
    held = gateway.chat("Captured before the step")
    gateway.wait_count("captured_total", 2)
    clock.set(step)
    hosted.handler = None
    gateway.chat(headers=ONE)
    gateway.wait_count("skipped_total", 2, reason="opted_out")
    assert delivered(held) and delivered(gateway.chat("After the step"))
    hosted.consent("default", False)
    wait_for(lambda: not gateway.count("consent", source="default"))
    for _ in range(10):
        gateway.chat("Without consent")
    gateway.wait_count("skipped_total", 10, reason="no_consent")
    assert len(hosted.traces) == 3


def test_the_embedded_loops_consent_survives_a_step_back_and_can_still_be_withdrawn(start_gateway, clock):
    gateway = start_gateway(env=clock.env).consent()
    gateway.trace(gateway.chat())
    clock.set(-3600)
    assert gateway.trace(gateway.chat("After the step"))
    assert gateway.run("consent", "off", "default").returncode == 0
    gateway.chat("Without consent")
    gateway.wait_count("skipped_total", 1, reason="no_consent")
