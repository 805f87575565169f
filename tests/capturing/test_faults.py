import base64
import gzip
import json
import signal
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from gateway.capturing.pipeline import Pipeline
from gateway.config import Config
from gateway.core.context import Context
from gateway.delivery.backend import Backend
from gateway.server.status import gather_status
from tests.capturing.support import HOOKED, App, turns
from tests.support import free_port, wait_for
from tests.support.provider import Say, chat, sse
from tests.support.server import Reply


@pytest.mark.parametrize(
    ("cue", "reason"),
    [("raise now", "redaction_failed"), ("die now", "worker_crashed"), ("hang now", "redaction_timeout")],
)
def test_an_exchange_that_breaks_redaction_is_dropped_and_takes_no_other_with_it(
    start_capturing, delivered, cue, reason
):
    gateway = start_capturing(redaction=HOOKED, limits={"redaction_seconds": 2 if "hang" in cue else 60})
    replies = [gateway.chat(said) for said in ("Before", f"{cue}, with private words", "After")]
    gateway.wait_count("skipped_total", 1, reason=reason)
    assert [delivered(reply)["messages"][0]["content"] for reply in replies[::2]] == ["Before", "After"]
    assert b"private words" not in gateway.at_rest()


def test_a_killed_worker_loses_nothing_and_counts_nothing_twice(start_capturing, hosted):
    gateway = start_capturing(redaction=HOOKED)
    for number in range(30):
        gateway.chat(f"slow {number}")
    wait_for(lambda: gateway.count("captured_total"))
    gateway.children()[0].kill()
    gateway.wait_count("captured_total", 30)
    gateway.wait_count("delivered_total", 30)
    assert gateway.json("status")["sources"][0]["delivered"] == 30
    assert (len(hosted.traces), gateway.count("worker_restarts_total")) == (30, 1)


def test_a_frozen_worker_costs_callers_nothing_and_memory_stays_bounded(start_capturing, delivered):
    gateway = start_capturing(limits={"queue_bytes": "1MB"})
    delivered(gateway.chat())
    worker = gateway.children()[0]
    worker.suspend()
    try:
        assert {gateway.chat(f"{number} " + "word " * 10_000).status_code for number in range(60)} == {200}
        assert gateway.count("queue_bytes") <= 1_000_000
        assert gateway.count("skipped_total", reason="queue_full") >= 40
    finally:
        worker.resume()
    wait_for(lambda: gateway.count("captured_total") + gateway.count("skipped_total") == 61)
    assert gateway.count("queue_bytes") == 0


def test_a_locked_store_delays_capture_and_harms_no_call(start_gateway):
    gateway = start_gateway().consent()
    gateway.trace(gateway.chat())
    with closing(sqlite3.connect(gateway.data_dir / "gateway.db", isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        response = gateway.chat()
        wait_for(lambda: "locked" in gateway.log)
        assert gateway.chat().status_code == gateway.http.get("/readyz").status_code == 200
    assert gateway.trace(response)


def test_a_store_that_is_down_from_the_start_harms_no_call(start_gateway):
    store = f"postgresql://tester:hunter2@127.0.0.1:{free_port()}/absent"
    gateway = start_gateway(store=store, limits={"drain_seconds": 1})
    assert gateway.chat().status_code == 200
    wait_for(lambda: "PostgreSQL can't be used" in gateway.log)
    assert "hunter2" not in gateway.log


def test_overload_sheds_new_conversations_whole_and_lets_admitted_ones_finish(start_capturing, hosted):
    gateway = start_capturing(redaction=HOOKED, limits={"backlog_seconds": 0.3})
    for number in range(5):
        gateway.chat(f"slow warm-up {number}", headers={"X-Loop-Conversation-Id": "warm-up"})
    gateway.wait_count("delivered_total", 5)
    hosted.traces.clear()

    def converse(number):
        app = App(gateway)
        for turn in range(3):
            app.say(f"slow question {turn} of {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(100)))
    wait_for(lambda: "redaction.workers" in gateway.log)
    gateway.stop()
    kept = Counter(trace["conversation_id"] for trace in hosted.traces.values())
    assert set(kept.values()) == {3}
    assert gateway.json("status")["sources"][0]["skipped"] == {"overload": 300 - kept.total()}
    assert "redaction.workers" in gateway.run("status").stdout


def test_a_burst_that_reaches_the_worker_at_once_is_weighed_against_itself(start_capturing, hosted):
    gateway = start_capturing(redaction=HOOKED, limits={"backlog_seconds": 0.1})
    for number in range(5):
        gateway.chat(f"slow warm-up {number}")
    gateway.wait_count("delivered_total", 5)
    [worker] = gateway.children()
    worker.suspend()
    for number in range(150):
        gateway.chat(f"slow question {number}")
    wait_for(lambda: gateway.count("queue_age_seconds") > 1)
    worker.resume()
    gateway.stop()
    assert 5 < len(hosted.traces) < 75
    assert gateway.json("status")["sources"][0]["skipped"] == {"overload": 155 - len(hosted.traces)}


def post_compressed(gateway, said):
    body = gzip.compress(json.dumps({"messages": turns(said)}).encode())
    return gateway.http.post("/v1/chat/completions", content=body, headers={"Content-Encoding": "gzip"})


def test_past_a_capture_limit_the_call_is_forwarded_and_the_skip_is_counted(start_capturing, provider):
    gateway = start_capturing(limits={"exchange_bytes": "1MB", "json_depth": 20, "event_bytes": "100kB"})
    nested = json.loads("[" * 30 + "]" * 30)
    replies = [gateway.chat("word " * 300_000), gateway.chat(metadata=nested)]
    provider.handler = lambda _: Reply(chat("m", Say())[0])
    replies.append(post_compressed(gateway, "a" * 5_000_000))
    events = [{"choices": [{"delta": {"content": "a" * 200_000}, "finish_reason": "stop"}]}]
    provider.handler = lambda _: Reply(map(sse, events), content_type="text/event-stream")
    replies.append(gateway.chat(stream=True))
    assert {reply.status_code for reply in replies} == {200}
    gateway.wait_count("skipped_total", 4, reason="too_large")


def test_a_request_with_30_mb_of_images_is_captured_without_them(capturing):
    image = {"url": "data:image/png;base64," + base64.b64encode(bytes(23_000_000)).decode()}
    content = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": image}]
    trace = capturing.delivered(capturing.chat(turns(content)))
    assert trace["messages"][0]["content"].startswith("What is this?")
    assert len(json.dumps(trace)) < 2000


def paused_stream(provider):
    go_on = threading.Event()

    def chunks():
        first, *rest = map(sse, chat("m", Say("All of it."))[1])
        yield first
        go_on.wait(60)
        yield from rest

    provider.handler = lambda _: Reply(chunks(), content_type="text/event-stream")
    return go_on


BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}


@pytest.mark.parametrize("processes", ["1", "2"])
def test_sigterm_fails_readiness_finishes_open_streams_and_drains(
    start_capturing, provider, hosted, processes
):
    gateway, go_on = start_capturing(flags=["--workers", processes]), paused_stream(provider)

    def unready():
        try:
            return httpx.get(f"{gateway.url}/readyz", trust_env=False).status_code == 503
        except httpx.TransportError:
            return True

    with gateway.http.stream("POST", "/v1/chat/completions", json=BODY) as response:
        gateway.process.send_signal(signal.SIGTERM)
        wait_for(unready)
        go_on.set()
        assert response.read().endswith(b"[DONE]\n\n")
    assert gateway.process.wait(60) == 0
    assert [trace["completion"] for trace in hosted.traces.values()] == ["All of it."]


def test_a_stream_that_outlasts_the_drain_is_broken_and_counted(start_capturing, provider):
    gateway, go_on = start_capturing(limits={"drain_seconds": 3}), paused_stream(provider)
    with (
        pytest.raises(httpx.TransportError),
        gateway.http.stream("POST", "/v1/chat/completions", json=BODY) as response,
    ):
        gateway.process.send_signal(signal.SIGTERM)
        response.read()
    assert gateway.process.wait(60) == 0
    go_on.set()
    assert gateway.json("status")["sources"][0]["skipped"] == {"incomplete": 1}


def test_compressed_requests_count_against_the_queue_at_their_full_size(start_capturing, provider):
    gateway = start_capturing(limits={"queue_bytes": "1MB"})
    provider.handler = lambda _: Reply(chat("m", Say())[0])
    post_compressed(gateway, "word " * 400_000)
    gateway.wait_count("skipped_total", 1, reason="queue_full")


def test_a_backlog_cut_off_by_the_drain_is_counted_once(start_capturing):
    gateway = start_capturing(redaction=HOOKED, limits={"drain_seconds": 2})
    for number in range(20):
        gateway.chat(f"slow {number}" if number < 19 else "hang now")
    gateway.stop()
    counts = gateway.json("status")["sources"][0]
    assert counts["captured"] + counts["skipped"]["shutdown"] == 20


def test_an_exchange_that_ends_while_the_pipeline_closes_is_captured_or_counted(tmp_path, hosted):
    hosted.consent("default")
    pipeline = Pipeline(Config(data_dir=tmp_path, loop=hosted.settings, redaction={"names": False}))
    closing_down, made = threading.Thread(target=pipeline.close, args=(2,)), 0
    while closing_down.is_alive() or not made:
        recording = pipeline.begin("default", "chat", "/v1/chat/completions", Context(f"c{made}"))
        recording.request(json.dumps(BODY).encode())
        recording.respond(200, [])
        recording.response(json.dumps(chat("m", Say())[0]).encode())
        recording.finish()
        made += 1
        if made == 1:
            closing_down.start()
        closing_down.join(0.1)
    pipeline.close(50)
    with Backend(pipeline.config) as backend:
        [counts] = gather_status(backend)["sources"]
    assert counts["captured"] + sum(counts["skipped"].values()) == made > 1
