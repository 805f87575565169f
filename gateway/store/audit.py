"""Who did what with the stored data, and when. It is kept for good, so it holds no text and no user id.

An entry's facts are counts, flags and sources, and `marks`: the keyed hashes that it takes to do it again.
"""

import fcntl
import hashlib
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from gateway import wire
from gateway.core.errors import StoreUnavailable, UserError
from gateway.core.values import iso
from gateway.store import sql
from gateway.store.database import Store
from gateway.store.journal import Journal
from gateway.store.schema import audit

Entry = dict[str, Any]

HOSTED_LIMIT = "What was done in the hosted loop itself, and not through this gateway, is not listed."

#: With `marks`, these are owed to somebody until they have been done.
_OWED = ("erase", "rescan")
#: Names in `settings`.
_LAST_REMOVAL, _UNFINISHED = "last-removal", "unfinished:"
_LAST = f"SELECT value FROM settings WHERE name = '{_LAST_REMOVAL}'"
_SET = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
_ADD = "INSERT INTO audit (id, entry) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET entry = excluded.entry"
#: How long an action on another machine is taken to be running.
_ELSEWHERE_SECONDS = 3600


class Outcome(StrEnum):
    RUNNING = "running"
    DONE = "done"
    #: It ran, and found nothing to act on.
    EMPTY = "empty"
    FAILED = "failed"
    #: By a signal, a closed pipe or a crash.
    INTERRUPTED = "interrupted"


class Overtaken(UserError):
    """What has been read so far may hold text that has since been taken out of the store."""

    def __init__(self, *_: object) -> None:
        super().__init__("An erasure or a rescan ran meanwhile, so these rows are outdated. Run it again.")


class Watch:
    """Make one before reading what will leave the store, and `check` it before each time that some does."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.read() as db:
            self._seen = sql.value(db, _LAST)

    def check(self, db: Connection | None = None) -> None:
        """Raises Overtaken. Give `db` when inside a transaction."""
        with nullcontext(db) if db else self._store.read() as within:
            if sql.value(within, _LAST) != self._seen:
                raise Overtaken


def overtake(store: Store) -> None:
    """Text has been taken out of the store: every `Watch` made before now fails."""
    with store.write(alone=True) as db:
        sql.run(db, _SET, _LAST_REMOVAL, secrets.token_hex(8))


def record(store: Store, who: str, action: str, **facts: object) -> None:
    """For what has been done in one step. The fact `finishes` is the id of an entry that was `unfinished`."""
    _save(store, _new(who, action, facts) | {"outcome": Outcome.DONE})


@contextmanager
def recording(store: Store, who: str, action: str, **facts: object) -> Iterator[Entry]:
    """Record the intent, and then the outcome, with the counts that the block has put in what it is given.

    Counts that are all zero make the outcome `empty`.
    """
    entry, counts = _new(who, action, facts), Entry()
    with _running(store, entry):
        _save(store, entry | {"outcome": Outcome.RUNNING})
        try:
            yield counts
        except BaseException as error:
            cut_short = isinstance(error, ConnectionError) or not isinstance(error, Exception)
            outcome = Outcome.INTERRUPTED if cut_short else Outcome.FAILED
            with suppress(StoreUnavailable):  # It then reads as interrupted.
                _save(store, entry | counts | {"outcome": outcome})
            raise
        empty = {count for count in counts.values() if type(count) is int} == {0}
        _save(store, entry | counts | {"outcome": Outcome.EMPTY if empty else Outcome.DONE})


def add(db: Connection, entries: Iterable[Entry]) -> None:
    sql.run_for_each(db, _ADD, [(entry["id"], wire.dumps(entry)) for entry in entries])


def entries(store: Store, marks: Sequence[str] = ()) -> list[Entry]:
    """Oldest first. With `marks`, only those that name one."""
    return page(store, None, None, marks)[0][::-1]


def page(
    store: Store, before: int | None, limit: int | None, marks: Sequence[str] = ()
) -> tuple[list[Entry], int | None]:
    """Newest first, with the `before` of the next page."""
    earlier = [] if before is None else [audit.c.seq < before]
    query = select(audit).where(*earlier).order_by(audit.c.seq.desc()).execution_options(yield_per=200)
    sought = [wire.dumps(mark) for mark in marks]
    with store.read() as db, db.execute(query) as found:
        named = (row for row in found if not sought or any(mark in row.entry for mark in sought))
        rows = list(islice(named, limit and limit + 1))
    following = rows[limit - 1].seq if limit and rows[limit:] else None
    return [_as_of_now(store, wire.loads(row.entry)) for row in rows[:limit]], following


def unfinished(store: Store) -> list[Entry]:
    """The erasures and removals that failed or were interrupted, and have not been done since."""
    owed = "SELECT entry FROM audit WHERE id IN (SELECT value FROM settings WHERE name LIKE ?) ORDER BY seq"
    with store.read() as db:
        found = sql.run(db, owed, f"{_UNFINISHED}%")
    begun = (_as_of_now(store, wire.loads(entry)) for (entry,) in found)
    return [entry for entry in begun if entry["outcome"] != Outcome.RUNNING]


def close_killed(store: Store) -> None:
    """Record the outcome for this machine's processes that could not, and clear their locks away."""
    for path in store.config.data_dir.glob(_lock_path(store, "*").name):
        entry = _stored(store, path.stem.removeprefix("running-"))
        if entry and (now := _as_of_now(store, entry))["outcome"] != Outcome.RUNNING:
            _save(store, now)
            path.unlink(missing_ok=True)


def began(entry: Entry) -> float:
    return datetime.fromisoformat(entry["at"]).timestamp()


def _new(who: str, action: str, facts: Entry) -> Entry:
    given = {name: fact for name, fact in facts.items() if fact is not None}
    return {"at": iso(time.time()), "who": who, "action": action, **given, "id": secrets.token_hex(8)}


def _save(store: Store, entry: Entry) -> None:
    with store.write() as db:
        add(db, [entry])
        if entry["outcome"] in (Outcome.DONE, Outcome.EMPTY):
            done = "DELETE FROM settings WHERE name LIKE ? AND value = ?"
            sql.run(db, done, f"{_UNFINISHED}%", entry.get("finishes", entry["id"]))
        elif entry["outcome"] == Outcome.RUNNING and entry["action"] in _OWED and entry.get("marks"):
            # Named after what was asked for, so that a second run takes over what the first one owed.
            name = _UNFINISHED + hashlib.sha256(wire.dumps(entry["marks"])).hexdigest()
            sql.run(db, _SET, name, entry["id"])
    Journal(store).keep_entry(wire.dumps(entry))


@contextmanager
def _running(store: Store, entry: Entry) -> Iterator[None]:
    """The system frees this lock however the process ends, which is how a kill is told from slow work."""
    path = _lock_path(store, entry["id"])
    with ExitStack() as held:
        with suppress(OSError):  # With PostgreSQL, a command needs no `data_dir`.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            fcntl.flock(held.enter_context(path.open()), fcntl.LOCK_EX)
            held.callback(path.unlink, missing_ok=True)
        yield


def _lock_path(store: Store, entry_id: str) -> Path:
    return store.config.data_dir / f"running-{entry_id}.lock"


def _as_of_now(store: Store, entry: Entry) -> Entry:
    """An earlier release had no `kind` of rescan, and made an entry only once its action was over."""
    if "everything" in entry:
        entry["kind"] = "everything" if entry.pop("everything") else "removal"
    if entry.setdefault("outcome", Outcome.DONE) != Outcome.RUNNING:
        return entry
    try:
        with _lock_path(store, entry["id"]).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return entry
    except OSError:
        if not store.is_sqlite and time.time() - began(entry) < _ELSEWHERE_SECONDS:
            return entry
    entry = _stored(store, entry["id"]) or entry  # It may have ended just now.
    return entry | {"outcome": Outcome.INTERRUPTED} if entry["outcome"] == Outcome.RUNNING else entry


def _stored(store: Store, entry_id: str) -> Entry | None:
    with store.read() as db:
        found = sql.value(db, "SELECT entry FROM audit WHERE id = ?", entry_id)
    return wire.loads(found) if found else None
