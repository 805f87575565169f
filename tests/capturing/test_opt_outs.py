"""One `X-Loop-Capture: off` holds for the rest of its conversation, whatever becomes of its call."""

import json
import signal
import socket
import sqlite3
import threading
from contextlib import closing, suppress

import httpx
import pytest

from tests.capturing.support import OFF, ONE, turns
from tests.support import wait_for
from tests.support.provider import Say, chat, sse
from tests.support.server import HangUp, Reply


def ways(name):
    """For each way to tell a conversation: its history so far, and the headers and fields of every call."""
    return [
        (turns(f"{name} by header"), {"X-Loop-Conversation-Id": f"{name}-1"}, {}),
        (turns(f"{name} by body"), {}, {"metadata": {"conversation_id": f"{name}-2"}}),
        (turns(f"{name} first turn"), {}, {"user": "u-1"}),
        (turns(f"{name} later turn", "Hello", "Private"), {}, {"user": "u-1"}),
    ]


def go_on(gateway, name, answer="Part"):
    """Sends each conversation's next turn, with no opt-out, and gives their number."""
    for history, headers, fields in ways(name):
        gateway.chat([*history, *turns("", answer, "And now?")[1:]], headers=headers, **fields)
    return len(ways(name))


class OpenCalls:
    """An opted-out stream in each way, held open by the provider."""

    def __init__(self, gateway, provider, name):
        self.released = threading.Event()
        self._client = httpx.Client(base_url=gateway.url, timeout=60, trust_env=False)
        provider.handler = lambda request: (
            Reply(self._chunks(), content_type="text/event-stream") if request.json.get("stream") else None
        )
        bodies = (
            (headers, {"messages": history, "stream": True, **more}) for history, headers, more in ways(name)
        )
        requests = (
            self._client.build_request("POST", "/v1/chat/completions", json=body, headers=OFF | headers)
            for headers, body in bodies
        )
        self.responses = [self._client.send(request, stream=True) for request in requests]

    def _chunks(self):
        first, *rest = map(sse, chat("m", Say("Part of it, and the rest."))[1])
        yield first
        self.released.wait(120)
        yield from rest

    def finish(self):
        self.released.set()
        for response in self.responses:
            with suppress(httpx.TransportError):
                response.read()
        self._client.close()


def only_a_stranger_is_recorded(gateway, hosted):
    gateway.chat("Something else")
    wait_for(hosted.posts)
    gateway.stop()
    assert [post.json["messages"] for post in hosted.posts()] == [turns("Something else")]


def test_it_holds_for_a_turn_that_comes_while_it_streams_and_after_a_kill(start_capturing, provider, hosted):
    gateway = start_capturing()
    overlapped, killed = (OpenCalls(gateway, provider, name) for name in ("overlapped", "killed"))
    gateway.wait_count("skipped_total", go_on(gateway, "overlapped"), reason="opted_out")
    gateway.stop(signal.SIGKILL)
    overlapped.finish(), killed.finish()
    gateway.start()
    gateway.wait_count("skipped_total", go_on(gateway, "killed"), reason="opted_out")
    only_a_stranger_is_recorded(gateway, hosted)


def test_it_holds_for_a_turn_that_began_while_it_streamed_and_ended_after(start_capturing, provider, hosted):
    gateway = start_capturing()
    calls = OpenCalls(gateway, provider, "late")
    streaming = provider.handler
    provider.handler = lambda request: streaming(request) or calls.finish()
    history, headers, fields = ways("late")[2]
    gateway.chat([*history, *turns("", "Part", "And now?")[1:]], headers=headers, **fields)
    gateway.wait_count("skipped_total", 5, reason="opted_out")
    provider.handler = None
    only_a_stranger_is_recorded(gateway, hosted)


def test_a_stranger_who_opens_alike_is_recorded_once_it_has_had_its_answer(capturing):
    capturing.chat("Hi", headers=OFF)
    capturing.wait_count("skipped_total", 1, reason="opted_out")
    capturing.provider.script = lambda _: Say("Good morning.")
    assert capturing.delivered(capturing.chat("Hi"))


def test_it_holds_when_its_call_fails_or_is_too_large_or_its_upload_is_cut(start_capturing, provider, hosted):
    gateway = start_capturing(limits={"exchange_bytes": "50kB", "body_bytes": "2MB", "queue_bytes": "1MB"})

    def fail(_):
        raise HangUp

    sizes = {"failed": 0, "large": 100_000, "roomless": 1_500_000, "refused": 3_000_000}
    for name, size in sizes.items():
        provider.handler = fail if name == "failed" else None
        for history, headers, fields in ways(name):
            with suppress(httpx.TransportError):
                gateway.chat(history + turns("x" * size), headers=OFF | headers, **fields)
    for history, headers, fields in ways("cut"):
        body = json.dumps({"messages": history + turns("x" * 999), **fields})
        head = "".join(f"{k}: {v}\r\n" for k, v in (OFF | headers | {"Content-Length": len(body)}).items())
        with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
            request = f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\n{head}\r\n{body[:-500]}"
            connection.sendall(request.encode())
    gateway.wait_count("skipped_total", 20, reason="opted_out")
    for name in (*sizes, "cut"):
        go_on(gateway, name)
    only_a_stranger_is_recorded(gateway, hosted)


@pytest.mark.parametrize("from_the_start", [False, True])
def test_it_and_the_counts_outlast_a_shutdown_without_the_store(
    start_capturing, postgres, hosted, from_the_start
):
    settings = {"store": postgres.new_database(), "limits": {"drain_seconds": 2}}
    gateway = start_capturing(**settings)
    postgres.stop("immediate")
    try:
        if from_the_start:  # A new replica, which has never been told the secret.
            gateway.stop()
            gateway = start_capturing(ready=False, **settings)
        for history, headers, fields in ways("outage"):
            gateway.chat(history, headers=OFF | headers, **fields)
        gateway.chat("Lost to the outage")
        wait_for(lambda: "PostgreSQL can't be used" in gateway.log)
        gateway.stop()
    finally:
        postgres.start()
    assert "1 of default as shutdown" in gateway.log
    assert b"outage" not in gateway.at_rest()
    assert gateway.json("status")["sources"][0]["skipped"] == {"opted_out": 4, "shutdown": 1}
    gateway.start()
    gateway.wait_count("skipped_total", go_on(gateway, "outage", Say().text), reason="opted_out")
    only_a_stranger_is_recorded(gateway, hosted)


def test_it_bars_a_turn_that_comes_while_the_store_is_locked(start_capturing, hosted):
    gateway = start_capturing()
    with closing(sqlite3.connect(gateway.data_dir / "gateway.db", 60, isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        gateway.chat("Private", headers=OFF | ONE)
        gateway.chat(turns("Private", "Yes", "And?"), headers=ONE)
        gateway.wait_count("skipped_total", 2, reason="opted_out")
    only_a_stranger_is_recorded(gateway, hosted)


def test_it_holds_for_the_rest_of_its_conversation_and_across_a_restart(start_capturing, hosted, provider):
    gateway = start_capturing()
    opening = turns("Hi", Say().text, "Off the record")
    gateway.chat(opening[:1])
    assert "x-loop-sample-id" not in gateway.chat(opening, headers=OFF).headers
    provider.handler = lambda _: Reply({"error": {}}, 500)  # An opt-out counts even when its call fails.
    gateway.chat(headers={"X-Loop-Capture": "no"} | ONE)
    provider.handler = None
    gateway.stop()
    gateway.start()
    gateway.chat(turns("Hi", Say().text, "Off the record", "Noted", "And now?"))
    gateway.chat(headers={"X-Loop-Capture": "on"} | ONE)
    gateway.wait_count("skipped_total", 2, reason="opted_out")
    assert [trace["messages"] for trace in hosted.traces.values()] == [opening[:1]]


def test_it_holds_when_its_first_answer_was_cut_and_it_has_no_id(capturing):
    capturing.provider.handler = lambda _: Reply(b'data: {"choices": [{"delta": {"content": "Ha"}}]}\n\n')
    capturing.chat("Off the record", headers=OFF)
    capturing.provider.handler = None
    capturing.chat(turns("Off the record", "Ha", "Go on"))
    capturing.wait_count("skipped_total", 2, reason="opted_out")
    assert capturing.delivered(capturing.chat("Something else"))
