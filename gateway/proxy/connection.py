"""One HTTP/1.1 connection to an upstream. llhttp, through httptools, does the parsing."""

import asyncio
import os
import select
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import httptools

from gateway.proxy.tls import Tls

#: Reading stops while this much waits for a slow caller, which in turn slows the upstream.
_BUFFER_BYTES = 256 << 10
_HEAD_BYTES = 256 << 10
_BROKEN_TLS = "The TLS connection broke."

#: Takes a chunk and returns True, or leaves it for the usual way.
Shortcut = Callable[[bytes], bool]


class UpstreamError(Exception):
    """Its message is for the caller."""

    status, code = 502, "upstream_failed"


class UpstreamSilent(UpstreamError):
    status, code = 504, "upstream_timeout"


class Connection(asyncio.Protocol):
    """Carries one exchange at a time, for one task. The `on_*` methods are the parser's callbacks."""

    transport: asyncio.Transport

    def __init__(self, on_lost: Callable[["Connection"], None]) -> None:
        self._on_lost = on_lost
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpResponseParser(self)
        self._tls: Tls | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._error: UpstreamError | None = None
        self._chunks: list[bytes] = []
        self._buffered = self._head_bytes = 0
        self._writable = self._reading = self.complete = True
        self._bodiless = self._keep_alive = self._half_sent = False
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        #: When it last began to wait for the upstream, or None while it is not waiting.
        self.waiting_since: float | None = None
        #: Is offered the body's chunks while the task waits for them, all but the last.
        self.shortcut: Shortcut | None = None

    async def secure(self, context: ssl.SSLContext, host: str) -> None:
        self._parser = httptools.HttpResponseParser(self)  # A proxy may have answered CONNECT.
        tls = self._tls = Tls(context, host)
        while True:
            tls.shake_hands()
            self.transport.write(tls.outgoing.read())
            if tls.established:
                return
            await self._wait()

    def _send(self, data: bytes) -> None:
        try:
            if self._tls:
                self._tls.encrypt(data)
                data = self._tls.outgoing.read()
        except ssl.SSLError:
            raise UpstreamError(_BROKEN_TLS) from None
        self.transport.write(data)

    def begin(self, data: bytes, *, bodiless: bool = False) -> None:
        """Send the start of a request. `bodiless` says that its answer has none, whatever its headers say."""
        self.status = self._head_bytes = 0
        self.complete = self._keep_alive = False
        self._bodiless = bodiless
        self._send(data)

    async def write(self, data: bytes) -> bool:
        """False once the upstream has refused the request, and wants no more of it."""
        await asyncio.sleep(0)  # A refusal must get its turn to be read, however fast the writes go.
        while not self._writable and self.status < 300:
            await self._wait()
        if self.status >= 300 or self.complete:
            self._half_sent = True  # The upstream would read another request as the rest of this one.
            return False
        if self._error:
            raise self._error
        self._send(data)
        return True

    async def read_head(self) -> None:
        while not self.status:
            await self._wait()

    async def read(self) -> bytes:
        """All of the body that has arrived, as soon as there is any. Empty at its end."""
        while not self._chunks:
            if self.complete:
                return b""
            await self._wait()
        return self.take()

    def take(self) -> bytes:
        data = b"".join(self._chunks)
        self._chunks.clear()
        self._buffered = 0
        if not self._reading:
            self._reading = True
            self.transport.resume_reading()
        return data

    @property
    def reusable(self) -> bool:
        idle = self.complete and not self._chunks and self._writable
        return idle and self._keep_alive and not self._error and not self._half_sent

    @property
    def hung_up(self) -> bool:
        """Whether the idle connection has been closed, though the event loop may not have heard yet."""
        return self.transport.is_closing() or bool(self._poller.poll(0))

    @property
    def unanswered(self) -> bool:
        """Whether not a byte has come since the request began."""
        return not self._head_bytes

    def fail(self, error: UpstreamError) -> None:
        self._error = self._error or error
        self.transport.abort()
        self._wake()

    async def _wait(self) -> None:
        if self._error:
            raise self._error
        self._waiter = self._loop.create_future()
        self.waiting_since = time.monotonic()
        try:
            await self._waiter
        finally:
            self._waiter = self.waiting_since = None

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._poller = select.poll()
        self._poller.register(transport.get_extra_info("socket"), select.POLLIN)

    def connection_lost(self, error: Exception | None) -> None:
        if error and not self.complete:
            self._read_last_words()
        if self.status and not error and not self._error and self._ends_at_close():
            self.complete = True
        self._error = self._error or UpstreamError("The connection closed early.")
        del self._parser  # It refers back here, which would keep the TLS state until a full collection.
        self._on_lost(self)
        self._wake()

    def _read_last_words(self) -> None:
        """An upstream may refuse an upload and hang up. Our write then fails with its answer still unread."""
        with suppress(OSError, AttributeError):
            if not self.transport.get_extra_info("sslcontext"):
                self.data_received(os.read(self.transport.get_extra_info("socket").fileno(), _BUFFER_BYTES))

    def _ends_at_close(self) -> bool:
        framing = {name.lower(): value.lower() for name, value in self.headers}
        return b"content-length" not in framing and b"chunked" not in framing.get(b"transfer-encoding", b"")

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._wake()

    def data_received(self, data: bytes) -> None:
        if not (tls := self._tls):
            return self._parse(data)
        tls.incoming.write(data)
        if not tls.established:
            return self._wake()
        try:
            if data := tls.decrypt():
                self._parse(data)
        except ssl.SSLError:
            return self.fail(UpstreamError(_BROKEN_TLS))
        if tls.ended:
            self.transport.abort()
        elif tls.outgoing.pending:
            self.transport.write(tls.outgoing.read())
        return None

    def _parse(self, data: bytes) -> None:
        if not self.status:
            self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.fail(UpstreamError("The answer is not HTTP/1.1."))
            return
        if not self.status:
            if self._head_bytes > _HEAD_BYTES:
                self.fail(UpstreamError("The answer's headers are too long."))
        elif self._buffered > _BUFFER_BYTES and self._reading:
            self._reading = False
            self.transport.pause_reading()
        elif self.shortcut and self._took_shortcut(self.shortcut):
            return
        self._wake()

    def _took_shortcut(self, shortcut: Shortcut) -> bool:
        # A task that is not waiting here may hold an earlier chunk, which must go first.
        if self.complete or not self._chunks or not self._waiter or self._waiter.done():
            return False
        if not shortcut(b"".join(self._chunks)):
            return False
        self._chunks.clear()
        self._buffered = 0
        self.waiting_since = time.monotonic()
        return True

    def on_message_begin(self) -> None:
        if self.complete:  # One caller's surplus must never become another's answer.
            raise UpstreamError("An answer came that was not asked for.")
        self.headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Otherwise it is a trailer.
            self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
            self.complete = self._bodiless  # The parser still expects a body, so this one is not reused.

    def on_body(self, body: bytes) -> None:
        if not self._bodiless:
            self._chunks.append(body)
            self._buffered += len(body)

    def on_message_complete(self) -> None:
        if self.status and not self._bodiless:
            self.complete = True
            self._keep_alive = self._parser.should_keep_alive()
