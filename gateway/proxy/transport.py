"""The transport to one upstream: a stack of open connections, and nothing between calls.

httpx's own pool looks over every connection on each call, and other transports rewrite headers or bodies.
This one adds only framing, keeps no cookies, follows no redirects and never repeats what may be billed.
"""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator
from typing import NamedTuple
from urllib.parse import SplitResult, unquote_to_bytes

from gateway.proxy.connection import Connection, Shortcut, UpstreamError, UpstreamSilent
from gateway.proxy.hosts import address_of
from gateway.proxy.keys import Header
from gateway.proxy.pool import Pool

_CONNECT_SECONDS = 30
#: A TLS connection takes the most memory while its handshake lasts.
_OPENING_AT_ONCE = 512
_PORTS = {"http": 80, "https": 443}
_IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")


class Request(NamedTuple):
    method: str
    #: The path and query, which are sent unaltered.
    target: bytes
    #: With the body's framing, and without Host.
    headers: list[Header]
    body: bytes | AsyncIterator[bytes] = b""


class UpstreamTransport:
    def __init__(
        self, origin: SplitResult, tls: ssl.SSLContext | None, proxy: SplitResult | None, timeout: float
    ) -> None:
        """The addresses are in ASCII."""
        self._origin = origin
        self._tls = tls
        self._proxy = proxy
        self._timeout = timeout
        self._pool = Pool(timeout)
        self._opening = asyncio.Semaphore(_OPENING_AT_ONCE)
        self._target_prefix = self._proxy_headers = b""
        self._host = origin.netloc.lower().removesuffix(f":{_PORTS[origin.scheme]}").encode()
        self._fixed_headers = b" HTTP/1.1\r\nhost: %b\r\n" % self._host
        if proxy and (proxy.username or proxy.password):
            credentials = base64.b64encode(unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}"))
            self._proxy_headers = b"proxy-authorization: Basic %b\r\n" % credentials
        if proxy and origin.scheme == "http":
            self._target_prefix = b"http://" + self._host
            self._fixed_headers += self._proxy_headers

    async def send(self, request: Request) -> "Answer":
        if used := self._pool.take():
            try:
                return await self._exchange(used, request)
            except UpstreamError as error:
                if isinstance(error, UpstreamSilent) or not used.unanswered:
                    raise
                self._pool.beware()
                if request.method not in _IDEMPOTENT or not isinstance(request.body, bytes):
                    raise
        return await self._exchange(await self._connect(), request)

    async def _exchange(self, connection: Connection, request: Request) -> "Answer":
        method, target, headers, body = request
        head = [method.encode(), b" ", self._target_prefix, target, self._fixed_headers]
        head += [b"%b: %b\r\n" % header for header in headers]
        head += (b"\r\n", body if isinstance(body, bytes) else b"")
        try:
            connection.begin(b"".join(head), bodiless=method == "HEAD")
            if not isinstance(body, bytes):
                await _write_body(connection, body, (b"transfer-encoding", b"chunked") in headers)
            await connection.read_head()
        except BaseException:
            connection.transport.abort()
            raise
        return Answer(self._pool, connection)

    async def _connect(self) -> Connection:
        loop, peer = asyncio.get_running_loop(), self._proxy or self._origin
        try:
            async with asyncio.timeout(min(self._timeout, _CONNECT_SECONDS)), self._opening:
                _, connection = await loop.create_connection(
                    lambda: Connection(self._pool.forget),
                    str(peer.hostname),
                    peer.port or _PORTS[peer.scheme],
                    ssl=self._tls if self._proxy and peer.scheme == "https" else None,
                    # A name may have several addresses to race, which costs three tasks.
                    happy_eyeballs_delay=None if address_of(peer.hostname) else 0.25,
                )
                if self._tls and self._origin.scheme == "https":
                    await self._secure(connection, self._tls)
        except TimeoutError:
            raise UpstreamSilent("The connection timed out.") from None
        except ssl.SSLCertVerificationError:
            raise UpstreamError("Its certificate is not trusted; see `ca_file`.") from None
        except OSError as error:
            raise UpstreamError(f"No connection could be made ({type(error).__name__}).") from None
        self._pool.add(connection)
        return connection

    async def _secure(self, connection: Connection, tls: ssl.SSLContext) -> None:
        try:
            if self._proxy:
                to = self._host if (self._origin.port or 443) != 443 else self._host + b":443"
                request = b"CONNECT %b HTTP/1.1\r\nhost: %b\r\n%b\r\n" % (to, to, self._proxy_headers)
                connection.begin(request, bodiless=True)
                await connection.read_head()
                if connection.status >= 300:
                    raise UpstreamError(f"The proxy answered {connection.status}; check HTTPS_PROXY.")
            await connection.secure(tls, str(self._origin.hostname))
        except BaseException:
            connection.transport.abort()
            raise

    def close(self) -> None:
        self._pool.close()


class Answer:
    """Close it once, and then use it no more: its connection may be another call's."""

    def __init__(self, pool: Pool, connection: Connection) -> None:
        self.status, self.headers = connection.status, connection.headers
        self._pool, self._connection = pool, connection

    def whole(self) -> bytes:
        """Takes the body if all of it has come, and is otherwise empty."""
        return self._connection.take() if self._connection.complete else b""

    def offer_to(self, shortcut: Shortcut | None) -> None:
        """Chunks that `shortcut` takes are left out of the iteration, which must go on all the same."""
        self._connection.shortcut = shortcut

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self._connection.read():
            yield data

    def close(self) -> None:
        self._connection.shortcut = None
        self._pool.release(self._connection)
        del self._connection


async def _write_body(connection: Connection, body: AsyncIterator[bytes], chunked: bool) -> None:
    async for chunk in body:
        if chunk and not await connection.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk):
            return
    if chunked:
        await connection.write(b"0\r\n\r\n")
