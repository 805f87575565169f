"""Tombstones and links on their way to the store. No stage waits for them, and no kill loses a tombstone."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from gateway.core import spool
from gateway.core.errors import StoreUnavailable
from gateway.core.tombstone import Change, TurnLink
from gateway.store import links, tombstones
from gateway.store.database import Store
from gateway.store.journal import Journal

#: Links mostly go with the next commit of traces. Where there is none, they wait no longer than this.
_POLL_SECONDS = 0.5
_MOST_LINKS = 50_000


class Pending:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._data_dir = store.config.data_dir
        self._journal = Journal(store)
        self._unspooled: list[Change] = []
        self._links: list[TurnLink] = []
        self._news = threading.Event()
        self._writing = threading.Lock()

    def leave(self, change: Change) -> None:
        if any(change):
            try:
                spool.put(self._data_dir, spool.CHANGES, change.as_json())
            except OSError:  # The disk is full.
                self._unspooled.append(change)
            self._news.set()

    def link(self, given: Sequence[TurnLink]) -> None:
        """These wait in memory only."""
        if len(self._links) < _MOST_LINKS:
            self._links += given

    def changes(self) -> list[Change]:
        """What this machine's processes have left, in order."""
        return [*self._spooled().values(), *self._unspooled]

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds them all."""
        with self._writing:
            with self._store.write() as db:
                spooled, unspooled, linked = self._spooled(), list(self._unspooled), list(self._links)
                changes = [*spooled.values(), *unspooled]
                for change in changes:
                    tombstones.lift(db, change.lifted)
                    tombstones.place(db, change.placed)
                links.add(db, added := [*linked, *(link for change in changes for link in change.links)])
                yield db
            del self._unspooled[: len(unspooled)], self._links[: len(linked)]
            keys = [each.key for change in changes for each in (*change.placed, *change.lifted)]
            self._journal.keep_opt_outs(keys, [link for link in added if link.withheld])
            for path in spooled:
                path.unlink(missing_ok=True)

    def store(self) -> None:
        if self._links or self.changes():
            with suppress(StoreUnavailable), self.writing():
                pass

    def store_when_due(self) -> None:
        """Tombstones go at once, because other replicas learn of them from the store."""
        oldest = self._links[:1]
        self._news.wait(_POLL_SECONDS)
        self._news.clear()
        if self.changes() or (oldest and self._links[:1] == oldest):
            self.store()

    def _spooled(self) -> dict[Path, Change]:
        waiting = spool.waiting(self._data_dir, spool.CHANGES)
        return {path: Change.from_json(value) for path, value in waiting.items()}
