"""One exchange as a tap sees it, and the guard that keeps our faults from the host app."""

import os
import time
import weakref
from collections.abc import Iterable
from types import TracebackType

from gateway.capturing.pipeline import Pipeline
from gateway.capturing.recording import Recording
from gateway.core.context import Context
from gateway.core.logs import log_fault
from gateway.core.reasons import Skip
from gateway.core.sample_id import issued_at
from gateway.proxy.keys import Header
from gateway.wire import Endpoint

SAMPLE_ID_HEADER = b"x-loop-sample-id"


class _Contained:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            log_fault("capturing in the host app", error)
        return isinstance(error, Exception)


#: Goes around our own work only, never around the app's or a transport's.
contained = _Contained()

_open: "weakref.WeakSet[TappedExchange]" = weakref.WeakSet()


class TappedExchange:
    """Opens its recording only when the answer begins, unless it is an opt-out.

    By then the body has shown whether this is a model call, and the app has said whose it is.
    """

    recording: Recording | None = None

    def __init__(self, pipeline: Pipeline, endpoint: Endpoint, path: str, encoding: str) -> None:
        self.endpoint, self.route = endpoint, endpoint.route
        self.encoding = encoding
        self.opened = False
        self._path = path
        self._bytes_left = int(pipeline.config.limits.exchange_bytes)
        self._chunks: list[bytes] = []
        self._began = time.monotonic()
        self._pid = os.getpid()

    @property
    def body(self) -> bytes:
        """The request so far. It is let go of when it opens."""
        return b"".join(self._chunks)

    def request(self, chunk: bytes) -> None:
        with contained:
            if self.recording:
                self.recording.request(chunk)
            elif not self.opened and self._bytes_left >= 0:  # One chunk too many shows that it is too large.
                self._bytes_left -= len(chunk)
                self._chunks.append(bytes(chunk))

    def ignore(self) -> None:
        """It is no model call, so there is nothing to count."""
        self.opened, self._chunks = True, []

    def open(self, pipeline: Pipeline, source: str, context: Context | None) -> None:
        chunks = self._chunks
        self.ignore()
        if context is not None:
            with contained:
                recording = pipeline.begin(source, self.route, self._path, context, self.encoding)
                if recording:
                    self.recording = recording
                    _open.add(self)
                    recording.backdate(time.monotonic() - self._began)
                    for chunk in chunks:
                        recording.request(chunk)
                    recording.request_ended()
                return
        self.recording = None
        pipeline.count_skip(source, self.route, Skip.INTERNAL_ERROR, None)

    def announce_opt_out(self, pipeline: Pipeline, source: str, context: Context) -> None:
        """Have the conversation barred now, and leave the exchange to be counted when it ends."""
        if recording := pipeline.begin(source, self.route, self._path, context, self.encoding):
            recording.request(self.body)
            recording.request_ended()
            recording.withdraw()

    def respond(self, status: int, headers: Iterable[Header], receipt: str | None = None) -> str | None:
        return self.recording.respond(status, headers, receipt) if self.recording else None

    def response(self, chunk: bytes) -> None:
        if recording := self.recording:
            with contained:
                recording.response(chunk)
                return
            self.end(Skip.INTERNAL_ERROR)

    def end(self, reason: Skip | None = None) -> None:
        recording, self.recording = self.recording, None
        if recording and self._pid == os.getpid():  # A forked child must not settle its parent's calls.
            with contained:
                recording.skip(reason) if reason else recording.finish()

    def __del__(self) -> None:
        """A stream that was dropped without being closed."""
        if self.recording:
            self.end()


def end_open_exchanges() -> None:
    for tapped in list(_open):
        tapped.end()


def issued_id(headers: Iterable[Header]) -> str | None:
    """The sample id in a reply that has already passed one of our proxies or middlewares."""
    given = (value.decode("latin-1") for name, value in headers if name.lower() == SAMPLE_ID_HEADER)
    return next((each for each in given if issued_at(each) is not None), None)
