"""Everything that is stored of one person, and nothing of anybody else."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select

from gateway.core.keyed import Keyed
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.loop import paging
from gateway.loop.embedded import reading, tables
from gateway.privacy.erasure import NOTHING_STORED
from gateway.privacy.finding import Conversation, Known, Search, Target, rows_of
from gateway.privacy.turns import other_speakers, own_messages
from gateway.store import audit, bodies, derived, texts, tombstones
from gateway.store.database import batches
from gateway.store.schema import history, outbox, samples

_SHARED = "Of a conversation shared with other people, only this person's own turns are given."
_HOSTED = "Datasets and models that the hosted loop made from these traces are not included."
_SECTIONS = ("traces", "undelivered", "history", "derived", "receipts")


class _Record(NamedTuple):
    section: str
    #: None for stitched history, which holds every turn.
    trace_id: str | None
    body: Json


def gather(backend: Backend, user: str, who: str) -> Json:
    """Raises LoopError if a hosted loop can't be read, since a part would pass for the whole."""
    store, keyed = backend.store, backend.store.keyed
    search = Search(store, backend.remote, Target("user", user))
    found: Json = {section: [] for section in _SECTIONS}
    notes = set()
    with audit.recording(store, who, "access", marks=search.labels) as counts:
        search.look_in_store()
        search.look_in_hosted_loop()
        known = search.traces()
        for conversation in sorted(search.conversations):
            traces = known.get(conversation, [])
            records = _records(backend, conversation, traces)
            others = {each.user for each in traces if each.user}.difference(search.labels)
            if others or any(other_speakers(each.body) for each in records):
                notes.add(_SHARED)
                theirs = {its_id for each in traces if search.is_named(each) for its_id in each.ids}
                records = [_own_turn(each) for each in records if each.trace_id in theirs]
            for record in records:
                if _without_others(record.body, keyed, search.labels, others):
                    found[record.section].append(record.body)
        found["traces"].sort(key=lambda trace: str(trace.get("created_at")))
        counts |= {section: len(found[section]) for section in _SECTIONS[:-1]}
    with store.read() as db:
        excluded = tombstones.is_excluded(db, keyed, search.labels)
    said = [*notes] if any(found.values()) else [NOTHING_STORED]
    said += [_HOSTED] * bool(backend.remote)
    return {"user": search.labels[0], "excluded": excluded, **found, "notes": said}


def _records(backend: Backend, conversation: Conversation, traces: list[Known]) -> list[_Record]:
    with backend.store.read() as db:
        records = list(_stored(db, conversation))
    for trace in traces:
        if backend.remote and trace.hosted_id and (whole := paging.whole(backend.remote, trace.hosted_id)):
            records.append(_Record("traces", trace.id, whole))
    return records


def _stored(db: Connection, conversation: Conversation) -> Iterator[_Record]:
    def rows(table: Table, *order: Any) -> Sequence[Any]:
        return db.execute(select(table).where(*rows_of(table, {conversation})).order_by(*order)).all()

    def with_bodies(holders: Sequence[Any]) -> Iterator[tuple[Any, Json]]:
        return zip(holders, bodies.load(db, [row.body for row in holders]), strict=True)

    # With a hosted loop too: the embedded one may hold traces from before the switch.
    for seqs in batches(row.seq for row in rows(tables.traces)):
        for trace in reading.load(db, seqs).values():
            if trace["feedback"] not in trace["signals"]:  # It came with another turn, maybe a stranger's.
                trace["feedback"] = None
            yield _Record("traces", trace["id"], trace)
    for row, body in with_bodies(rows(outbox, outbox.c.seq)):
        yield _Record("undelivered", row.sample_id, {"kind": row.kind, "sample_id": row.sample_id, **body})
    ready = [row for row in rows(history, history.c.started_at) if row.state == "ready"]
    for row, body in with_bodies(ready):
        yield _Record("history", None, {"source": row.source, **body})
    for row in rows(derived.table, derived.table.c.seq):
        named = {"kind": row.kind, "in": row.owner, "trace_id": row.trace_id}
        yield _Record("derived", row.trace_id, texts.fields_of(row.body) | named)
    for row in rows(samples, samples.c.id):
        receipt = {"id": row.id, "source": row.source, "state": row.state, "reason": row.reason}
        yield _Record("receipts", row.id, receipt)


def _own_turn(record: _Record) -> _Record:
    if record.body.get("messages"):
        record.body["messages"] = own_messages(record.body)
        (record.body.get("metadata") or {}).pop("other_speakers", None)
    return record


def _without_others(body: Json, keyed: Keyed, labels: list[str], others: set[str]) -> bool:
    """Take out every name but the person's own, since who was a reviewer once can't be told.

    False if `body` is feedback that another user of the conversation gave.
    """
    if body.get("feedback") and not _without_others(body["feedback"], keyed, labels, others):
        body["feedback"] = None
    if body.get("signals"):
        body["signals"] = [each for each in body["signals"] if _without_others(each, keyed, labels, others)]
    signed = set(keyed.user_labels(str(body["author"]))) if body.get("author") else set()
    if signed.isdisjoint(labels):
        body.pop("author", None)
    return signed.isdisjoint(others)
