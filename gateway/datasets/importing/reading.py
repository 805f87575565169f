"""From the files that somebody names to rows."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from typing import Any

from gateway import wire
from gateway.core.errors import UserError
from gateway.datasets.importing import logs
from gateway.datasets.importing.faults import listing
from gateway.datasets.importing.fields import CHOSEN, NAMES, nested, plain
from gateway.datasets.importing.files import NotUnderstood, records_in
from gateway.datasets.importing.logs import langfuse
from gateway.datasets.importing.records import Record
from gateway.wire.jsonio import Object

_ASKING = {*NAMES["question"], *NAMES["messages"], *NAMES["chosen"], "assistant", "modelinput", "traceid"}
_KNOWN = _ASKING.union(*NAMES.values())
#: JSON's rows need not all have the same keys, so a column is sought in this many.
_FIRST_ROWS = 20


class Reading:
    """`columns` gives, for some of the fields in NAMES, the name that the files have for it, or none."""

    def __init__(self, paths: Sequence[str], columns: Mapping[str, str], bounds: wire.Bounds) -> None:
        #: Those of the first record.
        self.names: list[str] = []
        self._paths, self._columns, self._bounds = paths, columns, bounds

    def rows(self) -> Iterator[Record]:
        """Raises UserError."""
        for path in self._paths:  # Before anything is imported.
            with self._opened(path):
                pass
        records = chain.from_iterable(map(self._records, self._paths))
        return logs.rows_of(records, self._bounds.json_depth, self._columns.get("label"))

    def _opened(self, path: str) -> Any:
        try:
            return nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")
        except OSError as error:
            raise UserError(f"{path!r} can't be read ({error.strerror}). Check the path.") from None

    def _records(self, path: str) -> Iterator[Record]:
        of_file = f" of {path!r}" * (len(self._paths) > 1)
        with self._opened(path) as file:
            try:
                found = records_in(file, int(self._bounds.decoded_bytes), self._known_in)
                first = list(islice(found, _FIRST_ROWS if self._columns else 1))
                self._check([row for _, row in first if type(row) is dict])
                for place, row in chain(first, found):
                    yield Record(place + of_file, self._with_columns(row))
            except NotUnderstood as error:
                raise UserError(f"{'The input' if path == '-' else repr(path)} {error}") from None

    def _known_in(self, cells: list[str]) -> int:
        """None count unless one of them can hold a question."""
        names, chosen = set(map(plain, cells)), {plain(name) for name in self._columns.values() if name}
        return len(names & (_KNOWN | chosen)) if names & (_ASKING | chosen) else 0

    def _check(self, rows: list[Object]) -> None:
        self.names = self.names or [name for row in rows[:1] for name in row]
        for name in self._columns_of(rows).values() if rows else ():
            if name and not any(_found(row, name) for row in rows):
                raise NotUnderstood(f"has no column {name!r}. It has: {listing(chain.from_iterable(rows))}.")

    def _columns_of(self, rows: list[Object]) -> Mapping[str, str]:
        """For Langfuse's rows, `label` names a score."""
        is_a_score = "label" in self._columns and any(map(langfuse.is_its, rows))
        return {field: name for field, name in self._columns.items() if field != "label" or not is_a_score}

    def _with_columns(self, row: Any) -> Any:
        if type(row) is not dict or not (columns := self._columns_of([row])):
            return row
        chosen = {CHOSEN + field: next(iter(_found(row, name)), None) for field, name in columns.items()}
        taken = {plain(name) for name in columns.values() if name}
        return {name: value for name, value in row.items() if plain(name) not in taken} | chosen


def _found(row: Object, name: str) -> list[Any]:
    """Its value, if the row has such a column. A dot leads into an object."""
    if found := [value for key, value in row.items() if name and plain(key) == plain(name)]:
        return [row[name]] if name in row else found
    outer, _, inner = name.partition(".")
    return [value for each in _found(row, outer) for value in _found(nested(each), inner)] if inner else []
