"""The rows of JSONL or JSON, one at a time, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from gateway.datasets.importing.faults import BadRow, Fault

UNDECODED = re.compile("[\udc80-\udcff]")
_CHUNK = 1 << 16
_GAP = re.compile(r"[\s,\ufeff]*")
_DECODER = json.JSONDecoder()
#: An API's page of rows, and OTLP. Either may be one object as large as the file.
_OF_A_PAGE = r'"(?:object|meta|first_id|last_id|has_more|total)"\s*:\s*(?:"[^"]*"|\w+|\{[^{}]*\})\s*,\s*'
_WRAPPER = re.compile(rf'\{{\s*(?:{_OF_A_PAGE})*"(?:data|resourceSpans|resourceLogs)"\s*:\s*\[')
_KEY = re.compile(r'"(\w+)"\s*:')
_SCALAR = re.compile(r'"(?:[^"\\]|\\.)*"|[\w.+-]+')
_WRAPPERS = ("resourceSpans", "scopeSpans", "resourceLogs", "scopeLogs")
_ROWS = ("data", "spans", "logRecords")
_AHEAD = 2000


def json_rows(file: TextIO, most: int) -> Iterator[tuple[int, Any]]:
    """A row that can't be read, or is longer than `most`, comes as its Fault."""
    text = _Text(file)
    in_array = text.next_start() == "["
    text.skip(in_array)
    while start := text.next_start():
        if in_array and start == "]":
            in_array = False
            text.skip(1)
            continue
        line = text.line
        try:
            if text.sees(_WRAPPER):
                yield from _unwrapped(text, most)
            else:
                yield line, text.value(most)
        except BadRow as bad:
            yield line, bad.fault
    if in_array:
        yield text.line, Fault.CUT_SHORT


def _unwrapped(text: "_Text", most: int) -> Iterator[tuple[int, Any]]:
    text.skip(1)
    while text.next_start(inside=True) != "}":
        key = text.token(_KEY)[1]
        start = text.next_start(inside=True)
        if start == "[" and key in (*_WRAPPERS, *_ROWS):
            text.skip(1)
            while text.next_start(inside=True) != "]":
                yield from _unwrapped(text, most) if key in _WRAPPERS else [(text.line, text.value(most))]
            text.skip(1)
        elif start in ("[", "{"):
            text.value(most)
        else:
            text.token(_SCALAR)
    text.skip(1)


class _Text:
    """A window on the file, which holds little more than one row."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._window, self._at = file, "", 0
        #: Of the row that is being read.
        self._indent = 0
        self.line = 1

    def next_start(self, *, inside: bool = False) -> str:
        """The next row's first character, or nothing at the end of the file."""
        while True:
            gap = _GAP.match(self._window, self._at)
            assert gap
            if "\n" in gap[0] and not inside:
                self._indent = len(gap[0].rpartition("\n")[2])
            self._move_to(gap.end())
            if self._at < len(self._window) or not self._read():
                return self._window[self._at : self._at + 1]

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        while len(self._window) - self._at < _AHEAD and self._read():
            pass
        return pattern.match(self._window, self._at)

    def token(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := self.sees(pattern)):
            self._skip_row()
            raise BadRow(Fault.NOT_JSON)
        self._move_to(found.end())
        return found

    def value(self, most: int) -> Any:
        """Raises BadRow, having moved on to where the next row seems to start."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                # No string holds a line end, so a fault before one is not for want of more text.
                may_go_on = self._window.find("\n", error.pos) < 0
                too_large = may_go_on and len(self._window) - self._at > most
                if may_go_on and not too_large and self._read():
                    continue
                fault = Fault.TOO_LARGE if too_large else Fault.NOT_JSON
            except (RecursionError, ValueError):  # The latter is for a number of thousands of digits.
                fault = Fault.TOO_LARGE
            else:
                if isinstance(value, dict | list):
                    start = self._at
                    self._move_to(end)
                    if UNDECODED.search(self._window, start, end):
                        raise BadRow(Fault.NOT_UTF8)
                    if end - start > most:
                        raise BadRow(Fault.TOO_LARGE)
                    return value
                fault = Fault.NOT_AN_OBJECT
            self._skip_row()
            raise BadRow(fault)

    def skip(self, count: int) -> None:
        self._move_to(self._at + count)

    def _move_to(self, at: int) -> None:
        self.line += self._window.count("\n", self._at, at)
        self._at = at

    def _skip_row(self) -> None:
        """To the next line that is indented no deeper than this row, and past the brace that closes it."""
        following = re.compile(rf"\n[ \t]{{0,{self._indent}}}(?:\}}|(?=\S))")
        while not (found := following.search(self._window, self._at)):
            self._move_to(max(self._at, len(self._window) - self._indent - 2))
            if not self._read():
                self._move_to(len(self._window))
                return
        self._move_to(found.end())

    def _read(self) -> bool:
        """Doubles the window, so that a long row is not parsed once for every chunk."""
        more = self._file.read(max(_CHUNK, len(self._window) - self._at))
        self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
