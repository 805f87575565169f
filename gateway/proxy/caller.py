"""One caller's connection: uvicorn's protocol, with bounds on what a caller can hold by never finishing."""

import asyncio
import re
import resource
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from gateway.config.model import Limits
from gateway.core.errors import Refusal
from gateway.proxy.body import SMALL_BYTES
from gateway.proxy.connection import Shortcut
from gateway.proxy.keys import Header
from gateway.proxy.replies import error_reply

_HEAD_BYTES, _HEADERS, _PIPELINED = 64 << 10, 256, 32
#: Each of these in a body earns a second, so that a trickle can't hold a connection for ever.
_SLOWEST_BYTES = 100
#: How long a connection that is turned away gets to send its request, or to read the refusal.
_BRIEF_SECONDS = 1
#: Longer than clients and load balancers keep a connection idle, unless the limit on connections is near.
IDLE_SECONDS, _CROWDED_IDLE_SECONDS = 620, 5
_H2C_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)

_HEAD_TOO_LARGE = Refusal(
    431, "headers_too_large", f"A request may have {_HEADERS} headers, of {_HEAD_BYTES >> 10} KiB in all."
)
_TOO_SLOW = Refusal(408, "request_timeout", "The request stopped arriving; see `limits.stall_seconds`.")
_NO_MEMORY = Refusal(429, "too_many_large_requests", "Too many uploads at once; see `limits.body_bytes`.", 1)
_NO_ROOM = Refusal(
    503, "too_many_connections", "Too many connections; see `limits.connections` and `ulimit -n`.", 1
)


class Arrivals:
    """The requests that are still arriving in one process, and the memory that they hold."""

    def __init__(self, limits: Limits) -> None:
        #: The one that has been silent for longest is first.
        self.unfinished: dict[Caller, None] = {}
        self.held = 0
        self.configure(limits)

    def configure(self, limits: Limits) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]  # A call takes two, and a refusal needs one.
        self.most_connections = min(limits.connections, files * 2 // 5)
        self.most_bytes = max(3 * limits.body_bytes, 32 << 20)
        self.seconds = limits.stall_seconds

    def sweep(self, connections: set[Any]) -> None:
        """One timer for all connections, since a timer for each read would cost more than the read."""
        now = time.monotonic()
        for each in [each for each in self.unfinished if each.due < now]:
            each.expire()
        crowded = len(connections) > self.most_connections * 0.9
        since = now - (_CROWDED_IDLE_SECONDS if crowded else IDLE_SECONDS)
        for each in [each for each in connections if each.idle_since < since]:
            each.idle_since = inf
            each.transport.close()


class Caller(HttpToolsProtocol):
    """Each call finds it in its scope's state, and uses it directly where ASGI would cost too much."""

    arrivals: Arrivals
    #: The task to cancel if the caller leaves.
    call: asyncio.Task[None] | None = None
    left = False
    #: Why the caller is turned away, if it is, and the API in whose shape to say so.
    refusal: Refusal | None = None
    api = "openai"
    due = idle_since = inf
    _refused = _in_head = _in_body = _passing_on = False
    _held = _unparsed = 0

    def watch(self) -> None:
        """For when the request is all here. Through ASGI, noticing a hang-up would take a second task."""
        self.call = asyncio.current_task()
        self.flow.resume_reading()  # A large body may have paused it, and then no hang-up is seen.

    def release(self, *, passing_on: bool = False) -> None:
        """The body is no longer held, or from now on only a piece at a time."""
        self._passing_on = passing_on
        self._hold(min(self._held, SMALL_BYTES) if passing_on else 0)

    def answer_at_once(self, send: Send, status: int, headers: list[Header], body: bytes) -> bool:
        """Sends a whole answer in one write, or returns False and leaves it to `send`."""
        if not (cycle := _cycle_of(send)) or not cycle.keep_alive or self.flow.write_paused or self.left:
            return False
        if b"content-length" not in dict(headers):
            headers = [*headers, (b"transfer-encoding", b"chunked")]
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        self._write_answer(status, headers, body)
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def _write_answer(self, status: int, headers: list[Header], body: bytes) -> None:
        lines = [b"%b: %b\r\n" % header for header in headers]
        self.transport.write(b"".join((STATUS_LINE[status], *lines, b"\r\n", body)))

    def shortcut(self, send: Send, copy: Callable[[bytes], None] | None) -> Shortcut | None:
        """Passes chunks on without waking the call's task. None unless the answer is being sent in chunks."""
        if not (cycle := _cycle_of(send)) or not cycle.chunked_encoding:
            return None

        def take(chunk: bytes) -> bool:
            if self.flow.write_paused or self.left:  # Only the task can wait for a slow caller.
                return False
            self.transport.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if copy:
                copy(chunk)
            return True

        return take

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"caller": self}
        if len(self.connections) > self.arrivals.most_connections:
            self.refusal = _NO_ROOM  # Its request is still read: it may be a probe, or hold an opt-out.
        self._await_more()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.arrivals.unfinished.pop(self, None)
        self._leave()
        self.app_state = self.scope = self.cycle = None  # type: ignore[assignment]  # They refer back here.

    def data_received(self, data: bytes) -> None:
        if self._refused:  # Read on, or closing would reset the connection before the refusal is seen.
            self._unparsed += len(data)
            if self._unparsed > 4 * SMALL_BYTES:
                self.flow.pause_reading()
            return
        # Java's client offers HTTP/2 on plain connections, and the parser then throws the body away.
        if not self._in_body and b"h2c\r\n" in data:
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _H2C_OFFER.sub(b"", head + gap) + body
        self._unparsed += len(data)
        super().data_received(data)
        if self._refused:
            return
        if self._unparsed > _HEAD_BYTES or len(self.headers or ()) > _HEADERS:
            self._refuse(_HEAD_TOO_LARGE)
        elif self._in_body or self._unparsed or self._in_head:
            self._await_more(len(data))

    def on_message_begin(self) -> None:
        self._in_head, self.idle_since = True, inf
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.pipeline) > _PIPELINED:
            self.transport.abort()
        elif len(self.headers) > _HEADERS or (
            self._unparsed > _HEAD_BYTES
            and len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > _HEAD_BYTES
        ):
            self._refuse(_HEAD_TOO_LARGE)
        else:
            self._unparsed, self._in_head, self._in_body = 0, False, True
            super().on_headers_complete()
            if self.refusal or not self.parser.should_keep_alive():  # Older uvicorns ask only when sending.
                self.cycle.keep_alive = False
            return
        self._refused = True
        raise ValueError  # The only way to stop the parser.

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed, self._in_body = 0, False
        self.arrivals.unfinished.pop(self, None)
        if self.cycle.response_complete:
            self.idle_since = time.monotonic()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.api = "openai"
        self.release()
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():  # uvicorn would set a timer for each call.
            self.flow.resume_reading()
            self.idle_since = inf if self._in_body or self._in_head else time.monotonic()

    def send_400_response(self, msg: str) -> None:
        self._refuse(Refusal(400, "invalid_http", "The request is not HTTP/1.1."))

    def expire(self) -> None:
        cycle = self.cycle
        answering = cycle and not cycle.response_complete
        if self._refused:
            self.transport.abort()
        elif answering and (
            not self._in_body or self.flow.read_paused or cycle.waiting_for_100_continue or self.pipeline
        ):
            self.due = time.monotonic() + self.arrivals.seconds  # It is the caller who waits for us.
        else:
            self._refuse(self.refusal or _TOO_SLOW)

    def _await_more(self, size: int = 0) -> None:
        arrivals = self.arrivals
        latest = time.monotonic() + (_BRIEF_SECONDS if self.refusal else arrivals.seconds)
        if self not in arrivals.unfinished:
            self.due = latest
        elif self._in_body:
            self.due = min(latest, self.due + size / _SLOWEST_BYTES)
        arrivals.unfinished.pop(self, None)
        arrivals.unfinished[self] = None
        if not (self._in_body and self.cycle.response_complete):  # Otherwise it was thrown away.
            self._hold(min(self._held + size, SMALL_BYTES) if self._passing_on else self._held + size)
        while arrivals.held > arrivals.most_bytes and self._held:
            next(each for each in arrivals.unfinished if each._held)._refuse(_NO_MEMORY)

    def _hold(self, size: int) -> None:
        self.arrivals.held += size - self._held
        self._held = size

    def _refuse(self, refusal: Refusal) -> None:
        if self._refused:
            return
        cycle, self.refusal, self._refused = self.cycle, refusal, True
        if cycle and cycle.response_started and (self._in_body or not cycle.response_complete):
            self.transport.abort()  # This request has an answer already, or an earlier one is being sent.
        else:
            headers, body = error_reply(refusal, self.api)
            self._write_answer(refusal.status, [*headers, (b"connection", b"close")], body)
            with suppress(OSError, NotImplementedError):  # The caller has gone, or it is TLS.
                self.transport.write_eof()
        if cycle:
            cycle.disconnected, cycle.body = True, bytearray()
            cycle.message_event.set()
        self._leave()
        self._unparsed, self.due = 0, time.monotonic() + _BRIEF_SECONDS
        self.arrivals.unfinished.pop(self, None)
        self.arrivals.unfinished[self] = None
        self.flow.resume_reading()

    def _leave(self) -> None:
        self.left = True
        self.release()
        if self.call:
            self.call.cancel()


def _cycle_of(send: Send) -> RequestResponseCycle | None:
    """None where something, such as CORS, stands between the call and its connection."""
    cycle = getattr(send, "__self__", None)
    return cycle if isinstance(cycle, RequestResponseCycle) else None


async def without_chunks(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """HTTP/1.0 has no chunks, but uvicorn would send them. An answer of unknown length ends at the close."""
    cycle: RequestResponseCycle = send.__self__  # type: ignore[attr-defined]
    unframed = False

    async def send_plainly(message: Message) -> None:
        nonlocal unframed
        if message["type"] == "http.response.start":
            if unframed := all(name.lower() != b"content-length" for name, _ in message.get("headers", ())):
                cycle.chunked_encoding = False
        elif unframed:
            cycle.expected_content_length = len(message.get("body", b""))
        await send(message)

    try:
        await app(scope, receive, send_plainly)
    finally:
        if unframed and not cycle.response_complete and not cycle.transport.is_closing():
            # A reset is the only way left to say that half an answer is not the whole.
            at_once = struct.pack("ii", 1, 0)
            cycle.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
            cycle.transport.abort()
