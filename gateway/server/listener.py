"""One serving process: uvicorn, with the gateway's signals. Its internals are used here and by `Caller`."""

import asyncio
import asyncio.constants
import asyncio.sslproto
import logging
import os
import signal
import socket
import time
from collections.abc import Awaitable
from contextlib import suppress
from types import FrameType

import uvicorn
from starlette.types import Receive, Scope, Send

from gateway.core.logs import log, log_fault
from gateway.proxy.caller import Arrivals, Caller, without_chunks
from gateway.server.app import Gateway
from gateway.server.settings import Load, reloaded, server_context

BACKLOG = 4096
#: While calls are open, `/readyz` answers 503 for this long before the port closes.
_UNREADY_SECONDS = 2
#: Open calls get this part of `limits.drain_seconds`; the queue gets whatever they leave.
_CALLS_SHARE = 0.8
#: asyncio gives each TLS connection a buffer of 256 KB, and a thousand streams would fill 256 MB with them.
_TLS_BUFFER_BYTES = 4 << 10
_LOOK_SECONDS = 1


def _reword(record: logging.LogRecord) -> bool:
    if record.msg == "ASGI callable returned without completing response.":
        record.msg = "An upstream broke off mid-answer, so the caller's connection was broken too."
    return True


class Listener(uvicorn.Server):
    def __init__(self, gateway: Gateway, load: Load, parent: int | None = None) -> None:
        """SIGHUP calls `load`. With `parent`, it stops when that process is no longer its parent."""
        self._gateway = gateway
        self._load = load
        self._parent = parent
        self._arrivals = Arrivals(gateway.config.limits)
        self._reload_wanted = False
        self._woken = asyncio.Event()
        logging.getLogger("uvicorn.error").addFilter(_reword)
        asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
        asyncio.constants.SSL_HANDSHAKE_TIMEOUT = self._arrivals.seconds

        def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
            if scope.get("http_version") == "1.0":
                return without_chunks(gateway, scope, receive, send)
            return gateway(scope, receive, send)

        config = uvicorn.Config(
            app,
            interface="asgi3",
            loop="asyncio",  # uvloop starves new connections when many streams arrive at once.
            http=type("Protocol", (Caller,), {"arrivals": self._arrivals}),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=BACKLOG,
        )
        config.load()
        if tls := gateway.config.listen.tls:
            config.ssl = server_context(tls)
        super().__init__(config)
        signal.signal(signal.SIGHUP, self._handle_reload)

    @property
    def _drain_seconds(self) -> float:
        return self._gateway.config.limits.drain_seconds

    def _handle_reload(self, sig: int, frame: FrameType | None) -> None:
        self._reload_wanted = True
        self._wake()

    def _wake(self) -> None:
        with suppress(RuntimeError):  # The loop has yet to run, or has ended.
            asyncio.get_running_loop().call_soon_threadsafe(self._woken.set)

    async def _reload(self) -> None:
        try:
            if config := await asyncio.to_thread(reloaded, self._gateway.config, self._load):
                await self._gateway.reconfigure(config)
                self._arrivals.configure(config.limits)
                if self.config.ssl and (tls := config.listen.tls):
                    self.config.ssl.load_cert_chain(tls.certificate, tls.key)
                log.info("The config was reloaded.")
        except Exception as error:
            log_fault("reloading the config", error)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self._gateway.stop_by:
            self._gateway.stop_by = time.monotonic() + self._drain_seconds
        elif sig == signal.SIGINT:
            os._exit(130)  # A second Ctrl-C means now.
        self.should_exit = True
        self._wake()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._gateway.start()
        await super().startup(sockets)
        self._look_around()

    def _look_around(self) -> None:
        pause = min(_LOOK_SECONDS, self._arrivals.seconds / 2)
        asyncio.get_running_loop().call_later(pause, self._look_around)
        self._arrivals.sweep(self.server_state.connections)
        if self._parent and os.getppid() != self._parent:
            self.handle_exit(signal.SIGTERM, None)

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look for a signal and renew headers we don't send."""
        while not self.should_exit:
            if self._reload_wanted:
                self._reload_wanted = False
                await self._reload()
            else:
                await self._woken.wait()
                self._woken.clear()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        began, patience = time.monotonic(), self._drain_seconds * _CALLS_SHARE
        while self._gateway.metrics.open_calls and time.monotonic() - began < min(_UNREADY_SECONDS, patience):
            await asyncio.sleep(0.05)
        cut = asyncio.create_task(self._cut_connections(began + patience))
        self.config.timeout_graceful_shutdown = int(self._drain_seconds) + 1
        await super().shutdown(sockets)
        cut.cancel()
        await self._gateway.close()

    async def _cut_connections(self, deadline: float) -> None:
        while time.monotonic() < deadline:
            if self.config.ssl and not self.server_state.tasks:  # Idle callers never answer TLS's goodbye.
                deadline = min(deadline, time.monotonic() + _LOOK_SECONDS)
            await asyncio.sleep(0.05)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
