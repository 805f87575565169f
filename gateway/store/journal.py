"""A copy in `data_dir` of the audit log and the opt-outs, which shows when the store has gone back in time.

It holds keyed hashes and counts, never text. Failing to use it stops nothing, since the store has it all.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from gateway.core.logs import log
from gateway.core.tombstone import Tombstone, TurnLink
from gateway.core.values import DAY
from gateway.store import links, sql, tombstones
from gateway.store.database import Store

_TABLES = """
    CREATE TABLE IF NOT EXISTS entries (id TEXT UNIQUE, at TEXT, entry BLOB);
    CREATE INDEX IF NOT EXISTS in_order ON entries (at);
    CREATE TABLE IF NOT EXISTS tombstones (key TEXT UNIQUE, at REAL, expires_at REAL);
    CREATE INDEX IF NOT EXISTS expiring ON tombstones (expires_at) WHERE expires_at IS NOT NULL;
    CREATE TABLE IF NOT EXISTS links (trail TEXT, conversation TEXT, link TEXT, UNIQUE (trail, conversation));
"""
_OPT_OUTS = ("SELECT * FROM tombstones ORDER BY rowid DESC", "SELECT link FROM links ORDER BY rowid DESC")
#: What a restored store lacks is the newest, so no more than these need be compared.
_NEWEST = 200
#: The store may be deleting a tombstone that has less time left than this.
_EXPIRING_SECONDS = 60


class OptOuts(NamedTuple):
    """Tombstones, and the links by which a trimmed history still leads to them."""

    tombstones: Sequence[Tombstone] = ()
    links: Sequence[TurnLink] = ()

    def missing_from(self, db: Connection) -> "OptOuts":
        soon = time.time() + _EXPIRING_SECONDS
        lasting = [each for each in self.tombstones if (each.expires_at or inf) > soon]
        placed = {each.key for each in tombstones.find(db, [each.key for each in lasting])}
        return OptOuts([each for each in lasting if each.key not in placed], links.missing(db, self.links))


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.config.data_dir / _file_name(store)

    def keep_entry(self, entry: bytes) -> None:
        """Call it once the store has committed the entry."""
        self._write({"INSERT OR REPLACE INTO entries VALUES (?, ?, ?)": [_row(entry)]})

    def keep_opt_outs(self, keys: Collection[str], its_links: Sequence[TurnLink]) -> None:
        """Call it once the store has committed these links, and placed or lifted the tombstones of `keys`."""
        if not keys and not its_links:
            return
        with self._store.read() as db:
            placed = [each[:3] for each in tombstones.find(db, keys)]
        self._write(
            {
                "INSERT INTO tombstones VALUES (?, ?, ?) ON CONFLICT (key) "
                "DO UPDATE SET at = excluded.at, expires_at = excluded.expires_at": placed,
                "DELETE FROM tombstones WHERE key = ?": zip(set(keys) - {key for key, *_ in placed}),
                "DELETE FROM tombstones WHERE expires_at < ?": [(time.time(),)],
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?)": [
                    (each.trail, each.conversation, json.dumps(each)) for each in its_links
                ],
            }
        )

    def catch_up(self, after: int) -> int:
        """Copy the entries that were made on other machines. Gives the `after` for the next time."""
        with self._store.read() as db:
            rows = sql.run(db, "SELECT seq, entry FROM audit WHERE seq > ? ORDER BY seq", after)
        if rows:
            self._write({"INSERT OR IGNORE INTO entries VALUES (?, ?, ?)": (_row(row[1]) for row in rows)})
        return rows[-1][0] if rows else after

    def is_ahead(self) -> bool:
        """Whether it holds something that the store has lost."""
        latest = f"SELECT id FROM entries ORDER BY at DESC LIMIT {_NEWEST}"
        ids, *opt_outs = self._read(latest, *(f"{query} LIMIT {_NEWEST}" for query in _OPT_OUTS))
        newest = _opt_outs(*opt_outs)
        # An older one may have expired in the store.
        newest = newest._replace(links=[each for each in newest.links if each.at > time.time() - 20 * DAY])
        with self._store.read() as db:
            known = sql.run_for_all(db, "SELECT id FROM audit WHERE id IN (...)", [each for (each,) in ids])
            return len(known) < len(ids) or any(newest.missing_from(db))

    def entries(self) -> list[dict[str, Any]]:
        return [json.loads(entry) for (entry,) in self._read("SELECT entry FROM entries")[0]]

    def opt_outs(self) -> OptOuts:
        return _opt_outs(*self._read(*_OPT_OUTS))

    def _read(self, *queries: str) -> list[list[Any]]:
        if self.path.exists():
            with _warning(self.path), closing(_connect(self.path)) as journal:
                return [journal.execute(query).fetchall() for query in queries]
        return [[] for _ in queries]

    def _write(self, statements: dict[str, Iterable[Sequence[Any]]]) -> None:
        with _warning(self.path), closing(_connect(self.path)) as journal, journal:
            for statement, rows in statements.items():
                journal.executemany(statement, rows)


@contextmanager
def _warning(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        _warn(path, getattr(error, "strerror", None) or str(error))


@cache  # Once, since a gateway looks every few seconds.
def _warn(path: Path, cause: str) -> None:
    fix = "Check the disk, or delete the file if it is damaged."
    log.warning("%s can't be used (%s), so a restored store may go unnoticed. %s", path, cause, fix)


def _file_name(store: Store) -> str:
    """One `data_dir` may serve several PostgreSQL stores, and one's erasures must not reach another."""
    if store.is_sqlite:
        return "requests.journal"
    while True:
        with store.read() as db:
            if its_id := sql.value(db, "SELECT value FROM settings WHERE name = 'store-id'"):
                return f"requests-{its_id}.journal"
        with store.write() as db:
            naming = "INSERT INTO settings VALUES ('store-id', ?) ON CONFLICT DO NOTHING"
            sql.run(db, naming, secrets.token_hex(8))


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():  # Closing a descriptor would drop the locks of another thread's connection.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
    journal = sqlite3.connect(path, isolation_level="IMMEDIATE")
    journal.executescript(_TABLES)
    return journal


def _row(entry: bytes) -> tuple[str, str, bytes]:
    fields = json.loads(entry)
    return fields["id"], fields["at"], entry


def _opt_outs(placed: list[Any], linked: list[Any]) -> OptOuts:
    return OptOuts([Tombstone(*row) for row in placed], [TurnLink(*json.loads(link)) for (link,) in linked])
