"""The ASGI application: calls go to the proxy, probes are answered here, and the rest go to `routes`."""

import asyncio
import time
from collections.abc import Awaitable
from pathlib import Path

from starlette.types import Receive, Scope, Send

from gateway.capturing.pipeline import Pipeline
from gateway.config import Config
from gateway.core.errors import Refusal
from gateway.proxy.forward import ProxiedCall, Proxy
from gateway.proxy.metrics import Metrics
from gateway.proxy.paths import FORWARDED
from gateway.proxy.replies import refuse, reply
from gateway.server.services import Lazy, Services


class Gateway:
    def __init__(self, config: Config, instance: str, metrics_dir: Path | None = None) -> None:
        """`instance` is shared by the processes of one server, and `metrics_dir` too if there are several."""
        self._instance = instance
        self._pipeline = Pipeline(config, serving=True)
        self.metrics = Metrics(self._pipeline, metrics_dir)
        #: Set when a signal has come: the monotonic time by which the process must have ended.
        self.stop_by: float | None = None
        self._adopt(Proxy(config, self._pipeline, self.metrics, instance))

    @property
    def config(self) -> Config:
        return self._proxy.config

    def start(self) -> None:
        self._pipeline.start()
        self.metrics.start()

    async def close(self) -> None:
        self._proxy.close()
        seconds = max(self.stop_by - time.monotonic(), 0.5) if self.stop_by else None
        await asyncio.to_thread(self._pipeline.close, seconds)

    async def reconfigure(self, config: Config) -> None:
        """Open calls end under the config with which they began. Its idle connections time out."""
        proxy = await asyncio.to_thread(Proxy, config, self._pipeline, self.metrics, self._instance)
        await asyncio.to_thread(self._pipeline.reconfigure, config)
        self._adopt(proxy)

    def _adopt(self, proxy: Proxy) -> None:
        self._proxy = proxy
        self._routes = Lazy(".routes", "build_routes", Services(proxy.config, self._pipeline, proxy.keys))
        if proxy.guard.origins:
            from starlette.middleware.cors import CORSMiddleware

            self._cors = CORSMiddleware(
                self._answer,
                allow_origins=[origin.decode() for origin in proxy.guard.origins],
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=["x-loop-sample-id", "*"],
            )

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if (origins := self._proxy.guard.origins) and dict(scope["headers"]).get(b"origin") in origins:
            return self._cors(scope, receive, send)
        return self._answer(scope, receive, send)

    def _answer(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if forwarded := FORWARDED.fullmatch(scope["raw_path"]):
            return ProxiedCall(self._proxy, scope, receive, forwarded).run(send)
        path = scope["path"].removesuffix("/")
        if path == "/healthz":
            return reply(send, 200, b'{"status":"ok"}')
        if path == "/readyz":  # Ready to forward: no fault in capture takes a gateway out of service.
            status, word = (503, b"draining") if self.stop_by else (200, b"ready")
            return reply(send, status, b'{"status":"%b"}' % word)
        try:
            self._proxy.guard.check(dict(scope["headers"]), navigable=path in ("", "/ui"))
        except Refusal as refusal:
            return refuse(send, refusal)
        return self._scrape(send) if path == "/metrics" else self._routes(scope, receive, send)

    async def _scrape(self, send: Send) -> None:
        text = await asyncio.to_thread(self.metrics.render)
        await reply(send, 200, text, b"text/plain; version=0.0.4; charset=utf-8")
