"""A record of some file, on its way to being a row."""

from typing import Any, NamedTuple

from gateway import wire
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.wire.jsonio import Object


class Record(NamedTuple):
    #: Such as `line 7`.
    place: str
    #: What `entry_of` reads, or a BadRow.
    row: Any
    #: What it was recognised as.
    kind: str = "rows"
    #: The names of what was left behind in making the row.
    unread: frozenset[str] = frozenset()
    #: With the row's text if `by_text`, what makes it the same row when it comes again.
    identity: tuple[str, ...] = ()
    by_text: bool = True

    def failing(self, fault: Fault) -> "Record":
        return self._replace(row=BadRow(fault))

    def giving(self, row: Object, own_id: Any, unread: set[str]) -> "Record":
        """It is the same row in a later export, in which it may have been judged or its user named."""
        said = [own_id, *map(row.get, ("messages", "input", "output"))]
        identity = (self.kind, wire.dumps(said).decode())
        return self._replace(row=row, unread=frozenset(unread), identity=identity, by_text=False)
