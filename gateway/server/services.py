"""What the admin routes and the review page need from the running gateway."""

import asyncio
import threading
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.capturing.pipeline import Pipeline
from gateway.config import Config
from gateway.proxy.keys import Keys

if TYPE_CHECKING:
    from gateway.delivery.backend import Backend


class Services:
    def __init__(self, config: Config, pipeline: Pipeline, keys: Keys) -> None:
        self.config = config
        self.pipeline = pipeline
        self.keys = keys
        self._lock = threading.Lock()
        self._backend: Backend | None = None

    def backend(self) -> "Backend":
        """Opened on first use, so that forwarding never depends on the store. Call it off the event loop."""
        with self._lock:
            if not self._backend:
                from gateway.core.problems import Problems
                from gateway.delivery.backend import Backend
                from gateway.worker.recovery import mend_if_restored

                self._backend = Backend(self.config)
                mend_if_restored(self._backend.store, Problems())
            return self._backend


class Lazy:
    """Routes that are built when first asked for, so that their imports cost a plain proxy nothing."""

    def __init__(self, module: str, builder: str, services: Services) -> None:
        self._build = lambda: getattr(import_module(module, __package__), builder)(services)
        self._app: ASGIApp | None = None
        self._building = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._building:
            self._app = app = self._app or await asyncio.to_thread(self._build)
        await app(scope, receive, send)
