"""Overload costs whole conversations, and only those of the source that causes it."""

import socket
from collections import defaultdict
from contextlib import ExitStack

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.capturing.budget import Budget, Claim
from gateway.capturing.counts import Counts
from gateway.capturing.queue import Queue
from gateway.capturing.recording import Recording
from gateway.config import Config, local_secret
from gateway.core import spool
from gateway.core.context import Context
from gateway.core.keyed import Keyed
from gateway.core.reasons import Skip
from gateway.core.tombstone import Change, opted_out
from tests.capturing.support import HOOKED
from tests.support import wait_for

TURNS = 8
OFF = Context(opted_out=True)


def converse(gateway, name, size, source=None):
    history, cue = [], source or "held"
    for turn in range(TURNS):
        history.append({"role": "user", "content": f"{cue} {name} {turn} " + "word " * (size // 5)})
        reply = gateway.chat(history, source=source, headers={"X-Loop-Conversation-Id": name})
        history.append(reply.json()["choices"][0]["message"])


def turns_by_conversation(hosted, source):
    turns = defaultdict(set)
    for trace in hosted.traces.values():
        if trace["deployment_id"] == source:
            turns[trace["conversation_id"]].add(trace["metadata"]["turn"])
    return turns


@pytest.mark.parametrize("processes", ["1", "2"])
def test_large_conversations_keep_their_last_turn_and_a_quiet_source_loses_nothing(
    start_capturing, hosted, processes, tmp_path
):
    hosted.consent("quiet")
    (hold := tmp_path / "hold").touch()
    limits, env = {"queue_bytes": "2MB", "drain_seconds": 40}, {"HOLD_WHILE": str(hold)}
    gateway = start_capturing(redaction=HOOKED, limits=limits, env=env, flags=["--workers", processes])
    gateway.http.headers["Connection"] = "close"  # So that one conversation's turns reach every process.
    for number in range(24):
        converse(gateway, f"busy-{number}", 3000)
        # Admission keeps pace on any machine, while redaction stands still.
        wait_for(lambda: gateway.count("queue_bytes") < 1_000_000 * int(processes))
    converse(gateway, "quiet", 50, "quiet")
    wait_for(lambda: len(hosted.traces) == TURNS)
    hold.unlink()
    gateway.stop()
    busy = turns_by_conversation(hosted, "default")
    assert 0 < len(busy) < 24
    assert all(TURNS in turns for turns in busy.values())
    assert turns_by_conversation(hosted, "quiet") == {"quiet": set(range(1, TURNS + 1))}


def test_one_sources_endless_prompt_holds_up_no_other(start_capturing, hosted, delivered):
    hosted.consent("quiet")
    gateway = start_capturing(redaction=HOOKED, limits={"drain_seconds": 1})
    gateway.chat("hang now")
    assert delivered(gateway.chat(source="quiet"))
    assert gateway.count("queue_bytes") > 0


def test_stalled_uploads_give_up_their_room(start_capturing, delivered):
    gateway = start_capturing(limits={"queue_bytes": "1MB", "drain_seconds": 1})
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 900000\r\n\r\n"
    with ExitStack() as connections:
        for _ in range(2):
            stalled = socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port))
            connections.enter_context(stalled).sendall(head + b" " * 380_000)
        wait_for(lambda: gateway.count("queue_bytes") > 760_000)
        assert delivered(gateway.chat("word " * 40_000))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 8), st.integers(1, 500), st.sampled_from(["upload", "take", "release"]))
    )
)
def test_the_room_never_overflows_nor_leaks_and_no_source_can_fill_it(steps):
    room, claims = Budget(1000), [Claim("ab"[number % 2]) for number in range(9)]
    for number, size, step in steps:
        claim = claims[number]
        if step == "release":
            room.release(claim)
        else:
            room.take(claim, size, (lambda claim=claim: room.release(claim)) if step == "upload" else None)
        assert room.held == sum(each.size for each in claims) < 1000
        assert max(sum(each.size for each in claims[start::2]) for start in (0, 1)) <= 800


def test_an_opt_out_that_finds_no_room_is_left_on_disk_and_holds_no_memory(tmp_path):
    config = Config(data_dir=tmp_path)
    queue = Queue(config, Counts("one", config), lambda: [None])
    queue.budget.take_reserve(Claim("other"), int(queue.budget.limit * 1.25))
    recording = Recording(queue, "a", "chat", "/v1/chat/completions", OFF, "", Skip.OPTED_OUT)
    recording.request(
        b'{"metadata": {"conversation_id": "c"}, "messages": [{"role": "user", "content": "Hi"}, "'
    )
    for _ in range(1000):
        recording.request(b"x" * 1000)
    recording.request_ended()
    [change] = map(Change.from_json, spool.waiting(tmp_path, spool.CHANGES).values())
    keyed = Keyed(local_secret(config))
    assert [each.key for each in change.placed] == [opted_out(keyed, "a", keyed.conversation("c"), 0).key]
    assert not queue
