import signal
import time
from email.utils import formatdate

import pytest

from tests.capturing.support import ONE, on_posts
from tests.support import wait_for
from tests.support.server import HangUp, Reply


def test_a_trace_outlives_an_outage_and_a_hard_kill_and_arrives_once(start_capturing, hosted, delivered):
    def accept_and_hang_up(request):
        hosted.answer(request)
        raise HangUp

    on_posts(hosted, accept_and_hang_up)
    gateway = start_capturing()
    response = gateway.chat()
    wait_for(hosted.posts)
    workers = gateway.children()
    gateway.stop(signal.SIGKILL)
    assert not [worker for worker in workers if worker.is_running() and worker.status() != "zombie"]
    hosted.handler = None
    gateway.start()
    gateway.wait_count("delivered_total", 1)
    assert list(hosted.traces.values()) == [delivered(response)]
    assert len({post.body for post in hosted.posts()}) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(start_capturing, hosted, delivered, as_date):
    times = []

    def limit_once(_):
        times.append(time.time())
        later = formatdate(time.time() + 3, usegmt=True) if as_date else "2"
        return Reply({}, 429, [("Retry-After", later)]) if len(times) == 1 else None

    on_posts(hosted, limit_once)
    delivered(start_capturing().chat())
    assert times[1] - times[0] >= 2


def test_no_one_trace_blocks_the_others_and_a_rejected_one_can_be_retried(start_capturing, hosted, delivered):
    def picky(request):
        said = request.json["messages"][0]["content"]
        return {
            "rejected": Reply({"error": {"code": "BAD_TRACE", "message": f"no: {said} words"}}, 422),
            "failing": Reply(b"<html>", 500),
            "garbled": Reply(b"<html>"),
            "declined": Reply({"captured": False, "reason": "sampled_out"}),
        }.get(said)

    on_posts(hosted, picky)
    gateway = start_capturing()
    texts = ("rejected", "failing", "garbled", "declined", "fine")
    replies = [gateway.chat(said, headers=ONE) for said in texts]
    delivered(replies[-1])
    gateway.wait_count("dropped_total", 1, reason="refused")
    gateway.wait_count("dropped_total", 1, reason="loop_sampled_out")
    [source] = gateway.json("status")["sources"]
    assert (source["captured"], source["skipped"]) == (4, {"loop_sampled_out": 1})
    [aside] = gateway.json("outbox", "list")
    assert aside["sample_id"] == replies[0].headers["x-loop-sample-id"]
    assert aside["refusal"] == "HTTP 422 BAD_TRACE"
    assert "rejected words" not in gateway.log
    hosted.handler = None
    assert gateway.json("outbox", "retry") == {"retried": 1}
    gateway.wait_count("delivered_total", 4)
    assert gateway.json("outbox", "list") == []


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [(401, "UNAUTHORIZED", "loop.api_key"), (403, "LOOP_COMING_SOON", "switched off")],
)
def test_a_wrong_key_holds_the_traces_and_says_so(start_capturing, hosted, status, code, advice):
    on_posts(hosted, lambda _: Reply({"error": {"code": code}}, status))
    gateway = start_capturing()
    for _ in range(3):
        gateway.chat()
    gateway.wait_count("captured_total", 3)
    wait_for(lambda: advice in gateway.log and advice in gateway.run("status").stdout)
    assert hosted.key not in gateway.log
    assert gateway.json("status")["outbox"]["waiting"] == 3
    hosted.handler = None
    gateway.wait_count("delivered_total", 3)


def test_the_outbox_has_a_size_and_an_age_limit(start_capturing, hosted):
    on_posts(hosted, lambda _: Reply({}, 503))
    gateway = start_capturing(limits={"drain_seconds": 1, "outbox_bytes": 12_000})
    for number in range(5):
        gateway.chat(f"{number} " + "many words " * 400)
    gateway.wait_count("skipped_total", 3, reason="outbox_full")
    gateway.stop()
    gateway.write_config(limits={"drain_seconds": 1, "outbox_days": 1e-9})
    gateway.start().wait_count("dropped_total", 2, reason="expired")


def test_a_trace_that_alone_is_forbidden_holds_up_no_other_turn_or_source(start_capturing, hosted, delivered):
    on_posts(hosted, lambda request: Reply({}, 403) if b"forbidden" in request.body else None)
    gateway = start_capturing(consent={"refresh_seconds": 30})
    gateway.chat("forbidden", headers=ONE)
    wait_for(hosted.posts)
    hosted.consent("new")
    replies = [gateway.chat(source="new"), *(gateway.chat(f"Turn {turn}", headers=ONE) for turn in range(10))]
    assert all(map(delivered, replies))
