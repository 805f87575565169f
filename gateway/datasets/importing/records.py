"""A record of some file, on its way to being a row. Some only make rows together, from any of the files."""

import hashlib
import pickle
import secrets
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from gateway import wire
from gateway.core.errors import UserError
from gateway.datasets.importing.faults import Fault
from gateway.wire.jsonio import Object

_NONCE = 16


class Record(NamedTuple):
    #: Such as `line 7`.
    place: str
    #: What `entry_of` reads, or a Fault.
    row: Any
    #: What it was recognised as.
    kind: str = "rows"
    #: The names of what was left behind in making the row.
    unread: frozenset[str] = frozenset()
    #: With the row's text if `by_text`, what makes it the same row when it comes again.
    identity: tuple[str, ...] = ()
    by_text: bool = True

    def failing(self, fault: Fault) -> "Record":
        return self._replace(row=fault)

    def giving(self, row: Object, own_id: Any, unread: set[str]) -> "Record":
        """It is the same row in a later export, in which it may have been judged or its user named."""
        said = [own_id, *map(row.get, ("messages", "input", "output"))]
        identity = (self.kind, wire.dumps(said).decode())
        return self._replace(row=row, unread=frozenset(unread), identity=identity, by_text=False)


class Groups:
    """They wait in a temporary file, so that memory stays flat.

    Raw text must never rest, so they are enciphered under a key that only this process has.
    """

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)
        self.db = sqlite3.connect("")
        self.db.executescript(
            "CREATE TABLE records (grp BLOB, part TEXT, at REAL, nonce BLOB, body BLOB);"
            "CREATE INDEX by_group ON records (grp, part, at)"
        )

    def __enter__(self) -> "Groups":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.Error):
            fix = "Set TMPDIR to a folder with as much room as the files take."
            raise UserError(f"The records can't be matched up in a temporary file ({error}). {fix}") from None

    def add(self, record: Record, group: object, part: str, at: float | None = None) -> None:
        name, nonce = self.named(record.kind, group).name, secrets.token_bytes(_NONCE)
        body = self._ciphered(nonce, pickle.dumps(record))
        self.db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", (name, part, at, nonce, body))

    def named(self, kind: str, group: object) -> "Group":
        name = hashlib.blake2b(ascii((kind, group)).encode(), key=self._key, digest_size=16).digest()
        return Group(self, name, kind)

    def __iter__(self) -> Iterator["Group"]:
        """The earliest first, so that a conversation's turns come in order."""
        firsts = "SELECT grp, min(rowid) FROM records GROUP BY grp ORDER BY min(at), 2"
        for name, first in self.db.execute(firsts):
            yield Group(self, name, next(self.read("rowid = ?", first)).kind)

    def read(self, condition: str, *values: object) -> Iterator[Record]:
        query = f"SELECT nonce, body FROM records WHERE {condition} ORDER BY at, rowid"
        return (pickle.loads(self._ciphered(*each)) for each in self.db.execute(query, values))

    def _ciphered(self, nonce: bytes, data: bytes) -> bytes:
        stream = hashlib.shake_256(self._key + nonce).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


class Group(NamedTuple):
    groups: Groups
    name: bytes
    kind: str

    def part(self, part: str) -> Iterator[Record]:
        return self.groups.read("grp = ? AND part = ?", self.name, part)

    def pop(self, part: str) -> list[Record]:
        found = list(self.part(part))
        self.groups.db.execute("DELETE FROM records WHERE grp = ? AND part = ?", (self.name, part))
        return found
