"""Records that only make rows together, and may stand anywhere in any of the files."""

import hashlib
import pickle
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from gateway.core.errors import UserError
from gateway.datasets.importing.logs.record import Record

_NONCE = 16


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

    def add(self, record: Record, group: object, part: str, at: float | None = None) -> None:
        name, nonce = self.named(record.kind, group).name, secrets.token_bytes(_NONCE)
        body = self._ciphered(nonce, pickle.dumps(record))
        self.db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", (name, part, at, nonce, body))

    def named(self, kind: str, group: object) -> "Group":
        name = hashlib.blake2b(ascii((kind, group)).encode(), key=self._key, digest_size=16).digest()
        return Group(self, name, kind)

    def __iter__(self) -> Iterator["Group"]:
        """The earliest first, so that a conversation's turns come in order."""
        for name, first in self.db.execute(
            "SELECT grp, min(rowid) FROM records GROUP BY grp ORDER BY min(at), 2"
        ):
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


@contextmanager
def opened_groups() -> Iterator[Groups]:
    groups = Groups()
    try:
        with closing(groups.db):
            yield groups
    except sqlite3.Error as error:
        fix = "Set TMPDIR to a folder with as much room as the files take."
        raise UserError(f"The records can't be matched up in a temporary file ({error}). {fix}") from None
