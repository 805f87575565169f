"""Booking a process's skips, once, however often they are sent."""

import time
from collections import Counter
from pathlib import Path

from sqlalchemy import Connection

from gateway import wire
from gateway.core import spool
from gateway.core.ledger import Ledger
from gateway.core.reasons import Skip
from gateway.store import receipts, sql, tallies
from gateway.store.database import Store

#: How far back a stopped process's heartbeat is dated: too old to seem alive, too new to be deleted.
_STOPPED_SECONDS = 3600
_BEAT = """
    INSERT INTO heartbeats (pipeline, at, batch, state) VALUES (?, ?, ?, ?)
    ON CONFLICT (pipeline) DO UPDATE SET at = excluded.at, batch = excluded.batch, state = excluded.state
    WHERE heartbeats.batch < excluded.batch RETURNING 1"""


def book(db: Connection, ledger: Ledger) -> None:
    at = time.time() - (0 if ledger.state else _STOPPED_SECONDS)
    if not sql.run(db, _BEAT, ledger.pipeline_id, at, ledger.number, wire.dumps(ledger.state)):
        return
    # A worker may have committed an exchange just as its process stopped, or was killed.
    unsure = [its_id for its_id, _, why in ledger.receipts if why in (Skip.SHUTDOWN, Skip.LOST_IN_CRASH)]
    stored = receipts.captured(db, unsure)
    after_all = Counter((source, "skipped", why) for its, source, why in ledger.receipts if its in stored)
    tallies.add(db, ledger.counts - after_all, in_metrics=True)
    receipts.note_skipped(db, [each for each in ledger.receipts if each[0] not in stored])


def others_run(db: Connection, pipeline_id: str) -> bool:
    """Whether another process captures into this store. One that has stalled for a while still counts."""
    others = "SELECT 1 FROM heartbeats WHERE pipeline != ? AND at > ?"
    return bool(sql.run(db, others, pipeline_id, time.time() - _STOPPED_SECONDS / 2))


def book_spooled(store: Store, data_dir: Path) -> None:
    """The counts of processes that were killed, or that stopped while the store could not take them."""
    found = [(path, [Ledger.from_json(its)]) for path, its in spool.waiting(data_dir, spool.COUNTS).items()]
    found += [(path, Ledger.from_slate(path.stem, lines)) for path, lines in spool.abandoned(data_dir)]
    for path, ledgers in found:
        with store.write(alone=True) as db:
            for ledger in ledgers:
                book(db, ledger)
        path.unlink(missing_ok=True)
