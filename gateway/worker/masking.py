"""The worker that masks calls, so that none waits behind capture."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from gateway.config import local_secret
from gateway.core.errors import StoreUnavailable
from gateway.core.keyed import Keyed
from gateway.masking.masker import Masker
from gateway.redacting.redactors import Redactors
from gateway.worker import frames
from gateway.worker.process import Worker

#: How long a masked call hopes for what the store knows: at a worker's start, and later.
_FIRST_LOOK_SECONDS, _LOOK_SECONDS = 10, 1


class MaskingWorker(Worker):
    """It asks the store for its secret and the values reported as missed, but masks without one too."""

    def __init__(self, start: frames.Start, connection: Connection) -> None:
        super().__init__(start, connection)
        self._began = time.monotonic()
        redactors = self._redactors = Redactors(self._config, "masking", self._problems)
        self._masker = Masker(self._config, redactors, Keyed(local_secret(self._config)))
        self._looks = ThreadPoolExecutor(1)
        self._look: tuple[Future[None], float] | None = None
        self._spawn(self._load, redactors)
        self._spawn(self._open)
        self._spawn(self._report, lambda: frames.Report({}, {"redactor": redactors.state}))

    def receive(self, frame: Any) -> None:
        if isinstance(frame, frames.Finish):
            os._exit(0)
        if isinstance(frame, frames.Hold):  # At once, since the next turn may be the next frame.
            self._masker.hold(*frame)
        else:
            self._asks.submit(self._answer, frame, self._ready)

    def _ready(self, _: frames.Ask) -> Masker:
        while time.monotonic() < self._began + _FIRST_LOOK_SECONDS:
            if "store" in self._problems.current() or self._opened.wait(0.02):
                break
        if self._opened.is_set():
            if not self._look or self._look[0].done():
                self._look = self._looks.submit(self._redactors.learn_missed, self._store), time.monotonic()
            look, began = self._look
            with suppress(TimeoutError, StoreUnavailable):
                look.result(began + _LOOK_SECONDS - time.monotonic())
        return self._masker

    def _open(self) -> None:
        self._store = self._open_store()
        self._masker.keyed = self._store.keyed
        self._opened.set()
