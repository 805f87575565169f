"""The steps of an erasure. They are ordered so that after a failure a second run finds all that is left."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Table, Text, cast, func, select, update

from gateway.core.errors import UserError
from gateway.core.keyed import hashed_conversation_id
from gateway.core.reasons import Drop
from gateway.core.sample_id import ON_ITS_WAY_SECONDS, issued_at
from gateway.core.values import Json
from gateway.delivery import outbox
from gateway.delivery.backend import Backend
from gateway.loop import LoopError, TraceStore, paging
from gateway.loop.embedded import removal, tables
from gateway.loop.embedded.values import no_such_trace
from gateway.privacy.finding import TRACE_ID, Conversation, Search, Target, rows_of
from gateway.privacy.turns import BodyOf, Selection, strangers_openings
from gateway.store import audit, derived, history, schema, tombstones
from gateway.store.database import Store, batches
from gateway.store.journal import Journal
from gateway.store.links import stored_links
from gateway.store.receipts import ERASED, may_yet_arrive, note_erased
from gateway.store.tombstones import ANY_SOURCE

NOTHING_STORED = "Nothing is stored under this id. It must be spelt exactly as the app sent it."
#: A busy source is never found empty, since its new conversations are recorded again.
_MOST_SWEEPS = 4
_IN_FLIGHT_SECONDS = 2
_ARRIVAL_SECONDS = 3
_SCRUB_TRIES = 3


@dataclass
class Counts:
    traces: int = 0
    outbox: int = 0
    #: Turns of stitched history.
    history: int = 0
    #: Rows of built sets and benchmarks, candidates, and judges' reasons.
    derived: int = 0


def wipe(store: Store, *, rewrite: bool = True) -> None:
    """Clear the copies in SQLite's unused space and log. Raises UserError, lest the request count as done."""
    if rewrite:
        store.rewrite(math.inf)
    if not any(store.scrub() for _ in range(_SCRUB_TRIES)):
        raise UserError("Another process is reading the store, so its log keeps the text. Run this again.")


class Eraser:
    """One for each erasure. `gone` says what has gone so far, after a failure too."""

    def __init__(self, backend: Backend, target: Target, *, only_store: bool = False) -> None:
        self._store = backend.store
        self._remote = None if only_store else backend.remote
        self._keyed = backend.store.keyed
        self._target = target
        self.search = Search(self._store, self._remote, target)
        #: The conversations of which only some traces go.
        self._parts: dict[Conversation, Selection] = {}
        self._barred: set[Conversation] = set()
        self._deleted: set[str] = set()
        self._unreachable: LoopError | None = None
        self.gone = Counts()
        self.rebuilds: list[Json] = []

    def survey(self) -> Json:
        """Reports what would go, changing nothing. Raises LoopError (404) for an unknown trace."""
        (kind, value, *_), search = self._target, self.search
        if kind == "trace" and may_yet_arrive(value):
            deadline = time.monotonic() + _ARRIVAL_SECONDS  # Only once it is here is its conversation known.
            search.look_in_store()
            while not (search.sample_id or search.conversations) and time.monotonic() < deadline:
                time.sleep(0.1)
                search.look_in_store()
        self._find()
        known = search.conversations or search.sample_id or self._unreachable
        if kind == "trace" and not known and not may_yet_arrive(value):
            raise no_such_trace()
        made = derived.table.c
        going = Counts(
            len(self._hosted_ids()) + self._count(tables.traces),
            self._count(schema.outbox),
            self._count(schema.history, schema.history.c.started_at.distinct()),
            self._count(derived.table, (made.owner + "/" + cast(made.place, Text)).distinct()),
        )
        report = self.report(going)
        if self._unreachable:  # They were chosen with traces missing.
            self._parts.clear()
        return report

    def erase(self, who: str, *, rewrite: bool = True) -> None:
        """Without `rewrite`, SQLite's file is left for a later erasure to rebuild."""
        with audit.recording(self._store, who, "erase", **self._how_to_repeat()) as outcome:
            try:
                self.clear()
            except LoopError:
                wipe(self._store, rewrite=rewrite and self.gone != Counts())
                raise
            finally:
                outcome |= vars(self.gone) | self._how_to_repeat()
            self._keep_in_journal()
            wipe(self._store, rewrite=rewrite)

    def clear(self) -> None:
        """The deleting alone, with no entry in the audit log, and SQLite's file left as it is."""
        if self._target.before == math.inf:  # Or it would bar what has begun since the request.
            self._bar_target()
        for sweep in range(_MOST_SWEEPS):
            gone, barred = replace(self.gone), len(self._barred)
            if sweep == 1 and self.search.unacknowledged:
                time.sleep(_IN_FLIGHT_SECONDS)
            self._sweep()
            if gone != self.gone:  # What is being built from them fails, or the next sweep finds it.
                audit.overtake(self._store)
            elif sweep and barred == len(self._barred):
                break
        self._forget_receipts()

    def report(self, counts: Counts | None = None) -> Json:
        """What whoever asked should know, by default of what has gone."""
        counts, labels, unreachable = counts or self.gone, self.search.labels, self._unreachable
        others = sum((part.others for part in self._parts.values()), Counter[str]())
        staying, found = sum(part.staying for part in self._parts.values()), counts != Counts()
        with self._store.read() as db:
            excluded = tombstones.is_excluded(db, self._keyed, labels)
        repeats = f"{others.total():,} of {len(others):,} other {'person' if len(others) == 1 else 'people'}"
        is_one = self._target.kind == "conversation"
        why = "only open alike" if is_one else "don't hold these words"
        cases = {
            NOTHING_STORED: not found and not unreachable,
            f"Other people's traces that repeat these words go too, with their feedback: {repeats}.": others,
            f"Other turns that {why} stay: {staying:,}.": staying,
            f"The hosted loop could not be searched, and may hold more. {unreachable}": unreachable,
            "A model that learned from a deleted trace is rebuilt, which costs money.": self._hosted_ids(),
            "Their new conversations are recorded, unless you exclude them.": labels and not excluded,
        }
        return {
            **({"user": labels[0], "excluded": excluded} if labels else {}),
            "found": found,
            **vars(counts),
            "conversations": int(found) if is_one else len(self.search.conversations),
            "others": [{"user": user, "traces": count} for user, count in others.most_common()],
            "staying": staying,
            "rebuilds": self.rebuilds,
            "notes": [note for note, applies in cases.items() if applies],
        }

    def _how_to_repeat(self) -> Json:
        """By keyed hashes alone."""
        (kind, value, *_), conversations = self._target, self.search.conversations
        if kind == "source":
            return {"kind": kind, "source": value, "marks": [value]}
        if kind == "user":
            marks = self.search.labels
        elif kind == "conversation":
            marks = list(map(hashed_conversation_id, self._keyed.conversations(value)))
        else:  # Unless it is known to be an id, it may be anything that somebody typed.
            marks = [value] if conversations or issued_at(value) else []
        return {"kind": kind, "marks": marks, "barred": sorted(conversations)}

    def _sweep(self) -> None:
        self._find()
        for some in batches(self.search.conversations - self._barred, 5000):
            with self._store.write(alone=True) as db:
                tombstones.erase_conversations(db, self._keyed, some)
            self._barred.update(some)
        self._clear_store()
        if self._unreachable:
            raise self._unreachable
        if self._remote:
            self._clear_hosted_loop(self._remote)

    def _find(self) -> None:
        """An outage of the hosted loop doesn't keep the store's part from being found."""
        self.search.look_in_store()
        try:
            self.search.look_in_hosted_loop()
            self._choose(self.search.body)
            self._unreachable = None
        except LoopError as error:
            self._unreachable = error
            self._choose(self.search.stored_body)

    def _choose(self, body_of: BodyOf) -> None:
        """A conversation goes whole, unless only a turn of it was named, or other people took part."""
        kind, search = self._target.kind, self.search
        for conversation, traces in search.traces().items() if kind != "source" else ():
            named = [each for each in traces if search.is_named(each)]
            if kind == "conversation":
                kin = filter(None, map(body_of, search.kin(conversation)))
                if conversation not in self._parts and (spared := strangers_openings(traces, kin, body_of)):
                    self._parts[conversation] = Selection(by_user=False, spared=spared)
            elif kind == "trace" or any(each.user not in (None, *search.labels) for each in traces):
                self._parts.setdefault(conversation, Selection(by_user=kind == "user"))
            if conversation in self._parts:
                self._parts[conversation].weigh(traces, named, body_of)

    def _rows(self, table: Table) -> Iterator[ColumnElement[bool]]:
        """Conditions that together select what goes from one of the store's tables."""
        conversations = self.search.conversations
        if table is schema.history:  # It holds every turn, so it goes with any one of them.
            yield from rows_of(table, conversations)
            return
        in_part = {*self._parts, *((ANY_SOURCE, key) for _, key in self._parts)}
        yield from rows_of(table, conversations - in_part)
        going = {its_id: at for part in self._parts.values() for its_id, at in part.going.items()}
        if self.search.sample_id:
            going.setdefault(self.search.sample_id, 0)
        # Newest first, so that a second run still has the turn by which to find the rest.
        for some in batches(sorted(going, key=going.__getitem__, reverse=True)):
            yield TRACE_ID[table].in_(some)

    def _count(self, table: Table, *what: ColumnElement[Any]) -> int:
        counting = select(func.count(*what)).select_from(table)
        with self._store.read() as db:
            return sum(db.scalar(counting.where(which)) or 0 for which in self._rows(table))

    def _hosted_ids(self) -> list[str]:
        """Newest first, likewise."""
        going = [
            trace
            for conversation, traces in self.search.hosted.items()
            for trace in traces.values()
            if conversation not in self._parts or trace.id in self._parts[conversation].going
        ]
        return [str(each.hosted_id) for each in sorted(going, key=lambda each: -each.at)]

    def _bar_target(self) -> None:
        """Stop what is still in a worker's queue, whose conversation nothing here knows yet."""
        kind, value, *_ = self._target
        with self._store.write(alone=True) as db:
            for label in self.search.labels:
                tombstones.erase_user(db, self._keyed, label)
            if kind == "source":
                tombstones.erase_source(db, self._keyed, value)
            elif kind == "trace":
                note_erased(db, [value])

    def _clear_store(self) -> None:
        """In many short transactions, so that capture goes on beside a large erasure."""
        store, gone = self._store, self.gone
        for which in self._rows(schema.history):
            with store.write(alone=True) as db:
                gone.history += history.remove(db, which)
        # With a hosted loop too: the embedded one may hold traces from before the switch.
        together = (schema.outbox, schema.samples, derived.table, tables.traces)
        for waiting, receipts, made, traces in zip(*map(self._rows, together), strict=True):
            with store.write(alone=True) as db:
                gone.outbox += len(db.execute(select(schema.outbox.c.seq).where(waiting)).all())
                outbox.drop(db, waiting, Drop.PURGED)
                db.execute(update(schema.samples).where(receipts).values(state="dropped", reason=ERASED))
                gone.derived += derived.remove(db, made)
                gone.traces += (removed := removal.remove(db, traces))
            while removed == removal.BATCH:
                with store.write(alone=True) as db:
                    gone.traces += (removed := removal.remove(db, traces))

    def _clear_hosted_loop(self, loop: TraceStore) -> None:
        for trace_id in self._hosted_ids():
            if trace_id in self._deleted:
                continue
            try:
                answer = paging.with_retries(loop.delete, trace_id)
            except LoopError as error:
                if error.status != 404:
                    raise
            else:
                self.gone.traces += 1
                self.rebuilds += [each for each in answer.get("rebuilds") or () if each not in self.rebuilds]
            self._deleted.add(trace_id)

    def _keep_in_journal(self) -> None:
        """A backup may be older than a conversation whose next turn would bring its text back."""
        if self._barred:
            with self._store.read() as db:
                linked = stored_links(db, {key for _, key in self._barred}, withheld=False)
            keys = [self._keyed.digest("erased", *each) for each in self._barred]
            Journal(self._store).keep_opt_outs(keys, linked)

    def _forget_receipts(self) -> None:
        """Last, as they lead to the hosted loop's traces. A bare id stays a while, so feedback gets a 404."""
        links = dict.fromkeys(("conversation", "user_label", "trace_id"))
        bare = update(schema.samples).values(**links, expires_at=time.time() + ON_ITS_WAY_SECONDS)
        for which in self._rows(schema.samples):
            with self._store.write(alone=True) as db:
                db.execute(bare.where(which))
