"""A copy in `data_dir` of the audit log and the opt-outs, which shows when the store has gone back in time.

It holds keyed hashes and counts, never text. Failing to use it stops nothing, since the store has it all.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, select

from gateway.core.logs import log
from gateway.core.tombstone import Tombstone, TurnLink
from gateway.core.values import DAY
from gateway.store.database import Store, batches, upsert
from gateway.store.links import links
from gateway.store.schema import audit, settings, tombstones

_TABLES = """
    CREATE TABLE IF NOT EXISTS entries (id TEXT UNIQUE, at TEXT, entry BLOB);
    CREATE INDEX IF NOT EXISTS in_order ON entries (at);
    CREATE TABLE IF NOT EXISTS tombstones (key TEXT UNIQUE, at REAL, expires_at REAL);
    CREATE INDEX IF NOT EXISTS expiring ON tombstones (expires_at) WHERE expires_at IS NOT NULL;
    CREATE TABLE IF NOT EXISTS links (trail TEXT, conversation TEXT, link TEXT, UNIQUE (trail, conversation));
"""
_STORE_ID = "store-id"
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
        placed = _rows_with(db, [tombstones.c.key], [each.key for each in lasting])
        trails = [bytes.fromhex(each.trail) for each in self.links]
        linked = _rows_with(db, [links.c.trail, links.c.conversation], trails)
        return OptOuts(
            [each for each in lasting if (each.key,) not in placed],
            [
                each
                for each, trail in zip(self.links, trails, strict=True)
                if (trail, each.conversation) not in linked
            ],
        )


def stored_links(db: Connection, conversations: Container[str], *, withheld: bool) -> list[TurnLink]:
    """Those of the conversations with these keys and, with `withheld`, of every opt-out."""
    rows = db.execute(select(*links.c[TurnLink._fields]).execution_options(yield_per=5000))
    kept = (row for row in rows if row.conversation in conversations or (withheld and row.withheld))
    return [TurnLink(row.trail.hex(), *row[1:]) for row in kept]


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
            placed = _rows_with(db, tombstones.c["key", "at", "expires_at"], keys)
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
            rows = db.execute(select(audit).where(audit.c.seq > after).order_by(audit.c.seq)).all()
        if rows:
            self._write(
                {"INSERT OR IGNORE INTO entries VALUES (?, ?, ?)": [_row(each.entry) for each in rows]}
            )
        return rows[-1].seq if rows else after

    def is_ahead(self) -> bool:
        """Whether it holds something that the store has lost."""
        ids = [each for (each,) in self._read("SELECT id FROM entries ORDER BY at DESC LIMIT ?", _NEWEST)]
        newest = self.opt_outs(_NEWEST)
        # An older one may have expired in the store.
        newest = newest._replace(links=[each for each in newest.links if each.at > time.time() - 20 * DAY])
        with self._store.read() as db:
            return len(_rows_with(db, [audit.c.id], ids)) < len(ids) or any(newest.missing_from(db))

    def entries(self) -> list[dict[str, Any]]:
        return [json.loads(entry) for (entry,) in self._read("SELECT entry FROM entries")]

    def opt_outs(self, newest: int = -1) -> OptOuts:
        last = "ORDER BY rowid DESC LIMIT ?"
        return OptOuts(
            [Tombstone(*row) for row in self._read(f"SELECT * FROM tombstones {last}", newest)],
            [TurnLink(*json.loads(link)) for (link,) in self._read(f"SELECT link FROM links {last}", newest)],
        )

    def _read(self, query: str, *values: float) -> list[Any]:
        if self.path.exists():
            with _warning(self.path), closing(_connect(self.path)) as journal:
                return journal.execute(query, values).fetchall()
        return []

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
            if its_id := db.scalar(select(settings.c.value).where(settings.c.name == _STORE_ID)):
                return f"requests-{its_id}.journal"
        with store.write() as db:
            made = {"name": _STORE_ID, "value": secrets.token_hex(8)}
            db.execute(upsert(db, settings).on_conflict_do_nothing(), made)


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


def _rows_with(db: Connection, columns: Iterable[Column[Any]], values: Iterable[Any]) -> set[tuple[Any, ...]]:
    """Of those rows whose first column has one of the values."""
    first, *rest = columns
    return {
        tuple(row)
        for some in batches(values)
        for row in db.execute(select(first, *rest).where(first.in_(some)))
    }
