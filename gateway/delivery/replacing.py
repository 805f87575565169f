"""Mending the earlier turns that a hosted loop already holds, by queueing traces to take their place."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from gateway import wire
from gateway.core.errors import StoreUnavailable
from gateway.core.logs import log_fault
from gateway.core.reasons import Mend
from gateway.core.sample_id import issued_at
from gateway.core.trace import Redacted, Subject
from gateway.core.values import Json
from gateway.delivery import outbox, rewriting
from gateway.loop import LoopError, TraceStore, paging
from gateway.loop.hosted import REPLACEABLE_SECONDS, as_posted, is_replaceable
from gateway.store import sql, tallies
from gateway.store.database import Store
from gateway.store.schema import samples

_MOST_WAITING = 1000
_DELIVERED = f"""
    SELECT id FROM samples WHERE conversation = ? AND source = ? AND state = 'delivered' AND reason IS NULL
    ORDER BY expires_at DESC LIMIT {rewriting.NEWEST}"""


class _Delivered(NamedTuple):
    """Earlier turns that a remote loop holds, newest first, and what to take out of them."""

    subject: Subject
    sample_ids: list[str]
    #: Those that the loop took before the conversation knew better. The others may be strict already.
    unmended: set[str]
    tightened: Callable[[Any], Any]
    notes: Json


class _NotYet(Exception):
    """Feedback on the trace, or an earlier replacement, is still on its way."""


class Replacer:
    def __init__(self, store: Store, remote: TraceStore) -> None:
        self._store = store
        self._remote = remote
        self._waiting: queue.Queue[_Delivered] = queue.Queue(_MOST_WAITING)
        self._unfinished: list[str] = []
        threading.Thread(target=self._run, daemon=True).start()

    def delivered(self, subject: Subject) -> list[str]:
        with self._store.read() as db:
            return [each for (each,) in sql.run(db, _DELIVERED, subject.conversation, subject.source)]

    def add(self, subject: Subject, before: list[str], tightened: Callable[[Any], Any], notes: Json) -> None:
        """`before` is what had been `delivered` when the store was mended."""
        unmended = {each for each in before if (issued_at(each) or inf) + 1 < subject.started_at}
        if sample_ids := self.delivered(subject):
            self._unfinished.append(subject.source)
            try:
                self._waiting.put_nowait(_Delivered(subject, sample_ids, unmended, tightened, notes))
            except queue.Full:
                self._count_unchecked([self._unfinished.pop()])

    def drain(self, seconds: float) -> None:
        """What is left then is counted, since the values to look for end with this process."""
        deadline = time.monotonic() + seconds
        while self._unfinished and time.monotonic() < deadline:
            time.sleep(0.02)
        if self._unfinished:
            self._count_unchecked(list(self._unfinished))

    def _run(self) -> None:
        while True:
            try:
                self._see_to(self._waiting.get())
            except StoreUnavailable:
                pass  # The other threads report it.
            except Exception as error:
                log_fault("mending earlier turns", error)

    def _see_to(self, job: _Delivered) -> None:
        retrying = Retrying(
            retry=retry_if_exception_type((LoopError, StoreUnavailable, _NotYet)),
            wait=paging.as_told(wait_exponential(0.1, max=15)),
            stop=stop_after_delay(REPLACEABLE_SECONDS),
            reraise=True,
        )
        try:
            for at, sample_id in enumerate(job.sample_ids, 1):
                answers = retrying(self._mend_remote, job, sample_id)
                # One that never needed mending speaks for the earlier turns in its history.
                if sample_id in job.unmended and answers >= len(job.sample_ids) - at:
                    break
        except Exception:
            self._count_unchecked([job.subject.source])
            raise
        finally:
            self._unfinished.remove(job.subject.source)

    def _mend_remote(self, job: _Delivered, sample_id: str) -> int:
        """Queue the trace's replacement. If it needs none, gives its number of earlier answers."""
        with self._store.read() as db:
            trace_id = _settled(db, sample_id)
        if not trace_id or not (held := paging.whole(self._remote, trace_id)):
            return -1
        old = as_posted(held)
        new = rewriting.swapped(old, job.subject.conversation, lambda _, its: job.tightened(its), job.notes)
        if new is old:
            return sum(each.get("role") == "assistant" for each in old.get("messages", ()))
        with self._store.write() as db:
            if _settled(db, sample_id) != trace_id:  # It was erased meanwhile.
                return -1
            if is_replaceable(held):
                outbox.add_replacement(db, sample_id, job.subject, trace_id, Redacted(wire.dumps(new)))
            else:
                db.execute(update(samples).where(samples.c.id == sample_id).values(reason=Mend.TOO_OLD.value))
                tallies.add(db, {Mend.TOO_OLD.of(job.subject.source): 1})
        return -1

    def _count_unchecked(self, sources: list[str]) -> None:
        with self._store.write() as db:
            tallies.add(db, Counter(map(Mend.UNCHECKED.of, sources)))


def _settled(db: Connection, sample_id: str) -> str | None:
    """The loop's id of a delivered sample."""
    if outbox.is_waiting(db, sample_id):
        raise _NotYet
    trace_id: str | None = db.scalar(select(samples.c.trace_id).filter_by(id=sample_id, state="delivered"))
    return trace_id
