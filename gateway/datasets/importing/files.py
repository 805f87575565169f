"""The records in a file, whatever its name says: JSON, JSONL, CSV or Parquet, gzipped or not."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any, BinaryIO, TextIO

from gateway.core.errors import UserError
from gateway.datasets.importing.faults import Fault, listing
from gateway.datasets.importing.fields import NAMES, day_first, plain
from gateway.datasets.importing.json_rows import UNDECODED, json_rows

NAME_THE_COLUMNS = "Say which is which, as in `--column question=NAME --column answer=NAME`."

_HEAD, _MOST_TITLE_ROWS = 1 << 16, 30
_SEPARATORS = ",;\t|"
_STARTS_A_ROW = re.compile(r'(?m)\A\s*\[\s*(?:[\[\]{"]|\Z)|^\s*\{\s*["}]')
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV (UTF-8)",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV (UTF-8)",
    b"SQLite format": "a SQLite database. Export its table as CSV or JSON",
    **dict.fromkeys((b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"), "compressed, but not by gzip. Unpack it"),
    b"%PDF": "a PDF. Give JSONL, JSON, CSV or Parquet",
}
_LOOK_AHEAD = 1 << 20
_PARQUET_ROWS = 64

#: Each with its line.
_Rows = Iterator[tuple[int, Any]]


class NotUnderstood(UserError):
    """Its message goes on from the file's name."""


def records_in(file: BinaryIO, most: int, known_in: Callable[[list[str]], int]) -> Iterator[tuple[str, Any]]:
    """Each with its place. One that can't be read, or is longer than `most`, comes as its Fault.

    `known_in` counts the known names among a line's cells, which shows the header of a table.
    """
    try:
        head, file = _peeked(file)
        if head.startswith(b"\x1f\x8b"):
            head, file = _peeked(gzip.GzipFile(fileobj=file))
        if head.startswith(b"PAR1"):
            yield from ((f"row {number}", row) for number, row in enumerate(_parquet_rows(file), 1))
        else:
            yield from ((f"line {line}", row) for line, row in _text_rows(head, file, most, known_in))
    except UnicodeError:
        raise NotUnderstood("can't be decoded. Save it as UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise NotUnderstood("is a gzip file that is cut short or damaged. Fetch it again.") from None


def _peeked(file: Any) -> tuple[bytes, BinaryIO]:
    """A pipe can't be rewound."""
    buffered = io.BufferedReader(file, _HEAD)
    return buffered.peek(), buffered


def _text_rows(head: bytes, file: BinaryIO, most: int, known_in: Callable[[list[str]], int]) -> _Rows:
    if other := next((what for start, what in _OTHER_FILES.items() if head.startswith(start)), None):
        raise NotUnderstood(f"is {other}.")
    encoding = json.detect_encoding(head)
    start, text = head.decode(encoding, "replace"), io.TextIOWrapper(file, encoding, "surrogateescape")
    if not start.strip() or start.lstrip().startswith("{"):
        return json_rows(text, most)
    tables = {each: _first_rows(start, each) for each in _SEPARATORS}
    headers = [
        (-known, -sum(map(bool, cells)), line, separator)
        for separator, rows in tables.items()
        for line, cells in rows
        if (known := known_in(cells))
    ]
    if headers and not re.match(r"\s*\[\s*[{\[]", start):
        *_, line, separator = min(headers)
        return _with_clear_dates(_csv_rows(text, line, separator, most))
    if _STARTS_A_ROW.search(start):
        return json_rows(text, most)
    widest = max((cells for rows in tables.values() for _, cells in rows[:1]), key=len, default=[])
    kind = "binary data" if "\0" in start else "HTML or XML" if start.lstrip().startswith("<") else None
    if kind or len(widest) < 2:
        fix = "Give JSONL, JSON, Parquet, or CSV with a header."
        raise NotUnderstood(f"looks like {kind or 'plain text'}. {fix}")
    raise NotUnderstood(f"looks like a table, with the columns: {listing(widest)}. {NAME_THE_COLUMNS}")


def _first_rows(start: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each of the first lines that has cells, by its number. A title may stand above the header."""
    rows = []
    for number, line in enumerate(islice(io.StringIO(start, None), _MOST_TITLE_ROWS), 1):
        with suppress(csv.Error):
            if any(cells := next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])):
                rows.append((number, cells))
    return [row for row in rows if sum(map(bool, row[1])) > 1] or rows[:1]


def _csv_rows(text: TextIO, header_line: int, separator: str, most: int) -> _Rows:
    csv.field_size_limit(max(most, csv.field_size_limit()))
    lines = islice(_lines(text, most), header_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    above = {"lines above the header": True} if header_line > 1 else {}
    while True:
        line = reader.line_num + header_line
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield line, Fault.BAD_QUOTES
            continue
        if not header:
            header = _checked(cells)
        elif any(map(UNDECODED.search, cells)):
            yield line, Fault.NOT_UTF8
        elif any(cells[len(header) :]):
            yield line, Fault.MORE_CELLS
        elif any(cells) and cells != header and cells != ["```"]:
            names = (name or f"column {number}" for number, name in enumerate(header, 1))
            yield line, dict(zip(names, chain(cells, repeat("")), strict=False)) | above
            above = {}


def _with_clear_dates(rows: _Rows) -> _Rows:
    first, size = [], 0
    while size < _LOOK_AHEAD and (numbered := next(rows, None)):
        first.append(numbered)
        size += len(str(numbered))
    good = [row for _, row in first if type(row) is dict]
    columns = [name for row in good[:1] for name in row if plain(name) in NAMES["created_at"]]
    clear = {name: day_first(row[name] for row in good) for name in columns}
    for line, row in chain(first, rows):
        yield line, row | {name: clear[name](row[name]) for name in clear} if type(row) is dict else row


def _lines(text: TextIO, most: int) -> Iterator[str]:
    while line := text.readline(most + 1):
        if len(line) > most:
            raise NotUnderstood("has a line longer than `limits.exchange_bytes`. Remove it, or raise that.")
        yield line


def _checked(header: list[str]) -> list[str]:
    names = [plain(name) for name in header]
    if twice := [name for name, its in zip(header, names, strict=True) if its and names.count(its) > 1]:
        raise NotUnderstood(f"has two columns of one name: {listing(twice)}. Rename one.")
    return header


def _parquet_rows(file: BinaryIO) -> Iterator[Any]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise NotUnderstood("is Parquet, which needs: pip install 'loop-gateway[parquet]'") from None
    if not file.seekable():
        raise NotUnderstood("is Parquet, which can't be read from a pipe. Name the file.")
    try:
        table = parquet.ParquetFile(file, buffer_size=_HEAD, pre_buffer=False)
        for batch in table.iter_batches(_PARQUET_ROWS, use_threads=False):
            yield from map(_as_json, batch.to_pylist(maps_as_pydicts="lossy"))
    except (pyarrow.ArrowException, OSError, ValueError):
        raise NotUnderstood("is a Parquet file that is cut short or damaged. Fetch it again.") from None


def _as_json(value: Any) -> Any:
    """A column of objects gives each the keys of all, so those without a value go."""
    if isinstance(value, dict):
        return {str(key): _as_json(it) for key, it in value.items() if it is not None or key == "content"}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value != value else value if isinstance(value, str | int | float | None) else str(value)
