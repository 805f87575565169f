"""Takes rows from the outbox to the loop, checking consent once more. It never gives up on an outage.

With the embedded loop, the outbox holds only what an earlier release or a hosted loop left there.
"""

import random
import threading
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from sqlalchemy import Connection

from gateway.core.errors import StoreUnavailable
from gateway.core.logs import log_fault
from gateway.core.problems import Problems
from gateway.core.reasons import Drop, Mend, Skip
from gateway.core.trace import Subject
from gateway.delivery import outbox
from gateway.delivery.consent import ConsentBook
from gateway.delivery.outbox import Item
from gateway.loop import LoopError, Receipt, Sink
from gateway.store import schema, tombstones
from gateway.store.database import Store

_CLAIM = 128
_POSTS_AT_ONCE = 8
#: For the rows that other processes add, and those that have waited out a failure.
_POLL_SECONDS, _EMBEDDED_POLL_SECONDS = 0.5, 5
#: A round costs several transactions however few rows it carries, so the next waits this long for each.
_GATHER_SECONDS, _MOST_GATHER_SECONDS = 0.3, 2.5
#: This many different rows failing in a row is the loop's fault, not theirs.
_FAILURES_TO_PAUSE = 4
_DECLINED: dict[Skip | None, Drop] = {
    Skip.SAMPLED_OUT: Drop.LOOP_SAMPLED_OUT,
    Skip.NO_CONSENT: Drop.PURGED,
    Skip.ERASED: Drop.PURGED,
}


def _delay(item: Item) -> float:
    """For a row that fails by itself. It waits in the store, where it holds up no thread and outlives us."""
    return min(2.0 ** min(item.attempts - 1, 10), outbox.LONGEST_DELAY_SECONDS) * random.uniform(0.8, 1)


def _holds_all(error: LoopError, item: Item) -> bool:
    """Whether every other row would get the same answer."""
    wrong_route = error.status in (404, 405) and item.kind == "trace"
    return wrong_route or error.status in (401, 402, 403, 407, 429) or error.retry_after is not None


@dataclass
class _Results:
    taken: dict[int, str] = field(default_factory=dict)
    dropped: dict[Drop, list[int]] = field(default_factory=lambda: defaultdict(list))
    refused: list[tuple[Item, str]] = field(default_factory=list)
    failed: list[Item] = field(default_factory=list)


class Sender:
    def __init__(self, store: Store, loop: Sink, consent: ConsentBook, problems: Problems) -> None:
        self._store = store
        self._loop = loop
        self._consent = consent
        self._problems = problems
        self._pool = ThreadPoolExecutor(_POSTS_AT_ONCE)
        self._in_flight: dict[Future[_Results], list[Item]] = {}
        self._withdrawn: set[int] = set()
        self._renewed_at = 0.0
        self._failing: set[int] = set()
        #: Why nothing more should be posted for now.
        self._outage: LoopError | StoreUnavailable | None = None
        #: Outages since the loop last answered.
        self._outages = 0
        self._gather_until = 0.0
        self._wake = threading.Event()
        self._draining = threading.Event()
        self._drained = threading.Event()

    def wake(self) -> None:
        self._wake.set()

    def drain(self, seconds: float) -> None:
        """Send what can be sent now. The rest waits in the outbox for the next start."""
        self._draining.set()
        self.wake()
        self._drained.wait(seconds)

    def run(self) -> None:
        idle = _POLL_SECONDS if self._store.config.loop else _EMBEDDED_POLL_SECONDS
        while not self._drained.is_set():
            draining = self._draining.is_set()
            self._wake.clear()
            try:
                self._settle()
                self._renew()
                if draining or time.monotonic() >= self._gather_until:
                    self._claim()
            except StoreUnavailable as error:
                self._problems.report("store", str(error))
                time.sleep(_POLL_SECONDS)
            if self._in_flight:
                wait(self._in_flight, timeout=0.1)
            elif self._outage:
                self._back_off()
            elif draining:
                self._drained.set()
            else:
                gathering = self._gather_until - time.monotonic()
                self._wake.wait(gathering if gathering > 0 else idle)

    def _back_off(self) -> None:
        own = min(0.5 * 2 ** min(self._outages, 5), 15) + random.uniform(0, 0.5)
        if self._draining.wait(getattr(self._outage, "retry_after", None) or own):
            self._drained.set()
        self._outage = None
        self._outages += 1

    def _claim(self) -> None:
        room = _CLAIM - sum(map(len, self._in_flight.values()))
        if self._outage or room < _CLAIM / 2:
            return
        with self._store.read() as db:
            if not outbox.any_due(db):
                return
        with self._store.write() as db:
            items = outbox.claim(db, room)
        if 1 < len(items) < room:
            self._gather_until = time.monotonic() + min(len(items) * _GATHER_SECONDS, _MOST_GATHER_SECONDS)
        # A conversation's turns go in order, but for those that have failed before.
        groups = defaultdict(list)
        for item in sorted(items, key=lambda item: item.attempts):
            groups[item.conversation].append(item)
        for group in groups.values():
            self._in_flight[self._pool.submit(self._send, group)] = group

    def _renew(self) -> None:
        if self._in_flight and time.monotonic() - self._renewed_at > 1:
            held = {item.seq for items in self._in_flight.values() for item in items}
            with self._store.write() as db:
                self._withdrawn = held - outbox.postpone(db, held, outbox.LEASE_SECONDS)
            self._renewed_at = time.monotonic()

    def _send(self, items: list[Item]) -> _Results:
        results = _Results()
        for item in items:
            if self._outage:
                break
            try:
                allowed = self._may_send(item, results)
            except (LoopError, StoreUnavailable) as error:
                self._hold(error)
                break
            try:
                if allowed:
                    self._post(item, results)
            except Exception as error:
                self._note_failure(error, item, results)
        return results

    def _may_send(self, item: Item, results: _Results) -> bool:
        if item.seq in self._withdrawn:
            return False
        if item.kind == "signal" and item.trace_id:
            return True  # Its trace was recorded with consent, and switching that off deletes nothing.
        if item.kind == "trace" and self._consent.may_deliver(
            item.source, item.started_at, confirmed=item.confirmed
        ):
            return True
        results.dropped[Drop.PURGED].append(item.seq)
        return False

    def _post(self, item: Item, results: _Results) -> None:
        receipt: Receipt | None = Receipt(item.trace_id)
        if item.kind == "signal":
            self._loop.signal(str(item.trace_id), item.body)
        elif item.replaces:
            receipt = self._loop.replace(item.replaces, item.body)
        else:
            began = time.monotonic()
            try:
                [receipt] = self._loop.post([item.body])
            except LoopError as error:
                if error.status < 500 or error.retry_after is not None or time.monotonic() - began > 2:
                    raise
                self._consent.doubt()
                time.sleep(random.uniform(0.1, 0.2))
                if not self._may_send(item, results):
                    return
                [receipt] = self._loop.post([item.body])  # Safe, because it carries its `request_id`.
        if receipt is None:  # Too old to be replaced.
            results.dropped[Drop.EXPIRED].append(item.seq)
        elif receipt.trace_id:
            results.taken[item.seq] = receipt.trace_id
        else:
            results.dropped[_DECLINED.get(receipt.declined, Drop.REFUSED)].append(item.seq)
        self._failing, self._outages = set(), 0
        self._problems.clear("delivery")

    def _note_failure(self, error: Exception, item: Item, results: _Results) -> None:
        if not isinstance(error, LoopError | StoreUnavailable):
            log_fault("delivering", error)
            results.failed.append(item)
        elif isinstance(error, StoreUnavailable) or _holds_all(error, item):
            results.failed.append(item)  # In case it is only about this row, the others go first.
            self._hold(error)
        elif error.status < 500 and error.status not in (408, 409, 423, 425):
            results.refused.append((item, f"HTTP {error.status} {error.code}"))
        else:
            results.failed.append(item)
            self._consent.doubt()
            self._problems.report("delivery", f"Delivery failed and will be tried again. {error}")
            self._failing.add(item.seq)
            if len(self._failing) >= _FAILURES_TO_PAUSE:
                self._hold(error)

    def _hold(self, error: LoopError | StoreUnavailable) -> None:
        self._consent.doubt()
        self._problems.report("delivery", f"Traces are held in the outbox. {error}")
        if not getattr(self._outage, "retry_after", None):
            self._outage = error
        self._failing = set()

    def _settle(self) -> None:
        done = {future: items for future, items in self._in_flight.items() if future.done()}
        if not done:
            return
        results = [future.result() for future in done]
        items = {item.seq: item for group in done.values() for item in group}
        taken = {seq: trace_id for each in results for seq, trace_id in each.taken.items()}
        with self._store.write(alone=True) as db:
            present = outbox.postpone(db, items, 0)  # Whatever was not tried is due again.
            outbox.acknowledge(db, taken)
            for each in results:
                for reason, seqs in each.dropped.items():
                    unmended = Mend.TOO_OLD if reason is Drop.EXPIRED else Mend.UNDELIVERED
                    outbox.drop(db, schema.outbox.c.seq.in_(seqs), reason, unmended)
                for item, refusal in each.refused:
                    outbox.set_aside(db, item, refusal)
                for item in each.failed:
                    outbox.postpone(db, [item.seq], _delay(item), failed=True)
            erased = self._erased(db, [items[seq] for seq in taken.keys() - present])
        for future in done:
            del self._in_flight[future]
        for item in erased:
            self._take_back(taken[item.seq])

    def _erased(self, db: Connection, items: list[Item]) -> list[Item]:
        """Of the rows that left the outbox while they were being posted, those that were erased."""
        traces = [item for item in items if item.kind == "trace"]
        subjects = [Subject(t.source, t.conversation, None, t.started_at, 0) for t in traces]
        reasons = tombstones.barred(db, self._store.keyed, subjects) if traces else []
        return [item for item, reason in zip(traces, reasons, strict=True) if reason == "erased"]

    def _take_back(self, trace_id: str) -> None:
        try:
            self._loop.delete(trace_id)
        except LoopError as error:
            if error.status != 404:
                said = f"A trace was erased while being posted. Run `erase` again. {error}"
                self._problems.report("erasure", said)
