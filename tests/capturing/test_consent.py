import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.capturing.support import on_posts
from tests.support import wait_for
from tests.support.server import HangUp, Reply


def down(_):
    raise HangUp


def test_nothing_is_recorded_until_consent_is_on_and_no_header_grants_it(start_gateway, hosted, delivered):
    gateway = start_gateway(loop=hosted.settings)
    gateway.chat("Before", headers={"X-Loop-Capture": "on", "X-Loop-Pipeline": "support, other"})
    gateway.wait_count("skipped_total", 1, source="support", reason="no_consent")
    wait_for(lambda: "x-loop-sample-id" not in gateway.chat("Before", source="support").headers)
    hosted.consent("support")
    wait_for(lambda: gateway.count("consent", source="support"))
    assert delivered(gateway.chat("After", source="support"))["deployment_id"] == "support"
    hosted.consent("support", False)
    wait_for(lambda: not gateway.count("consent", source="support"))
    gateway.chat("Later", source="support")
    gateway.stop()
    assert len(hosted.posts()) == 1
    assert {request.method for request in hosted.requests} == {"GET", "POST"}
    assert b"Before" not in gateway.at_rest()


def test_a_call_never_waits_for_the_look_up_and_turn_one_is_not_lost(start_capturing, hosted, delivered):
    answered = threading.Event()
    hosted.handler = lambda _: answered.wait(30) and None
    response = start_capturing(ready=False).chat()
    assert response.status_code == 200
    answered.set()
    assert delivered(response)["metadata"]["turn"] == 1


def test_unknown_consent_means_no(start_capturing, hosted):
    hosted.handler = lambda _: Reply({"config": {"enabled": "yes"}})
    gateway = start_capturing()
    gateway.chat("Unasked")
    gateway.wait_count("skipped_total", 1, reason="consent_unknown")
    assert b"Unasked" not in gateway.at_rest()


def test_a_stale_answer_captures_for_a_bounded_time_and_never_delivers(start_capturing, hosted, delivered):
    patient, strict = (
        start_capturing(consent={"refresh_seconds": 0.2, "max_stale_seconds": most}) for most in (600, 0.2)
    )
    assert delivered(patient.chat()) and delivered(strict.chat())
    hosted.handler = lambda request: down(request) if request.method == "GET" else None
    wait_for(lambda: all("Consent can't be read" in each.log for each in (patient, strict)))
    time.sleep(0.2)
    held, _ = patient.chat(), strict.chat()
    patient.wait_count("captured_total", 2)
    strict.wait_count("skipped_total", 1, reason="consent_unknown")
    assert len(hosted.posts()) == 2
    hosted.handler = None
    assert delivered(held)


def test_switching_off_at_the_loop_purges_what_was_not_delivered(start_capturing, hosted, delivered):
    gateway = start_capturing()
    delivered(gateway.chat())
    hosted.handler = down
    gateway.chat()
    gateway.wait_count("captured_total", 2)
    hosted.consent("default", False)
    hosted.handler = None
    gateway.wait_count("dropped_total", 1, reason="purged")
    assert len(hosted.traces) == 1
    assert gateway.json("status")["outbox"]["waiting"] == 0


def test_the_command_purges_and_the_running_gateway_counts_it(start_capturing, hosted):
    on_posts(hosted, lambda _: Reply({}, 429, [("Retry-After", "60")]))
    gateway = start_capturing()
    gateway.chat("Undelivered words")
    wait_for(hosted.posts)
    assert gateway.run("consent", "off", "default").returncode == 0
    gateway.wait_count("dropped_total", 1, reason="purged")
    assert b"Undelivered words" not in gateway.at_rest()


def test_consent_that_went_off_and_on_unseen_purges_what_was_captured_meanwhile(
    start_capturing, hosted, delivered
):
    gateway = start_capturing()
    delivered(gateway.chat())
    hosted.handler = down
    time.sleep(1)
    gateway.chat("In the gap")
    gateway.wait_count("captured_total", 2)
    time.sleep(0.5)
    hosted.consent("default", enabled_at=datetime.now(UTC).isoformat())
    hosted.handler = None
    gateway.wait_count("dropped_total", 1, reason="purged")
    assert delivered(gateway.chat())
    assert len(hosted.traces) == 2


def test_a_call_from_before_consent_is_not_recorded_however_late_it_ends(start_gateway, provider):
    gateway = start_gateway()

    def consent_meanwhile(_):
        gateway.consent("late")

    provider.handler = consent_meanwhile
    gateway.chat(source="late")
    gateway.wait_count("skipped_total", 1, source="late", reason="no_consent")


@pytest.mark.parametrize("dated", [False, True])
def test_a_call_between_seeing_off_and_the_switch_is_not_recorded(start_gateway, provider, hosted, dated):
    hosted.consent("default", False)
    gateway = start_gateway(loop=hosted.settings, consent={"refresh_seconds": 1})
    gateway.chat()
    gateway.wait_count("skipped_total", 1, reason="no_consent")
    # The loop stalls until the "off" is too old for the serving process to skip the call by itself.
    switched = threading.Event()
    hosted.handler = lambda _: switched.wait(30) and None
    time.sleep(1.1)

    def consent_meanwhile(_):
        hosted.consent("default", **({"enabled_at": datetime.now(UTC).isoformat()} if dated else {}))
        switched.set()

    provider.handler = consent_meanwhile
    assert "x-loop-sample-id" in gateway.chat().headers
    gateway.wait_count("skipped_total", 2, reason="no_consent")
    assert not hosted.posts()


@pytest.mark.parametrize("is_hosted", [False, True])
def test_the_very_next_call_after_a_switch_through_the_gateway_is_recorded(start_gateway, hosted, is_hosted):
    gateway = start_gateway(consent={"refresh_seconds": 60}, **{"loop": hosted.settings} if is_hosted else {})
    for number, by_command in enumerate((False, True), 1):
        gateway.consent(enabled=False)
        wait_for(lambda: "x-loop-sample-id" not in gateway.chat("Before").headers)
        if by_command:
            assert gateway.run("consent", "on", "default").returncode == 0
        else:
            gateway.consent()
        assert "x-loop-sample-id" in gateway.chat("After").headers
        gateway.wait_count("delivered_total", number)
    assert b"Before" not in gateway.at_rest()


def test_made_up_sources_are_bounded_and_cannot_keep_out_one_with_consent(start_gateway):
    gateway = start_gateway(limits={"sources": 3})
    assert {gateway.chat(source=f"junk-{number}").status_code for number in range(10)} == {200}
    gateway.wait_count("skipped_total", 8, source="_other", reason="too_many_sources")
    gateway.consent("real")
    wait_for(lambda: gateway.count("consent", source="real"))
    assert gateway.trace(gateway.chat(source="real"))


def test_a_call_that_outlasts_a_spell_without_consent_is_not_recorded(
    start_capturing, provider, hosted, delivered
):
    gateway = start_capturing()
    delivered(gateway.chat())

    def off_and_on_again(_):
        for enabled in (False, True):
            hosted.consent("default", enabled)
            wait_for(lambda enabled=enabled: gateway.count("consent", source="default") == enabled)

    provider.handler = off_and_on_again
    gateway.chat()
    gateway.wait_count("skipped_total", 1, reason="no_consent")


def test_a_new_worker_keeps_the_last_answer_through_an_outage(start_capturing, hosted, delivered):
    gateway = start_capturing()
    delivered(gateway.chat())
    gateway.wait_count("consent", 1, source="default")  # The worker has told the serving process.
    hosted.handler = down
    gateway.children()[0].kill()
    response = gateway.chat()
    gateway.wait_count("captured_total", 2)
    hosted.handler = None
    assert delivered(response)


def test_consent_that_went_off_while_no_gateway_ran_still_purges(start_capturing, hosted, delivered):
    gateway = start_capturing()
    delivered(gateway.http.post("/v1/responses", json={"model": "m", "input": "Kept for stitching"}))
    gateway.stop()
    hosted.consent("default", False)
    gateway.start()
    with closing(sqlite3.connect(gateway.data_dir / "gateway.db")) as db:
        assert wait_for(lambda: db.execute("SELECT count(*) FROM history").fetchall() == [(0,)])


def test_not_even_a_quick_retry_is_posted_without_asking_again(start_capturing, hosted):
    on_posts(hosted, lambda request: hosted.consent("default", False) or down(request))
    gateway = start_capturing(consent={"refresh_seconds": 30})
    gateway.chat()
    gateway.wait_count("dropped_total", 1, reason="purged")
    assert len(hosted.posts()) == 1
