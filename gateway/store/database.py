"""Connections and transactions, with the few points where SQLite and PostgreSQL differ."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, NullPool, Table, create_engine, event, exc, make_url, select
from sqlalchemy.dialects import sqlite
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from gateway.config import DATABASE_FILE, Config, prepare_data_dir
from gateway.core.errors import ConfigError, StoreUnavailable
from gateway.core.keyed import Keyed
from gateway.core.logs import log
from gateway.store import schema, secrets

T = TypeVar("T")

#: The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
_LOCK_SECONDS = 10
_LOCKED = "The store is locked by another process. Let it finish, or end it."
_LOCK_NOT_AVAILABLE = "55P03"
_ADVISORY_LOCK = 0x6C6F6F70
_IDLE_CONNECTIONS = 3
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class Store:
    """Safe to share between threads. Opening it brings its schema up to date."""

    def __init__(self, config: Config, *, upgrade: bool = True) -> None:
        self.config = config
        self.is_sqlite = config.store is None
        self._idle: list[Connection] = []
        if config.store is None:
            path = prepare_data_dir(config) / DATABASE_FILE
            self._thread_lock = threading.Lock()
            self._lock_path = f"{path}.lock"
            with self._translated():
                self._engine = _sqlite_engine(path)
        else:
            self._engine = _postgresql_engine(config.store.get_secret_value())
        try:
            if upgrade:
                self._upgrade()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, so that a row and its texts agree."""
        with self._translated(), self._connection() as db:
            if self.is_sqlite:
                db.info["sqlite"].execute("BEGIN")
            else:
                db.exec_driver_sql(
                    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; "
                    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'"
                )
            yield db

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[Connection]:
        """One transaction; never nest them. With `alone` no other writer overlaps it, on any replica."""
        with self._one_writer() as db:
            if self.is_sqlite:
                db.info["sqlite"].execute("BEGIN IMMEDIATE")
            else:
                # A replica that freezes in a transaction is cut off, or it would hold up the others for ever.
                db.exec_driver_sql(
                    f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'; "
                    f"SET LOCAL idle_in_transaction_session_timeout = '{6 * _LOCK_SECONDS}s'; "
                    f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_ADVISORY_LOCK})"
                )
            db.info["alone"] = alone
            yield db
            db.info.get("sqlite", db).commit()

    @cached_property
    def keyed(self) -> Keyed:
        """Hashes under the current secret and the previous ones. Raises ConfigError if one is missing."""
        while True:
            with self.read() as db:
                keyed, news = secrets.resolve(db, self.config)
            if not news:
                return keyed
            with self.write() as db:
                rows = [{"name": name, "value": value} for name, value in news.items()]
                db.execute(upsert(db, schema.settings).on_conflict_do_nothing(), rows)

    def scrub(self) -> bool:
        """Take deleted rows out of SQLite's log too. False if a long reader kept them there."""
        if not self.is_sqlite:
            return True
        with self._one_writer() as db:
            return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def rewrite(self, up_to_bytes: float) -> bool:
        """Rebuild SQLite's file if it holds no more than that. Writers wait meanwhile; `scrub` afterwards.

        A row that moved between pages can leave a copy in their unused space, which `secure_delete` misses.
        False if the file was too large.
        """
        if self.is_sqlite:
            with self._one_writer() as db:
                if db.exec_driver_sql(_USED_BYTES).scalar_one() > up_to_bytes:
                    return False
                db.exec_driver_sql("VACUUM")
        return True

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for db in idle:
            db.close()
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """SQLite's are kept here, since SQLAlchemy's pool would take longer than most transactions do."""
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._engine.connect()
        try:
            yield db
        finally:
            if self.is_sqlite and not db.invalidated and len(self._idle) < _IDLE_CONNECTIONS:
                db.info["sqlite"].rollback()
                self._idle.append(db)
            else:
                db.close()

    @contextmanager
    def _one_writer(self) -> Iterator[Connection]:
        """A connection that may write.

        Before SQLite 3.51.3, a writer racing another's checkpoint can corrupt the file. Checkpoints run
        inside commits, so one lock around whole transactions rules that out.
        """
        with self._translated(), ExitStack() as held:
            if self.is_sqlite:
                if not self._thread_lock.acquire(timeout=_LOCK_SECONDS):
                    raise StoreUnavailable(_LOCKED)
                held.callback(self._thread_lock.release)
                held.callback(os.close, lock := os.open(self._lock_path, os.O_CREAT | os.O_RDWR, 0o600))
                _take(lock)
            yield held.enter_context(self._connection())

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise StoreUnavailable(_LOCKED) from None
        except (exc.IntegrityError, exc.DataError, sqlite3.IntegrityError, sqlite3.DataError):
            raise
        except (exc.DBAPIError, sqlite3.Error, OSError) as error:
            if isinstance(error, BrokenPipeError):  # The caller's own output, while it streams rows.
                raise
            raise StoreUnavailable(self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        cause = error.strerror if isinstance(error, OSError) else getattr(error, "orig", error)
        if self.is_sqlite:
            return f"The store can't be used ({cause}). Check the disk and the files in `data_dir`."
        if getattr(cause, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            return _LOCKED
        # PostgreSQL's messages can quote values, and a mistyped address can put its password in them.
        name = type(cause).__name__ if getattr(cause, "sqlstate", None) else "no connection"
        return f"PostgreSQL can't be used ({name}). Check that it runs, and the address and login in `store`."

    def _upgrade(self) -> None:
        with self.read() as db:
            current = _revision(db)
        if not current:
            with self.write(alone=True) as db:
                current = _revision(db) or schema.create(db)
        if current == schema.REVISION:
            return
        from gateway.store.migrations import upgrade  # Alembic is large, and seldom needed.

        if current < schema.REVISION:
            log.warning("Upgrading the store. If this is interrupted, the next start does it again.")
        with self.write(alone=True) as db:
            upgrade(db, reviewers=self.config.reviewers)
        with suppress(StoreUnavailable):  # It takes spare disk, and only gives back free space.
            self.rewrite(inf)
            self.scrub()


def _take(lock: int) -> None:
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.005)
    raise StoreUnavailable(_LOCKED)


def _revision(db: Connection) -> str | None:
    exists = db.dialect.has_table(db, schema.version.name)
    return db.scalar(select(schema.version)) if exists else None


def upsert(db: Connection, table: Table) -> sqlite.Insert:
    """An INSERT that takes ON CONFLICT, which both databases spell alike."""
    if db.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def require_alone(db: Connection) -> None:
    if not db.info.get("alone"):
        raise RuntimeError("this needs Store.write(alone=True)")


def take_turns(db: Connection, keys: Iterable[int]) -> None:
    """Wait for the writers that took one of these keys, and keep the next ones waiting until the commit."""
    if db.dialect.name != "sqlite" and not db.info["alone"]:
        locks = "SELECT pg_advisory_xact_lock(key) FROM unnest(%(keys)s::bigint[]) AS key"
        db.exec_driver_sql(locks, {"keys": sorted(set(keys))})


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """A statement takes only so many parameters."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _sqlite_engine(path: Path) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ConfigError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later. Use a newer Python, or a PostgreSQL `store`."
        )
    # SQLite gives its log the mode of this file. Closing a descriptor would drop the locks of the
    # process's other connections, so an existing file is left unopened.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # `write` begins its own transactions. Each size of batch has its statements, which are large.
        connect_args={"timeout": 5, "isolation_level": None, "cached_statements": 64},
        hide_parameters=True,
        poolclass=NullPool,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: Any) -> None:
        record.info["sqlite"] = connection
        _use_wal(connection)
        connection.execute("PRAGMA synchronous=FULL")  # A captured trace outlives a power cut.
        connection.execute("PRAGMA secure_delete=ON")  # Erased text is overwritten, not just unlinked.
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA cache_size=-400")  # In kB. Another connection's write empties it anyway.
        connection.execute("PRAGMA journal_size_limit=67108864")  # The log shrinks again after a burst.

    return engine


# The first switch ignores the busy timeout, and processes that start together race to make it.
@retry(
    retry=retry_if_exception(lambda error: getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY),
    wait=wait_fixed(0.02),
    stop=stop_after_delay(2),
    reraise=True,
)
def _use_wal(connection: sqlite3.Connection) -> None:
    """With a write-ahead log, readers and the writer never wait for each other."""
    connection.execute("PRAGMA journal_mode=WAL")


def _postgresql_engine(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        # A server that vanishes without closing its sockets must not hold a worker for ever.
        patience = {"connect_timeout": "5", "tcp_user_timeout": "30000", "keepalives_idle": "15"}
        return create_engine(
            url.set(query={**patience, **url.query}),
            # Behind a pooler, the next transaction may run on a connection that lacks a prepared statement.
            connect_args={"prepare_threshold": None},
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except (exc.ArgumentError, ValueError):
        raise ConfigError("store: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
