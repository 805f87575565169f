"""From a body's bytes to its half of an exchange."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from gateway.core.reasons import Skip, Skipped
from gateway.wire import eventstream, sse
from gateway.wire.bounds import Bounds
from gateway.wire.draft import Draft, check_for_error, is_cut
from gateway.wire.encoding import decode
from gateway.wire.endpoints import FORMATS
from gateway.wire.format import Format
from gateway.wire.jsonio import MOST_VALUES, Object, TooLarge, check_text, identifier, obj, objects, parse
from gateway.wire.readings import Answer, Prompt

T = TypeVar("T")

# While a plain answer is on its way, some relays hold the connection with blank lines or comments.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s++|:[^\r\n]*+)*+")
#: Most of these would be log probabilities, which go no further.
_MOST_IN_AN_ANSWER = 4 * MOST_VALUES
_JSON_LINES = re.compile(rb"\{[^\n]*\}\r?\n\{")
_EVENT_START = (b"data:", b"event:", b"id:", b"retry:")


def read_prompt(route: str, body: bytes, encoding: str, bounds: Bounds) -> Prompt:
    """Read a request. `encoding` is its Content-Encoding header. Raises only `Skipped`."""

    def read() -> Prompt:
        request = parse(_decoded(body, encoding, bounds) or b"{}", bounds.json_depth, repair=True)
        if type(request) is not dict:
            raise Skipped(Skip.UNREADABLE)
        prompt = FORMATS[route].read_request(request)
        for message in prompt.messages:
            _check_texts(message["content"], message.get("tool_calls", []))
        return prompt

    return guarded(read)


def read_answer(
    route: str, prompt: Prompt, body: bytes, encoding: str, content_type: str, bounds: Bounds
) -> Answer:
    """Read all the bytes seen of a 2xx response, which may be cut short. Raises only `Skipped`."""

    def read() -> Answer:
        documents, streamed = _documents(_decoded(body, encoding, bounds), content_type, bounds)
        answer = _draft(FORMATS[route], prompt, documents, streamed).answer(prompt)
        _check_texts(answer.completion, answer.tool_calls)
        return answer

    return guarded(read)


def read_id(body: bytes, encoding: str, bounds: Bounds) -> str:
    """The id of what a call made, such as a conversation. Raises only `Skipped`."""
    made = guarded(lambda: parse(_decoded(body, encoding, bounds), bounds.json_depth, repair=True))
    if not (found := identifier(obj(made).get("id"))):
        raise Skipped(Skip.UNREADABLE)
    return found


def guarded(read: Callable[[], T]) -> T:
    """Name the reason for a parser's error, and leave the error behind, since it may hold text."""
    try:
        return read()
    except Skipped as skipped:
        reason = skipped.reason
    except (TooLarge, RecursionError, MemoryError):
        reason = Skip.TOO_LARGE
    except ValueError:
        reason = Skip.UNREADABLE
    raise Skipped(reason)


def _check_texts(content: str, calls: list[Object]) -> None:
    check_text(content)
    for call in calls:
        check_text(call["function"]["arguments"])


def _decoded(body: bytes, encoding: str, bounds: Bounds) -> bytes:
    # A layer below us may have decoded the body and left the header.
    is_plain = body.startswith((b'{"', b"{\n", b"data:", b"event:"))
    return decode(body, "" if is_plain else encoding, bounds.decoded_bytes)[0]


def _documents(body: bytes, content_type: str, bounds: Bounds) -> tuple[Iterator[Object], bool]:
    """The JSON objects in a body, and whether they are known to be a stream's events.

    The body's first bytes choose the reader, since content types are often missing or wrong.
    """
    if eventstream.begins(body):
        return eventstream.events(body, bounds), True
    preamble = _PREAMBLE.match(body)
    body = body[preamble.end() if preamble else 0 :]
    if not body:
        raise Skipped(Skip.INCOMPLETE)
    if not body.startswith((b"{", b"[")):
        if body.startswith(_EVENT_START) or b"\ndata:" in body or "event-stream" in content_type.lower():
            return sse.events(body, bounds), True
        raise Skipped(Skip.UNREADABLE)
    if not _JSON_LINES.match(body):
        try:
            return iter(objects(parse(body, bounds.json_depth, repair=False, most=_MOST_IN_AN_ANSWER))), False
        except TooLarge:
            raise
        except ValueError:
            if is_cut(body.decode("utf-8", "replace")):
                raise Skipped(Skip.INCOMPLETE) from None
    return sse.events(body.replace(b"\r\n", b"\n").replace(b"}\n{", b"}\n\n{"), bounds), False


def _draft(its_format: Format, prompt: Prompt, documents: Iterator[Object], streamed: bool) -> Draft:
    if not streamed:  # A plain answer, or a stream's events sent as an array or as JSON lines.
        first = next(documents, None)
        if first is None:
            raise Skipped(Skip.UNREADABLE)
        check_for_error(first)
        if draft := its_format.read_body(first, prompt):
            return draft
        documents = chain([first], documents)
    return its_format.read_events(documents, prompt)
