"""When a turn shows that earlier ones held a secret or a personal value, it goes from those too."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, literal, select, union_all, update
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
from gateway.store import schema, tallies, texts
from gateway.store.database import Store
from gateway.store.schema import samples
from gateway.store.tidying import Tidier

#: Gives a redacted text without the values that its conversation now knows. It holds them, so it never rests.
Tighten = Callable[[str], str]

#: A conversation's newest rows hold its history. Looking no further bounds a turn's cost under a shared id.
_NEWEST = 100
_MOST_WAITING = 1000
_STRUCTURE = ("role", "type", "id", "tool_call_id", "model", "model_version", "api", "finish_reason")


class _Delivered(NamedTuple):
    """Earlier turns that a remote loop holds, newest first, and what to take out of them."""

    subject: Subject
    sample_ids: list[str]
    #: Those that the loop took before the conversation knew better. The others may be strict already.
    unmended: set[str]
    tighten: Tighten
    notes: Json


class _NotYet(Exception):
    """Feedback on the trace, or an earlier replacement, is still on its way."""


class Mender:
    def __init__(self, store: Store, remote: TraceStore | None) -> None:
        self._store = store
        self._remote = remote
        self._waiting: queue.Queue[_Delivered] = queue.Queue(_MOST_WAITING)
        self._unfinished: list[str] = []
        self._tidier = Tidier(store)
        threading.Thread(target=self._run, daemon=True).start()

    def with_a_past(self, conversations: Iterable[str]) -> set[str]:
        """Those that hold more than the turn just committed. Raises StoreUnavailable."""
        with self._store.read() as db:
            return {
                each
                for each in conversations
                if db.scalars(_PLACES, {"conversation": each}).all() not in _ONLY_ITSELF
            }

    def mend(self, subject: Subject, tighten: Tighten, notes: Json) -> None:
        """Call it once a captured turn is committed. Safe to repeat. Raises StoreUnavailable."""
        source, conversation = subject.source, subject.conversation

        def tightened(value: Any) -> Any:
            return _each_text(value, tighten)

        def change(stored: Redacted) -> Redacted:
            return Redacted(wire.dumps(tightened(texts.fields_of(stored)) | {"placeholders": notes}))

        with self._store.read() as db:
            stored = rewriting.read(db, source, conversation, _NEWEST)
        delivered = self._delivered(source, conversation)
        unmended = {each for each in delivered if (issued_at(each) or inf) + 1 < subject.started_at}
        if tightened(stored) != stored:
            self._count(source, Mend.IN_PLACE, rewriting.rewrite(self._store, source, conversation, change))
            self._tidier.text_has_gone()
        if sample_ids := self._delivered(source, conversation):
            self._unfinished.append(source)
            try:
                self._waiting.put_nowait(_Delivered(subject, sample_ids, unmended, tighten, notes))
            except queue.Full:
                self._count(self._unfinished.pop(), Mend.UNCHECKED)

    def drain(self, seconds: float) -> None:
        """What is left then is counted, since the values to look for end with this process."""
        deadline = time.monotonic() + seconds
        while self._unfinished and time.monotonic() < deadline:
            time.sleep(0.02)
        with suppress(StoreUnavailable):
            for source, count in Counter(self._unfinished).items():
                self._count(source, Mend.UNCHECKED, count)
            self._tidier.tidy(now=True)

    def _run(self) -> None:
        while True:
            try:
                with suppress(queue.Empty):
                    self._see_to(self._waiting.get(timeout=0.5))
                self._tidier.tidy()
            except StoreUnavailable:
                pass  # The other threads report it.
            except Exception as error:
                log_fault("mending earlier turns", error)

    def _delivered(self, source: str, conversation: str) -> list[str]:
        if not self._remote:
            return []
        its = select(samples.c.id).filter_by(
            source=source, conversation=conversation, state="delivered", reason=None
        )
        with self._store.read() as db:
            return list(db.scalars(its.order_by(samples.c.expires_at.desc()).limit(_NEWEST)))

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
            self._count(job.subject.source, Mend.UNCHECKED)
            raise
        finally:
            self._unfinished.remove(job.subject.source)

    def _mend_remote(self, job: _Delivered, sample_id: str) -> int:
        """Queue the trace's replacement. If it needs none, gives its number of earlier answers."""
        assert self._remote
        with self._store.read() as db:
            trace_id = _settled(db, sample_id)
        if not trace_id or not (held := paging.whole(self._remote, trace_id)):
            return -1
        old = as_posted(held)
        new = rewriting.swapped(
            old, job.subject.conversation, lambda _, its: _each_text(its, job.tighten), job.notes
        )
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

    def _count(self, source: str, outcome: Mend, count: int = 1) -> None:
        with self._store.write() as db:
            tallies.add(db, {outcome.of(source): count})


_PLACES = union_all(
    *(
        select(literal(table.name)).where(table.c.conversation == bindparam("conversation"))
        for table in (samples, schema.history, schema.traces)
    )
).limit(2)


_ONLY_ITSELF: tuple[list[str], ...] = ([], [samples.name], [schema.traces.name])


def _settled(db: Connection, sample_id: str) -> str | None:
    """The loop's id of a delivered sample."""
    if outbox.is_waiting(db, sample_id):
        raise _NotYet
    trace_id: str | None = db.scalar(select(samples.c.trace_id).filter_by(id=sample_id, state="delivered"))
    return trace_id


def _each_text(value: Any, tighten: Tighten) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _STRUCTURE else _each_text(item, tighten) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, tighten) for item in value]
    return tighten(value) if isinstance(value, str) else value
