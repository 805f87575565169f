"""What every rule works on: a text, and the rules that it has picked.

A picked rule runs at its words, or where its RE2 pattern matches. Python's more expressive patterns run only
there, and over a bounded distance, so time is linear.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import re2

from redaction._randomness import UUID
from redaction._rules import Rule, expand, mention
from redaction._rules.index import Hit, options, pick
from redaction._types import check
from redaction._view import View

# Stands for each character of a placeholder, so that no rule reads "redacted:credential" as evidence.
MASK = "\x1a"
_NEAR = 8192
_TOKENS = bytes(
    120 if byte < 128 and (chr(byte).isalnum() or chr(byte) in "_+/=-") else 32 for byte in range(256)
)
_DIGITS = bytes(48 if 48 <= byte <= 57 else 32 for byte in range(256))
_NO_VIEW = View("")


def trigger(pattern: str, *, longest: bool = False) -> Any:
    return re2.compile(pattern.encode(), options(longest))


@cache
def trigger_for(pattern: str, file: str, longest: bool = False) -> Any:
    return trigger(expand(pattern, file), longest=longest)


class Scan:
    #: Who said the text, and what was asked just before it.
    role = question = ""
    _tokens = b""
    _picked: dict[Rule, list[Hit]] | None = None

    def __init__(
        self, text: str, view: View | None = None, field: str = "", deadline: float | None = None
    ) -> None:
        self.text = text
        self.view = view or _NO_VIEW
        self.field = field  # The key above the text, if it is a JSON value.
        self.deadline = deadline
        self._data = text.encode(errors="replace")
        #: The text with a byte for each character.
        self.plain = self._data if text.isascii() else text.encode("ascii", "replace")

    @property
    def picked(self) -> dict[Rule, list[Hit]]:
        """The rules worth running, each with where its words stand."""
        if self._picked is None:
            self._picked = pick(self.text, self.plain, self._data)
        return self._picked

    def by_words(self) -> dict[Rule, list[Hit]]:
        """Only those that a word picks."""
        return pick(self.text, self.plain, None)

    def words(self, rule: Rule) -> Iterable[Hit]:
        hits = self.picked[rule]
        return hits if len(hits) < 256 else self._in_time(hits)

    def _in_time(self, hits: list[Hit]) -> Iterator[Hit]:
        for hit in hits:
            check(self.deadline)
            yield hit

    def has_digit(self, start: int, end: int) -> bool:
        return 48 in self.plain[max(0, start) : end].translate(_DIGITS)

    def tokens(self, least: int, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
        """The long runs of the characters that keys are made of. A count would bloat an automaton."""
        self._tokens = self._tokens or self.plain.translate(_TOKENS)
        tokens, run, start = self._tokens, b"x" * least, max(0, start)
        while (first := tokens.find(run, start, end)) >= 0:
            check(self.deadline)
            start = tokens.find(b" ", first, end and end + 1024)
            start = start if start > 0 else min(len(tokens), end + 1024 if end else len(tokens))
            yield first, start

    def matches(self, rule: Rule, pattern: str = "", *, longest: bool = False) -> Iterator[tuple[int, int]]:
        return self.hits(trigger_for(pattern or rule.pattern, rule.file, longest))

    def hits(self, pattern: Any, *, exact: bool = False) -> Iterator[tuple[int, int]]:
        """Where a trigger matches, in characters."""
        data, is_ascii = self._data, self._data is self.plain
        done = end = 0
        for match in pattern.finditer(data) if exact else nearest_first(pattern, data):
            check(self.deadline)
            first, last = match.span()
            if is_ascii:
                yield first, last
            else:
                start = end + len(data[done:first].decode(errors="ignore"))
                end = start + len(data[first:last].decode(errors="ignore"))
                done = last
                yield start, end

    def before(self, position: int, reach: int) -> str:
        return self.text[max(0, position - reach) : position]

    def line_before(self, position: int, reach: int) -> str:
        return self.before(position, reach).rpartition("\n")[2]

    def around(self, start: int, end: int, reach: int) -> str:
        """What stands on both sides of a span, above the text and in the question before it."""
        return "\n".join(
            (self.field, self.question[-200:], self.before(start, reach), self.text[end : end + reach])
        )

    def mentions(self, lists: str, start: int, end: int, reach: int = 100) -> bool:
        return bool(lists and mention(lists).search(self.around(start, end, reach)))

    def is_in_uuid(self, position: int) -> bool:
        uuid = UUID.search(self.text, max(0, position - 35), position + 36)
        return bool(uuid and uuid.start() <= position < uuid.end())


def nearest_first(pattern: Any, data: bytes) -> Iterator[Any]:
    """Like finditer, but looks close by first.

    One search is linear, but it may read far past its match to rule out a longer one, and many such
    searches are not.
    """
    if len(data) < 8 * _NEAR:
        yield from pattern.finditer(data)
        return
    position = 0
    while True:
        match = pattern.search(data, position, position + _NEAR)
        if not match or match.end() > position + _NEAR // 2:
            match = pattern.search(data, position)
        if not match:
            return
        yield match
        position = match.end()
