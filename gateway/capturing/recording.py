"""The copy of one call in progress. No method here blocks or raises: capture never breaks a call."""

import time
from array import array
from collections.abc import Iterable
from io import BytesIO

from gateway.capturing.budget import Claim
from gateway.capturing.queue import Queue
from gateway.core.call import OVERHEAD_BYTES, Call
from gateway.core.context import Context, Route
from gateway.core.logs import log_fault
from gateway.core.reasons import Skip
from gateway.core.sample_id import new_sample_id

_TIMED_CHUNKS = 64
#: This much of an opt-out's request is kept even without room, since it may still name the conversation.
_OPENING_BYTES = 16 << 10


class Recording:
    """Feed it the request, its end, the response's head and the response, then call `finish` or `skip`."""

    def __init__(
        self,
        queue: Queue,
        source: str,
        route: Route,
        path: str,
        context: Context,
        request_encoding: str,
        known_skip: Skip | None,
    ) -> None:
        self._queue = queue
        self._source = source
        self._route = route
        self._path = path
        self._context = context
        self._request_encoding = request_encoding
        self._known_skip = known_skip
        self._started_at = time.time()
        self._clock = time.monotonic()
        self._request = BytesIO()  # Unlike a bytearray, it gives up its bytes without copying them.
        self._response = BytesIO()
        self._arrivals = array("d")
        self._status = 0
        self._response_encoding = self._content_type = ""
        self._receipt: str | None = None
        self._id = new_sample_id()
        line = None if route == "conversations" else queue.counts.began(source, self._id)
        self._claim = Claim(source, line=line)
        self._open = self._uploading = True
        self._unnoticed = context.opted_out
        if context.conversation_id and not context.partial:
            self._notice()
        self._hold(OVERHEAD_BYTES)

    def request(self, chunk: bytes) -> None:
        if self._hold(len(chunk), chunk):
            self._request.write(chunk)

    def request_ended(self) -> None:
        if self._uploading:
            self._uploading = False
            self._queue.budget.uploaded(self._claim)
            self._notice()

    def backdate(self, seconds: float) -> None:
        """The call began this long before its copy was opened."""
        self._started_at -= seconds
        self._clock -= seconds

    def hand_over(self) -> str | None:
        """Give up the sample id, for another recording of the same exchange to `respond` with."""
        receipt, self._receipt = self._receipt, None
        return receipt

    def respond(
        self, status: int, headers: Iterable[tuple[bytes, bytes]], receipt: str | None = None
    ) -> str | None:
        """Note the response's head. Returns the sample id, unless the exchange is known to be skipped."""
        self.request_ended()
        self._status = status
        for name, value in headers:
            name = name.lower()
            if name == b"content-type":
                self._content_type = value.decode("latin-1")
            elif name == b"content-encoding":
                self._response_encoding = f"{self._response_encoding},{value.decode('latin-1')}".lstrip(",")
        if self._open and not self._known_skip and 200 <= status < 300 and self._route != "conversations":
            self._receipt = receipt or self._id
            with self._queue.budget.lock:  # Another thread may be giving it up.
                if receipt and self._claim.line is not None:
                    self._queue.counts.began(self._source, receipt, self._claim.line)
        return self._receipt

    def response(self, chunk: bytes) -> None:
        if self._hold(len(chunk)):
            self._response.write(chunk)
            if len(self._arrivals) < 2 * _TIMED_CHUNKS:
                self._arrivals.extend((self._response.tell(), time.monotonic() - self._clock))

    def finish(self) -> None:
        """The response ended, or the connection did. Whether that makes an answer is the worker's call."""
        if 200 <= self._status < 300:
            self._submit(self._known_skip)
        else:
            self.skip(Skip.UPSTREAM_ERROR if self._status else Skip.INCOMPLETE)

    def skip(self, reason: Skip) -> None:
        self.request_ended()
        if self._context.opted_out or (self._queue.traced and reason is not Skip.DUPLICATE):
            self._submit(self._known_skip or reason)
        else:
            self._discard(reason)

    def withdraw(self) -> None:
        """End it uncounted, because another recording of the same exchange is counted."""
        self._open = False
        self._queue.release(self._claim)

    def _hold(self, size: int, of_request: bytes = b"") -> bool:
        budget = self._queue.budget
        if not self._open:
            return False
        if self._context.opted_out:  # If it were lost, the next turn would record what it withheld.
            is_opening = self._uploading and self._request.tell() + size <= _OPENING_BYTES
            if budget.take_reserve(self._claim, size) or is_opening:
                return True
            self._request.write(of_request)  # For its tombstones.
            self.skip(Skip.OPTED_OUT)
        elif self._claim.size + size > self._queue.exchange_bytes:
            self._discard(Skip.TOO_LARGE)
        elif not budget.take(self._claim, size, self._give_up if self._uploading else None):
            self._give_up()
        return self._open

    def _give_up(self) -> None:
        self._discard(Skip.QUEUE_FULL)

    def _discard(self, reason: Skip) -> None:
        with self._queue.budget.lock:  # Another thread may be giving it up.
            if self._open:
                self._open = False
                self._request, self._response = BytesIO(), BytesIO()
                reason = self._known_skip or reason
                self._queue.counts.skipped(self._source, self._route, reason, self._receipt)
            self._queue.release(self._claim)

    def _notice(self) -> None:
        if self._unnoticed:
            self._unnoticed = False
            try:
                self._queue.add_notice(self._call(None)._replace(notice=True))
            except Exception as error:
                log_fault("queueing an opt-out", error)

    def _submit(self, skip: Skip | None) -> None:
        if not self._open:
            return
        try:
            self._queue.add(self._call(skip), self._claim)
            self._open = False
            self._request, self._response = BytesIO(), BytesIO()
        except Exception as error:
            log_fault("queueing an exchange", error)
            self._discard(Skip.INTERNAL_ERROR)

    def _call(self, skip: Skip | None) -> Call:
        return Call(
            self._receipt or new_sample_id(),
            self._source,
            self._route,
            self._path,
            self._context,
            self._request.getvalue(),
            self._request_encoding,
            self._status,
            self._response.getvalue(),
            self._response_encoding,
            self._content_type,
            self._started_at,
            self._clock,
            time.monotonic() - self._clock,
            self._arrivals,
            skip,
        )
