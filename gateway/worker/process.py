"""What both kinds of worker share: their side of the conversation with the serving process."""

import gc
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any

from gateway.core.errors import UserError
from gateway.core.logs import log_fault
from gateway.core.problems import Problems
from gateway.redacting.redactors import Redactors
from gateway.store.database import Store
from gateway.worker import frames
from gateway.worker.failures import refusal_for

#: Each report wakes the serving process, so only news is told sooner.
_REPORT_SECONDS = 1


class Worker:
    def __init__(self, start: frames.Start, connection: Connection) -> None:
        self._start = start
        self._config = start.config
        self._connection = connection
        self._sending = threading.Lock()
        self._problems = Problems()
        self._stop = threading.Event()
        self._opened = threading.Event()
        self._news = threading.Event()
        self._asks = ThreadPoolExecutor(4)

    def _send(self, frame: Any) -> None:
        with self._sending, suppress(OSError):
            self._connection.send(frame)

    def _open_store(self) -> Store:
        """Wait for the store and its secret, however long that takes."""
        while True:
            try:
                with ExitStack() as failing:
                    store = failing.enter_context(closing(Store(self._config)))
                    _ = store.keyed
                    failing.pop_all()
                self._problems.clear("store")
                return store
            except UserError as error:
                self._problems.report("store", str(error))
                time.sleep(1)

    def _answer(self, ask: frames.Ask, server: Callable[[frames.Ask], object]) -> None:
        value = refusal = None
        try:
            value = getattr(server(ask), ask.task)(ask, *ask.arguments)
        except Exception as error:
            refusal = refusal_for(error)
        self._send(frames.Reply(ask.number, value, refusal))

    def _spawn(self, target: Callable[..., None], *arguments: Any) -> None:
        def run() -> None:
            try:
                target(*arguments)
            except BaseException as error:
                log_fault("running the worker", error)
                os._exit(1)  # The serving process starts another, and sends it the same exchanges.

        threading.Thread(target=run, daemon=True).start()

    def _report(self, report: Callable[[], frames.Report]) -> None:
        seconds = min(_REPORT_SECONDS, max(self._config.consent.refresh_seconds / 5, 0.1))
        while not self._stop.is_set():
            self._news.clear()
            self._send(report())
            self._news.wait(seconds)

    def _load(self, redactors: Redactors) -> None:
        redactors.load(self._stop)
        gc.collect()
        gc.freeze()  # What has been loaded stays, so no collection need walk it again.
        gc.set_threshold(2000)  # From here on garbage holds raw text, and would add up to megabytes.
        self._news.set()
