"""Callers that never finish: each is refused with the cause, and takes nothing from the others."""

import json
import select
import signal
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.proxy import raw
from tests.support import wait_for
from tests.support.gateway import serving
from tests.support.provider import Provider
from tests.support.server import Reply

CHAT = "/v1/chat/completions"
HEAD = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\n".encode()


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"stall_seconds": 0.4, "body_bytes": "10MB"}
    with Provider() as provider, serving(tmp_path_factory, provider, limits=limits) as gateway:
        yield gateway
    assert "Fault" not in gateway.log and '"error"' not in gateway.log


def refusal(connection):
    got = b""
    with suppress(ConnectionError):
        while part := connection.recv(65536):
            got += part
    head, _, body = got[got.rindex(b"HTTP/1.1 ") :].partition(b"\r\n\r\n")
    error = json.loads(body)["error"]
    return int(head.split()[1]), error.get("code") or error["type"]


def is_answered(connection, seconds=0):
    return bool(select.select([connection], [], [], seconds)[0])


@pytest.mark.parametrize(
    ("opening", "more"),
    [
        (b"POST /v1/", b"a"),
        (HEAD + b"X-Long: ", b"a"),
        (HEAD, b"a: b\r\n"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n0\r\nX-Trailer: ", b"a"),
    ],
    ids=["path", "value", "many", "trailer"],
)
def test_an_endless_head_is_refused_early(gateway, opening, more):
    with raw.connect(gateway) as connection:
        connection.sendall(opening)
        for _ in range(500):
            if is_answered(connection, 0.01):
                break
            connection.sendall(more * 10_000)
        assert refusal(connection) == (431, "headers_too_large")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (["X: " + "a" * 65_000], 200),
        (["X: " + "a" * 66_000], 431),
        (["a: b"] * 90, 200),
        (["a: b"] * 260, 431),
    ],
)
def test_a_whole_head_meets_the_same_limit_and_its_body_does_not_count(gateway, upstream, headers, status):
    answer = raw.exchange(gateway, "/v1/files", headers=headers, body=bytes(100_000))
    assert int(answer.split()[1]) == status


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        HEAD,
        raw.request_bytes(CHAT, body=bytes(100))[:-1],
        raw.request_bytes(CHAT, body=bytes(1 << 20))[:-1],
        raw.request_bytes("/api/loop/traces/any/signals", body=bytes(100))[:-1],
        raw.request_bytes("/healthz", method="GET", body=b"") + HEAD,
    ],
    ids=["nothing", "head", "small body", "passed on", "feedback", "second request"],
)
def test_a_request_that_stops_is_refused(strict, sent):
    with raw.connect(strict) as connection:
        connection.sendall(sent)
        assert refusal(connection) == (408, "request_timeout")
    wait_for(lambda: strict.count("open_calls") == 0)


@pytest.mark.parametrize(
    ("opening", "piece", "status"),
    [(HEAD + b"X: ", b"a" * 50, b"408"), (None, b" ", b"408"), (None, b" " * 50, b"200")],
    ids=["head", "trickle", "slow upload"],
)
def test_only_a_body_that_makes_progress_earns_more_time(strict, opening, piece, status):
    with raw.connect(strict) as connection:
        connection.sendall(opening or raw.request_bytes("/v1/files", body=bytes(1000))[:-1000])
        for _ in range(20):
            connection.sendall(piece)
            if is_answered(connection, 0.05):
                break
        assert is_answered(connection, 20 if status == b"200" else 0.5)
        assert connection.recv(12).endswith(status)


def test_a_caller_who_waits_for_the_upstream_or_rests_is_not_hurried(strict):
    strict.provider.handler = lambda _: time.sleep(0.8) or Reply(b"done")
    with raw.connect(strict) as connection:
        connection.sendall(raw.request_bytes(CHAT) + b"\r\n")
        assert connection.recv(12).endswith(b"200")
    strict.provider.handler = None
    with raw.connect(strict) as connection:
        connection.sendall(raw.request_bytes("/healthz", method="GET", body=b""))
        wait_for(lambda: connection.recv(65536).endswith(b"}"))
        assert not is_answered(connection, 0.8)


def test_a_stalled_opt_out_is_counted_and_refused_in_its_apis_shape(strict):
    headers = ["X-Loop-Capture: off", "X-Loop-Conversation-Id: c"]
    with raw.connect(strict) as connection:
        connection.sendall(raw.request_bytes("/s/shy/v1/messages", headers=headers)[:-1])
        assert refusal(connection) == (408, "invalid_request_error")
    strict.wait_count("skipped_total", 1, source="shy")


def test_stalled_uploads_share_one_allowance_and_give_way_to_those_that_move(start_gateway):
    gateway = start_gateway(limits={"body_bytes": "10MB"})
    gateway.chat()
    before = psutil.Process(gateway.process.pid).memory_info().rss
    with ExitStack() as stack:
        stalled = [stack.enter_context(raw.connect(gateway)) for _ in range(600)]
        for connection in stalled:
            connection.sendall(raw.request_bytes(CHAT, body=bytes(250_000))[:-1])
        wait_for(lambda: sum(map(is_answered, stalled)) > 450)  # So the gateway has read nearly all of them.
        assert refusal(next(filter(is_answered, stalled))) == (429, "too_many_large_requests")
        assert gateway.chat("long " * 500_000).status_code == 200
        assert psutil.Process(gateway.process.pid).memory_info().rss - before < 100 << 20  # Of 150 MB sent.


def test_turning_away_callers_who_have_gone_unnoticed_harms_nobody(start_gateway):
    gateway = start_gateway(limits={"body_bytes": "10MB"})
    gateway.process.send_signal(signal.SIGSTOP)
    for _ in range(700):
        with raw.connect(gateway) as connection:
            connection.sendall(HEAD + b"X: " + b"a" * 55_000)
    gateway.process.send_signal(signal.SIGCONT)
    for _ in range(3):
        assert raw.exchange(gateway, CHAT).startswith(b"HTTP/1.1 200")


def test_past_the_limit_on_connections_calls_are_refused_and_probes_are_answered(start_gateway):
    gateway = start_gateway(limits={"connections": 4})
    with ExitStack() as stack:
        *_, surplus = [stack.enter_context(raw.connect(gateway)) for _ in range(4)]
        assert b"too_many_connections" in raw.exchange(gateway, CHAT)
        assert raw.exchange(gateway, "/healthz", method="GET", body=b"").startswith(b"HTTP/1.1 200")
        assert gateway.chat().status_code == 200  # On a connection that was there before.
        assert refusal(surplus) == (503, "too_many_connections")
    wait_for(lambda: raw.exchange(gateway, CHAT).startswith(b"HTTP/1.1 200"))


def test_requests_cannot_pile_up_behind_one_another(gateway, upstream):
    with raw.connect(gateway) as connection, suppress(ConnectionError):
        connection.sendall(raw.request_bytes("/v1/files") * 500)
        assert connection.recv(65536) == b""
    assert len(upstream.requests) <= 1
