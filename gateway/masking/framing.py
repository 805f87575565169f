"""Cut an answer into its events as the bytes come, so that each can be passed on as it is, or rewritten."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.masking import exact
from gateway.wire import eventstream
from gateway.wire.jsonio import Object, obj, parsed

_EVENT_END = re.compile(rb"\n\r?\n|\r\r")
_DATA = re.compile(rb"(?:^|(?<=[\r\n])|(?<=^\xef\xbb\xbf))data: ?([^\r\n]*)(\r\n|[\r\n]|\Z)")
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_SIGN = re.compile(rb'["{}]')


class Frame(NamedTuple):
    #: The bytes as they came.
    raw: bytes
    #: The JSON text in them. Empty for what only lies between events.
    data: bytes = b""
    #: Gives this frame with other JSON in it.
    rewritten: Callable[[Object], bytes] = exact.write
    #: Gives a further frame of this kind, to go before a later one.
    another: Callable[[Object], bytes] = exact.write
    #: Whether nothing can follow it.
    last: bool = False


class Framer:
    """Server-sent events."""

    def __init__(self, limit: int) -> None:
        self.buffer = bytearray()
        self._limit = limit
        self._searched = 0

    def frames(self, *, final: bool) -> Iterator[Frame]:
        while end := _EVENT_END.search(self.buffer, self._searched):
            yield _sse_frame(self._take(end.end()))
        self._searched = max(len(self.buffer) - 2, 0)
        if final and self.buffer:
            yield _sse_frame(self._take(len(self.buffer)))._replace(last=True)

    def _take(self, size: int) -> bytes:
        taken, self._searched = bytes(self.buffer[:size]), 0
        del self.buffer[:size]
        return taken


def _sse_frame(raw: bytes) -> Frame:
    lines = list(_DATA.finditer(raw))
    if not lines:
        return Frame(raw)

    def rewritten(event: Object) -> bytes:
        return raw[: lines[0].start(1)] + exact.write(event) + raw[lines[-1].end(1) :]

    def another(event: Object) -> bytes:
        kind = event.get("type") or event.get("event_type")
        name = b"event: %b\n" % str(kind).encode() if kind else b""
        return (b"%bdata: %b\n\n" % (name, exact.write(event))).replace(b"\n", lines[0][2] or b"\n")

    data = b"\n".join([line[1] for line in lines])
    return Frame(raw, data, rewritten, another, last=data.strip() == b"[DONE]")


class JsonFramer(Framer):
    """One JSON object, an array of them, or one on each line."""

    def __init__(self, limit: int, *, is_array: bool, is_stream: bool) -> None:
        super().__init__(limit)
        self._separator = b"," if is_array else b"\n"
        self._alone = not is_array and not is_stream
        self._depth = 0
        self._in_string = False

    def frames(self, *, final: bool) -> Iterator[Frame]:
        buffer = self.buffer
        while True:
            if self._in_string:
                self._searched = _IN_STRING.match(buffer, self._searched).end()  # type: ignore[union-attr]
                if buffer[self._searched : self._searched + 1] != b'"':
                    break
                self._searched, self._in_string = self._searched + 1, False
            if not (found := _SIGN.search(buffer, self._searched)):
                self._searched = len(buffer)
                break
            sign, self._searched = found[0], found.end()
            if sign == b'"':
                self._in_string = True
            elif sign == b"{":
                if not self._depth:
                    yield Frame(self._take(self._searched - 1))
                    self._searched = 1
                self._depth += 1
            elif self._depth:
                self._depth -= 1
                if not self._depth:
                    raw = self._take(self._searched)
                    yield Frame(raw, raw, another=self._another, last=self._alone)
        # An array's closing bracket waits for the end, since one more event may have to go before it.
        waits = self._depth or self._in_string or (self._separator == b"," and b"]" in buffer)
        if buffer and (final or not waits):
            raw = self._take(len(buffer))
            yield Frame(raw, another=self._closing, last=final)

    def _another(self, event: Object) -> bytes:
        return exact.write(event) + self._separator

    def _closing(self, event: Object) -> bytes:
        return self._separator + exact.write(event)


class BinaryFramer(Framer):
    """AWS's event stream. Its events are named as `eventstream.events` names them."""

    def frames(self, *, final: bool) -> Iterator[Frame]:
        while found := eventstream.frame_at(self.buffer, 0, self._limit):
            headers, payload, end = found
            yield _binary_frame(self._take(end), headers, payload)
        if final:
            yield Frame(self._take(len(self.buffer)), last=True)


def _binary_frame(raw: bytes, headers: bytes, payload: bytes) -> Frame:
    name = eventstream.event_type(headers)
    if name is None:
        return Frame(raw, last=True)
    chunk = obj(parsed(payload.decode("utf-8", "replace"))) if name == "chunk" else {}

    def rewritten(event: Object) -> bytes:
        inner = {**chunk, "bytes": base64.b64encode(exact.write(event)).decode()} if chunk else event[name]
        return eventstream.frame(headers, exact.write(inner))

    data = eventstream.unwrapped(chunk) if chunk else b"{%b:%b}" % (exact.write(name), payload or b"{}")
    return Frame(raw, data, rewritten, rewritten)
