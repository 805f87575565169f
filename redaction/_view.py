"""Text as a reader would understand it, with a way back to the offsets it came from.

Escapes are undone without knowing the format around them, so that truncated JSON, reprs and logs read
as well as valid JSON does.
"""

import html
import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from html.entities import html5
from typing import Protocol
from urllib.parse import unquote

from redaction import _spoken
from redaction._literals import beyond_ascii
from redaction._rules import Parts

_P = Parts("escapes")
_Pieces = tuple["array[int]", "array[int]"]  # Their starts and their ends.
_WINDOWS = ("\\Users\\", "/u:", "/user:", "/USER:", "net use", "NET USE")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Offsets:
    """Maps positions between a text and a copy in which some pieces were replaced."""

    def __init__(self, replaced: Iterable[tuple[int, int, int]]) -> None:
        """`replaced` holds each piece's start, end and new length, in order."""
        self._old, self._new = ((array("q", [-1]), array("q", [-1])) for _ in range(2))
        shift = 0
        for start, end, length in replaced:
            moved, shift = start + shift, shift + length - (end - start)
            self._old[0].append(start)
            self._old[1].append(end)
            self._new[0].append(moved)
            self._new[1].append(end + shift)

    def to_old(self, start: int, end: int) -> tuple[int, int]:
        return _carry(start, end, self._new, self._old)

    def to_new(self, start: int, end: int) -> tuple[int, int]:
        return _carry(start, end, self._old, self._new)


def _carry(start: int, end: int, pieces: _Pieces, to_pieces: _Pieces) -> tuple[int, int]:
    """Carry a range across, widening it so that it never splits a replaced piece."""
    (starts, ends), (to_starts, to_ends) = pieces, to_pieces
    i = bisect_right(starts, start) - 1
    j = bisect_right(starts, end - 1, i) - 1 if end > start else i
    return (
        to_starts[i] if start < ends[i] else start - ends[i] + to_ends[i],
        to_ends[j] if end <= ends[j] else end - ends[j] + to_ends[j],
    )


class _Finder(Protocol):
    def finditer(self, text: str, /) -> Iterator[re.Match[str]]: ...


class Layer:
    """One round of decoding. Most texts hold nothing, so the offsets are worked out only on demand."""

    def __init__(self, source: str, pattern: _Finder, decode: Callable[[str], str]) -> None:
        self._source, self._pattern = source, pattern
        self.known: dict[str, str] = {}
        pieces, done = list[str](), 0
        for match in pattern.finditer(source):
            if (piece := match[0]) not in self.known:
                self.known[piece] = decode(piece)
            pieces += source[done : match.start()], self.known[piece]
            done = match.end()
        self.text = "".join([*pieces, source[done:]])

    @cached_property
    def offsets(self) -> Offsets:
        known = self.known
        return Offsets(
            (match.start(), match.end(), len(known[match[0]]))
            for match in self._pattern.finditer(self._source)
            if known[match[0]] != match[0]
        )


def _unescape(piece: str) -> str:
    body = piece.lstrip("\\")
    if not body:
        return "\\"
    if piece[0] != "\\":
        return piece
    if len(body) == 1:
        # A lone \b or \f is far more often part of a path or a pattern than a control character.
        return piece if body in "bf" else _CONTROLS.get(body, body)
    if body[-1] == "m":
        return ""
    codes = [int(part[1:], 16) for part in body.split("\\") if part]
    if len(codes) == 1:
        return chr(codes[0])
    if body[0] == "x":
        return bytes(codes).decode(errors="replace")
    return chr(0x10000 + ((codes[0] - 0xD800) << 10) + codes[1] - 0xDC00)


def _unquote(piece: str) -> str:
    while len(piece) > 2 and piece[0] == "%" and (plain := unquote(piece)) != piece:
        piece = plain
    return piece


def _entity(piece: str) -> str:
    """`html.unescape` alone would read the start of `&notes;` as an entity."""
    name = re.sub(r"&(?:amp;)*(?=.)", "", piece)
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, piece)


def _plain(char: str) -> str:
    if _P.INVISIBLE.match(char):
        return ""
    if char.isdecimal():
        return str(int(char))
    if char in "\u2010\u2011\u2012\u2013\u2212":
        return "-"
    return "\ufffd" if "\ud800" <= char <= "\udfff" else unicodedata.normalize("NFKC", char)


class View:
    """`text` is `source` without its escapes, invisible characters, look-alikes and numbers in words."""

    def __init__(self, source: str) -> None:
        self.source = self.text = source
        self._layers: list[Layer] = []
        #: What escapes stood for, to spare most texts the question how a character was spelled.
        self.escaped: set[str] = set()
        if "\\" in source:
            is_windows = any(map(source.__contains__, _WINDOWS))
            self._peel(_P.BACKSLASH_OUTSIDE_PATHS if is_windows else _P.BACKSLASH, _unescape)
        if "+" in self.text and "=" in self.text and _P.FORM_VALUE.search(self.text):
            # One character for another, so no offset moves.
            self.escaped.add(" ")
            self.text = _P.FORM_VALUE.sub(lambda match: match[0].replace("+", " "), self.text)
        if "%" in self.text:
            wraps_escapes = "%5C" in self.text or "%5c" in self.text
            self._peel(_P.PERCENT, _unquote)
            if wraps_escapes:
                self._peel(_P.BACKSLASH, _unescape)
        if "&" in self.text:
            self._peel(_P.ENTITY, _entity)
        if "\x1b" in self.text:
            self._peel(_P.COLOUR, lambda _: "")
        if not self.text.isascii() and _P.UNUSUAL.search(beyond_ascii(self.text)):
            self._peel(_P.UNUSUAL, _plain)
        self.has_numerals = (len(self.text) > 6 or not self.text.isascii()) and _spoken.may_be_in(self.text)
        if self.has_numerals:
            self._peel(_spoken, _spoken.as_written)

    def _peel(self, pattern: _Finder, decode: Callable[[str], str]) -> None:
        layer = Layer(self.text, pattern, decode)
        if layer.text != self.text:
            self._layers.append(layer)
            self.text = layer.text
            self.escaped.update(layer.known.values())

    def to_source(self, start: int, end: int) -> tuple[int, int]:
        for layer in reversed(self._layers):
            start, end = layer.offsets.to_old(start, end)
        return start, end

    def from_source(self, start: int, end: int) -> tuple[int, int]:
        for layer in self._layers:
            start, end = layer.offsets.to_new(start, end)
        return start, end

    def spelling(self, index: int) -> str:
        """How the character at `index` was written in the source."""
        start, end = self.to_source(index, index + 1)
        return self.source[start:end]
