"""The first worker's chores in the store: book the skips, purge, expire, and measure the outbox."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import select, union

from gateway.core.errors import StoreUnavailable
from gateway.core.ledger import Ledger
from gateway.core.logs import log_fault
from gateway.core.reasons import Drop
from gateway.core.values import DAY
from gateway.delivery import outbox
from gateway.delivery.consent import on_wall_clock
from gateway.store import history, ledgers, links, schema, sql, tallies
from gateway.worker.frames import Booked, Ended
from gateway.worker.resources import Resources

_TALLY_DAYS = 400


class Housekeeping:
    def __init__(self, shared: Resources, ledgers: queue.SimpleQueue[Ledger]) -> None:
        self.depth: outbox.Depth | None = None
        self._shared = shared
        self._ledgers = ledgers
        self._ledger: Ledger | None = None
        self._knows_stored_sources = False
        #: Each with the seconds between its runs. A round begins with each ledger, or after a second.
        self._chores: dict[Callable[[], None], float] = {
            self._book: 0,
            self._purge: 0,
            self._claim: 0,
            self._measure: 1 if shared.config.loop else 10,
            self._expire: 10,
            self._book_spooled: 10,
            self._expire_links: 3600,
        }

    def run(self, stop: threading.Event) -> None:
        due_at = dict.fromkeys(self._chores, 0.0)
        while not stop.is_set():
            for chore, every in self._chores.items():
                if (began := time.monotonic()) >= due_at[chore]:
                    try:
                        chore()
                    except StoreUnavailable as error:
                        self._shared.problems.report("store", str(error))
                    except Exception as error:
                        log_fault("looking after the store", error)
                    # A chore that has grown slow runs less often.
                    due_at[chore] = began + max(every, min((time.monotonic() - began) * 20, every * 10))
            with suppress(queue.Empty):
                self._ledger = self._ledgers.get(timeout=1)

    def sign_off(self) -> None:
        with suppress(StoreUnavailable):
            with self._shared.store.write() as db:
                sql.run(db, "DELETE FROM heartbeats WHERE pipeline = ?", self._shared.start.pipeline_id)
            self._shared.store.scrub()

    def _book(self) -> None:
        if ledger := self._ledger:
            with self._shared.store.write() as db:
                ledgers.book(db, ledger)
            self._ledger = None
            self._shared.problems.clear("store")
            self._shared.send(Booked(ledger.number))

    def _book_spooled(self) -> None:
        ledgers.book_spooled(self._shared.store, self._shared.config.data_dir)

    def _expire_links(self) -> None:
        more = True
        while more:
            with self._shared.store.write() as db:
                more = links.expire(db, self._shared.keyed)

    def _claim(self) -> None:
        with self._shared.store.read() as db:
            if not (self._shared.start.serving and tallies.any_unclaimed(db)):
                return
        with self._shared.store.write() as db:
            claimed = tallies.claim(db)
        self._shared.send(Ended(claimed))

    def _measure(self) -> None:
        with self._shared.store.read() as db:
            before, self.depth = self.depth, outbox.depth(db)
        if self.depth != before:
            self._shared.news.set()

    def _purge(self) -> None:
        """Consent can go off at the hosted loop without any command of ours being run."""
        lapses = self._shared.consent.lapses
        for source in list(lapses):
            with self._shared.store.write(alone=True) as db:
                outbox.purge_source(db, source, before=on_wall_clock(lapses[source]))
            del lapses[source]

    def _expire(self) -> None:
        shared, now = self._shared, time.time()
        shared.redactors.memories.expire()
        shared.queued.expire()
        waiting, kept = schema.outbox.c, schema.history.c
        with shared.store.write(alone=True) as db:
            # Their consent may have gone off while no gateway ran, and they may never call again.
            if not self._knows_stored_sources:
                shared.consent.watch(db.scalars(union(select(waiting.source), select(kept.source))))
                self._knows_stored_sources = True
            outbox.drop(db, waiting.started_at < now - shared.config.limits.outbox_days * DAY, Drop.EXPIRED)
            for source, (consent, *_) in shared.consent.answers.items():
                if consent.enabled:  # Its retention may have been shortened.
                    oldest = now - consent.retention_days * DAY
                    history.remove(db, (kept.started_at < oldest) & (kept.source == source))
                    if consent.retention_days < shared.config.limits.outbox_days:
                        too_old = (waiting.started_at < oldest) & (waiting.source == source)
                        outbox.drop(db, too_old, Drop.EXPIRED)
            history.trim(db, shared.config.limits.history_bytes)
            sql.run(db, "DELETE FROM samples WHERE expires_at < ?", now)
            sql.run(db, "DELETE FROM tombstones WHERE expires_at < ?", now)
            sql.run(db, "DELETE FROM tallies WHERE hour < ?", now - _TALLY_DAYS * DAY)
            sql.run(db, "DELETE FROM heartbeats WHERE at < ?", now - DAY)
        deadline = time.monotonic() + 2  # The other chores must not starve behind a large backlog.
        while shared.loop.expire() and time.monotonic() < deadline:
            pass
