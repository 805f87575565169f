"""Finding the conversations that a request is about, and their traces: in the store and in a hosted loop."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Column, ColumnElement, Connection, Table, and_, null, or_, select

from gateway.core.keyed import USER_LABEL, Keyed, hashed_conversation_id
from gateway.core.reasons import Skip
from gateway.core.sample_id import issued_at
from gateway.core.trace import Subject
from gateway.core.values import Json, iso
from gateway.delivery.feedback import conversation_of
from gateway.intake.following import FAMILY
from gateway.loop import TraceStore, paging
from gateway.loop.embedded import filters, reading, tables
from gateway.loop.embedded.values import storable
from gateway.store import bodies, derived, texts, tombstones
from gateway.store.database import Store, batches
from gateway.store.receipts import ERASED
from gateway.store.schema import history, outbox, samples
from gateway.store.tombstones import ANY_SOURCE

#: (source or ANY_SOURCE, conversation key)
Conversation = tuple[str, str]
Kind = Literal["trace", "conversation", "user", "source"]

_CLOCK_SKEW_SECONDS = 600
_MOST_KIN = 20
_BEGAN: dict[Table, Column[Any]] = {
    samples: samples.c.id,
    history: history.c.started_at,
    outbox: outbox.c.started_at,
    tables.traces: tables.traces.c.created_at,
    derived.table: derived.table.c.created_at,
}
#: The column by which each table names a trace.
TRACE_ID: dict[Table, Column[str]] = {
    samples: samples.c.id,
    outbox: outbox.c.sample_id,
    tables.traces: tables.traces.c.id,
    derived.table: derived.table.c.trace_id,
}


class Target(NamedTuple):
    kind: Kind
    #: The id or name, as the operator gave it.
    value: str
    #: For a request that is carried out late: only the conversations that had begun by then.
    before: float = math.inf
    #: Those that are known to have, whatever the clocks say.
    begun: Container[Conversation] = ()

    @classmethod
    def named_in(cls, given: Json) -> "Target":
        return next(cls(kind, given[kind]) for kind in get_args(Kind) if given.get(kind))


@dataclass
class Known:
    """One trace, wherever it is kept. A receipt may be all that is left of it."""

    #: Its sample id, if it has one.
    id: str
    at: float
    user: str | None = None
    hosted_id: str | None = None

    @property
    def ids(self) -> set[str]:
        return {self.id, self.hosted_id or self.id}


def user_labels(keyed: Keyed, user: str) -> list[str]:
    """Under every secret. A user may also be named by the label that their traces show."""
    return [*filter(USER_LABEL.fullmatch, [user.strip()]), *keyed.user_labels(user)]


def rows_of(table: Table, conversations: set[Conversation]) -> Iterator[ColumnElement[bool]]:
    """Conditions that together select the conversations' rows, each row once."""
    keys = defaultdict(list)
    for source, key in conversations:
        if source == ANY_SOURCE or (ANY_SOURCE, key) not in conversations:
            keys[source].append(key)
    for source, its in keys.items():
        # The concatenation keeps SQLite from starting at the source, which may have a million rows.
        there = [] if source == ANY_SOURCE else [table.c.source + "" == source]
        for some in batches(sorted(its)):
            yield and_(table.c.conversation.in_(some), *there)


class Search:
    """Each look adds to what the ones before it found."""

    def __init__(self, store: Store, remote: TraceStore | None, target: Target) -> None:
        self._store, self._keyed, self._remote, self._target = store, store.keyed, remote, target
        self.labels = user_labels(self._keyed, target.value) if target.kind == "user" else []
        self.conversations: set[Conversation] = set()
        #: For a trace, the receipt that was given for it.
        self.sample_id: str | None = None
        #: What the hosted loop holds of those conversations, by its own ids.
        self.hosted: dict[Conversation, dict[str, Known]] = defaultdict(dict)
        #: For each source, the oldest receipt whose trace the loop may hold without our having heard so.
        self.unacknowledged: dict[str, int] = {}
        #: The ids under which the hosted loop may have filed the conversations.
        self._filed_as: set[str] = set()

    def is_named(self, trace: Known) -> bool:
        """Whether it is the trace that was asked about, or a turn of that user or conversation."""
        if self._target.kind != "trace":
            return self._target.kind != "user" or trace.user in self.labels
        return trace.id == self.sample_id or self._target.value in trace.ids

    def look_in_store(self) -> None:
        kind, value, before, begun = self._target
        if kind == "conversation":
            self.conversations.update((ANY_SOURCE, key) for key in self._keyed.conversations(value))
            self._add_erased_kin()
            return
        with self._store.read() as db:
            for table, which in self._places(db).items():
                found = select(table.c.source, table.c.conversation, _BEGAN[table]).where(which)
                for source, key, began in db.execute(found.where(table.c.conversation.is_not(None))):
                    at = (issued_at(began) or 0) if table is samples else began
                    if at < before or (source, key) in begun:
                        self.conversations.add((source, key))

    def look_in_hosted_loop(self) -> None:
        """A filter that the loop ignored must never widen an erasure, so each listed trace is checked."""
        if not self._remote:
            return
        kind, value, before, begun = self._target
        for trace in self._named_there(self._remote):
            if _created_at(trace) < before or self._conversation_of(trace) in begun:
                self.conversations.add(self._conversation_of(trace))
                self._filed_as.update(filter(None, [trace.get("conversation_id")]))
            self._note(trace)
        self._read_receipts()
        if kind == "source":
            return
        if kind == "conversation":
            self._filed_as.add(value)
        named = set(map(self._keyed.conversation, self._filed_as)) if kind != "conversation" else set()
        hashed = {hashed_conversation_id(key) for _, key in self.conversations if key not in named}
        queries = [{"conversation_id": each} for each in sorted(self._filed_as | hashed)]
        for source, issued in self.unacknowledged.items():
            queries.append({"deployment_id": source, "from": iso(max(issued - _CLOCK_SKEW_SECONDS, 0))})
        if kind == "conversation" and before < math.inf:  # The audit log has only the hash of its id.
            queries = [{}]
        for query in queries:
            for trace in _listed(self._remote, "conversation_id", query):
                self._note(trace)

    def traces(self) -> dict[Conversation, list[Known]]:
        """Those of each conversation, oldest first."""
        found: dict[Conversation, dict[str, Known]] = defaultdict(dict)
        found |= {at: {each.id: each for each in its.values()} for at, its in self.hosted.items()}
        traces, labels, made = tables.traces.c, tables.labels.c, derived.table.c
        is_user = labels.label.like("user-" + "_" * 32)
        its_user = select(labels.label).where(labels.trace == traces.seq, is_user).limit(1).scalar_subquery()
        columns = {
            samples: (null(), samples.c.user_label),
            tables.traces: (traces.created_at, its_user),
            derived.table: (made.created_at, made.user_label),
        }
        with self._store.read() as db:
            for table, more in columns.items():
                query = select(table.c.source, table.c.conversation, TRACE_ID[table], *more)
                for which in rows_of(table, self.conversations):
                    for source, key, its_id, at, user in db.execute(query.where(which)):
                        new = Known(its_id, issued_at(its_id) or at or 0)
                        hosted = self.hosted[source, key].get(its_id)
                        known = hosted or found[source, key].setdefault(its_id, new)
                        known.user = known.user or (user if USER_LABEL.fullmatch(user or "") else None)
        return {at: sorted(its.values(), key=lambda each: each.at) for at, its in found.items() if its}

    def kin(self, conversation: Conversation) -> list[Known]:
        """Some traces of the other conversations that opened as this one did."""
        found, ours = [], [key for _, key in self.conversations]
        with self._store.read() as db:
            for table, hosted_id in ((tables.traces, null()), (samples, samples.c.trace_id)):
                alike = _alike(table, conversation[1]) & table.c.conversation.not_in(ours)
                others = db.execute(select(TRACE_ID[table], hosted_id).where(alike).limit(_MOST_KIN))
                found += [Known(its_id, 0, None, hosted) for its_id, hosted in others]
        return found

    def _add_erased_kin(self) -> None:
        """One that was erased earlier may still hold this one's opening."""
        with self._store.read() as db:
            for table, (_, key) in product((tables.traces, samples), list(self.conversations)):
                alike = select(table.c.source, table.c.conversation).where(_alike(table, key)).distinct()
                kin = [Subject(it.source, it.conversation, None, 0, 0) for it in db.execute(alike)]
                for each, why in zip(kin, tombstones.barred(db, self._keyed, kin), strict=True):
                    if why is Skip.ERASED:
                        self.conversations.add((ANY_SOURCE, each.conversation))

    def body(self, trace: Known) -> Json | None:
        """From wherever it is still kept. Raises LoopError."""
        if stored := self.stored_body(trace):
            return stored
        return paging.whole(self._remote, trace.hosted_id) if self._remote and trace.hosted_id else None

    def stored_body(self, trace: Known) -> Json | None:
        with self._store.read() as db:
            waiting = db.scalars(select(outbox.c.body).filter_by(sample_id=trace.id, kind="trace")).all()
            seqs = db.scalars(select(tables.traces.c.seq).filter_by(id=trace.id)).all()
            made = db.scalars(select(derived.table.c.body).where(derived.table.c.trace_id.in_(trace.ids)))
            kept = [*bodies.load(db, waiting), *reading.load(db, seqs).values(), *map(texts.fields_of, made)]
            return next(filter(_has_question, kept), None)

    def _places(self, db: Connection) -> dict[Table, ColumnElement[bool]]:
        kind, value, *_ = self._target
        if kind == "source":
            return {table: table.c.source == value for table in _BEGAN}
        if kind == "user":
            tagged = filters.carriers(or_(*map(filters.tagged, self.labels)))
            labelled = (samples, history, derived.table)
            places = {table: table.c.user_label.in_(self.labels) for table in labelled}
            return {**places, tables.traces: tables.traces.c.seq.in_(tagged)}
        given = storable(value)
        named = samples.c.id if issued_at(given) is not None else samples.c.trace_id
        self.sample_id = self.sample_id or db.scalar(select(samples.c.id).where(named == given))
        return {table: column.in_({given, self.sample_id or given}) for table, column in TRACE_ID.items()}

    def _named_there(self, loop: TraceStore) -> Iterable[Json]:
        kind, value, *_ = self._target
        if kind == "source":
            listed = _listed(loop, "deployment_id", {"deployment_id": value})
            yield from (trace for trace in listed if trace.get("deployment_id") == value)
        for label in self.labels:
            listed = _listed(loop, "labels", {"label": label})
            yield from (trace for trace in listed if label in paging.labels_of(trace))
        if kind == "trace":
            with self._store.read() as db:
                delivered = db.scalar(select(samples.c.trace_id).where(samples.c.id == self.sample_id))
            its_id = delivered or (value if issued_at(value) is None else None)
            if its_id and (whole := paging.whole(loop, its_id)):
                yield {"id": its_id} | whole

    def _read_receipts(self) -> None:
        with self._store.read() as db:
            for which in rows_of(samples, self.conversations):
                for sample in db.execute(select(samples).where(which)):
                    issued = issued_at(sample.id) or 0
                    if sample.trace_id:
                        known = Known(sample.id, issued, sample.user_label, sample.trace_id)
                        self.hosted[sample.source, sample.conversation][sample.trace_id] = known
                    elif sample.state == "queued" or sample.reason == ERASED:
                        oldest = self.unacknowledged.get(sample.source, issued)
                        self.unacknowledged[sample.source] = min(issued, oldest)

    def _note(self, trace: Json) -> None:
        source, key = conversation = self._conversation_of(trace)
        if not self.conversations.isdisjoint({(source, key), (ANY_SOURCE, key)}):
            hosted_id, request_id = paging.id_of(trace), str(trace.get("request_id"))
            issued = issued_at(request_id)
            user = next(filter(USER_LABEL.fullmatch, map(str, paging.labels_of(trace))), None)
            known = Known(request_id if issued else hosted_id, issued or _created_at(trace), user, hosted_id)
            self.hosted[conversation].setdefault(hosted_id, known)

    def _conversation_of(self, trace: Json) -> Conversation:
        return str(trace.get("deployment_id")), conversation_of(self._keyed, trace)


def _alike(table: Table, key: str) -> ColumnElement[bool]:
    return table.c.conversation.between(key[:FAMILY], key[:FAMILY] + "z") & (table.c.conversation != key)


def _listed(loop: TraceStore, needed: str, query: Json) -> Iterator[Json]:
    """A listing may leave out the field that is `needed` for the check."""
    for trace in paging.listed(loop, query):
        yield trace if needed in trace else trace | (paging.whole(loop, paging.id_of(trace)) or {})


def _has_question(body: Json) -> bool:
    """What was made from a trace may hold its answer alone."""
    return any(each.get("role") != "assistant" for each in body.get("messages") or ())


def _created_at(trace: Json) -> float:
    return paging.time_of(trace.get("created_at")) or 0
