"""Rewriting what is stored of a conversation, in the outbox, stitched history and the embedded loop.

Ids, verdicts and times stay. The search index follows, and a text that nothing holds any more is deleted.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, Table, select, union, update

from gateway import wire
from gateway.core.keyed import hashed_conversation_id
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.delivery import feedback
from gateway.loop.embedded import judging, search, tables
from gateway.loop.embedded.values import TAG, digest
from gateway.store import bodies, derived, schema, texts
from gateway.store.bodies import HOLDERS
from gateway.store.database import Store, batches
from gateway.wire.jsonio import obj
from redaction import PLACEHOLDER

Kind = Literal["messages", "tools", "remarks"]
#: Gives a message, a list of tools or a remark (the free text of a trace, a signal or a label) its new form.
Swap = Callable[[Kind, Any], Any]

#: A conversation's newest rows hold its history. Looking no further bounds a turn's cost under a shared id.
NEWEST = 100

_KINDS: tuple[Kind, ...] = ("messages", "tools", "remarks")
_FIELDS = {"messages": ("messages", "answer"), "tools": ("tools",)}
_NAMES = ("model", "model_version", "conversation_id")
_OUR_METADATA = ("placeholders", "redaction_report", "redaction_policy", "w3c_trace_id")


def conversations(store: Store) -> Iterator[tuple[str, str]]:
    """The (source, key) of every stored conversation. No read stays open."""
    every = union(*(select(each.c.source, each.c.conversation) for each in (*HOLDERS, derived.table)))
    with store.read() as db:
        found = db.execute(every.execution_options(yield_per=1000))
        pairs = [f"{source}/{key}" for source, key in found]  # Half the memory of the rows.
    return ((source, key) for source, _, key in (pair.rpartition("/") for pair in pairs))


def holding(store: Store, may_hold: Callable[[bytes], bool]) -> set[tuple[str, str]]:
    """The (source, key) of each conversation with some JSON that `may_hold`, which sees each text once."""
    traces, parts, labels, found = schema.traces.c, schema.parts.c, tables.labels.c, set()
    with store.read() as db:

        def streamed(query: Select[*tuple[Any, ...]]) -> Iterable[Any]:
            return db.execute(query.execution_options(yield_per=256))

        ids = [row.id for row in streamed(select(schema.texts)) if may_hold(texts.expanded(row.body))]
        holders = (select(parts.strand).where(parts.text.in_(some)).distinct() for some in batches(ids))
        strands = {strand for query in holders for strand in db.scalars(query)}
        for holder in HOLDERS:
            for row in streamed(_rows(holder)):
                runs = texts.Refs.of(row.refs).runs() if strands else ()
                if any(strand in strands for strand, _, _ in runs) or may_hold(texts.expanded(row.rest)):
                    found.add((row.source, row.conversation))
        owner, kept = select(traces.source, traces.conversation), schema.history.c
        for query in (
            owner.add_columns(tables.signals.c.body).join(tables.signals),
            owner.add_columns(labels.key, labels.label, labels.parent).join(tables.labels),
            select(kept.source, kept.conversation, kept.conversation_id),
            select(*derived.table.c["source", "conversation", "body"]),
        ):
            for source, key, *said in streamed(query):
                if may_hold(said[0] if isinstance(said[0], bytes) else wire.dumps(said)):
                    found.add((source, key))
    return found


def read(db: Connection, source: str, conversation: str, newest: int | None = None) -> Json:
    """The distinct `messages` (in order), `tools` and `remarks` of all rows, or of each table's `newest`."""
    found: dict[Kind, dict[bytes, Any]] = {kind: {} for kind in _KINDS}

    def note(kind: Kind, value: Any) -> Any:
        return found[kind].setdefault(wire.dumps(value), value)

    for holder in HOLDERS:
        its_rows = _rows(holder).where(_of(holder, source, conversation))
        rows = db.execute(its_rows.order_by(holder.c.body.desc()).limit(newest)).all()
        refs = [texts.Refs.of(row.refs) for row in rows]
        texts_of = texts.read(db, refs, bytes, "messages", "answer", "tools")
        for row, its in zip(rows[::-1], refs[::-1], strict=True):
            for kind in _KINDS[:2]:
                for text in texts_of(its, *_FIELDS[kind]):
                    if text not in found[kind]:
                        found[kind][text] = wire.loads(text, texts.DEPTH)
            swapped(texts.fields_of(texts.expanded(row.rest)), conversation, note, {})
    _judgements(db, source, conversation, note, newest)
    made = select(derived.table.c.body).where(_of(derived.table, source, conversation))
    for body in db.scalars(made.order_by(derived.table.c.seq.desc()).limit(newest)):
        swapped(texts.fields_of(body), conversation, note, {})
    return {kind: list(values.values()) for kind, values in found.items()}


def rewrite(store: Store, source: str, conversation: str, change: Callable[[Redacted], Redacted]) -> int:
    """Gives the number of traces that changed. `Store.rewrite` and `scrub` then clear the disk.

    `change` runs outside any transaction. It gets what `read` gives, as JSON, and gives back the same shape,
    optionally with notes on new `placeholders`.
    """
    with store.read() as db:
        old = read(db, source, conversation)
    new = texts.fields_of(change(Redacted(wire.dumps(old))))
    changes = {
        (kind, wire.dumps(before)): after
        for kind in _KINDS
        for before, after in zip(old[kind], new[kind], strict=True)
        if before != after
    }
    if not changes:
        return 0
    notes = new.get("placeholders") or {}

    def swap(kind: Kind, value: Any) -> Any:
        return changes.get((kind, wire.dumps(value)), value)

    changed: set[Any] = set()
    for holder in HOLDERS:
        query = select(holder).where(_of(holder, source, conversation), holder.c.body.is_not(None))
        with store.read() as db:
            portions = list(bodies.in_portions(db, db.execute(query.order_by(holder.c.body)).all()))
        for portion in portions:
            with store.write(alone=True) as db:
                some = query.where(holder.c.body.in_([row.body for row in portion])).order_by(holder.c.body)
                changed |= _rewrite_rows(db, holder, db.execute(some).all(), swap, notes)
    with store.write(alone=True) as db:
        its = _of(derived.table, source, conversation)
        made = derived.rewrite(db, its, lambda body: swapped(body, conversation, swap, notes))
        return len(changed | _judgements(db, source, conversation, swap)) or len(made)


def swapped(body: Json, conversation: str, swap: Swap, notes: Json) -> Json:
    """A trace, a history or a signal with each text swapped, and its report and notes brought up to date."""
    new, answer = dict(body), {}
    if body.get("messages"):
        new["messages"] = [swap("messages", each) for each in body["messages"]]
    if body.get("tools"):
        new["tools"] = swap("tools", body["tools"])
    if "completion" in body:
        answer = texts.fields_of_answer(swap("messages", texts.answer_of(body)))
    if body.get("feedback"):
        new["feedback"] = swapped(body["feedback"], conversation, swap, notes)
    if body.get("signals"):
        new["signals"] = [swapped(each, conversation, swap, notes) for each in body["signals"]]
    metadata = body.get("metadata") or {}
    ours = {name: metadata[name] for name in _OUR_METADATA if name in metadata}
    remarks = {
        name: body[name] for name in (*feedback.TEXTS, "labels") if name in body and name not in answer
    }
    remarks["metadata"] = {name: value for name, value in metadata.items() if name not in ours}
    remark = feedback.texts(remarks) | {name: body[name] for name in _NAMES if body.get(name)}
    if remark and (changed := swap("remarks", remark)) != remark:
        new |= feedback.with_texts(remarks, changed)
        new["metadata"] = new["metadata"] | ours
        if new.get("conversation_id") != body.get("conversation_id"):  # It must still lead to its key.
            new["conversation_id"] = hashed_conversation_id(conversation)
    new |= answer
    return body if new == body else _annotated(body, new, notes)


def _annotated(old: Json, new: Json, notes: Json) -> Json:
    def placeholders(body: Json) -> Counter[tuple[str, str]]:
        said = {name: value for name, value in body.items() if name not in ("feedback", "signals")}
        return Counter(PLACEHOLDER.findall(wire.dumps(said).decode()))

    added, metadata = placeholders(new) - placeholders(old), dict(new.get("metadata") or {})
    if noted := {name: notes[name] for name in map(":".join, added) if name in notes}:
        metadata["placeholders"] = obj(metadata.get("placeholders")) | noted
    if "redaction_report" in metadata:
        report = Counter(metadata["redaction_report"]) + Counter(kind for kind, _ in added.elements())
        metadata["redaction_report"] = dict(sorted(report.items()))
    return {name: value for name, value in (new | {"metadata": metadata}).items() if name in old or value}


def _of(table: Table, source: str, conversation: str) -> ColumnElement[bool]:
    # The concatenation keeps SQLite from starting at the source, which may have a million rows.
    return (table.c.conversation == conversation) & (table.c.source + "" == source)


def _rows(holder: Table) -> Select[*tuple[Any, ...]]:
    columns = (*holder.c["source", "conversation"], *schema.bodies.c["rest", "refs"])
    return select(*columns).where(schema.bodies.c.id == holder.c.body)


def _rewrite_rows(db: Connection, holder: Table, rows: Sequence[Any], swap: Swap, notes: Json) -> set[Any]:
    """Gives a name for each trace that changed."""
    changed = [
        (row, new)
        for row, body in zip(rows, bodies.load(db, [row.body for row in rows]), strict=True)
        if (new := swapped(body, row.conversation, swap, notes)) is not body
    ]
    if not changed:
        return set()
    owned = {row.body: (row.source, row.conversation, Redacted(wire.dumps(new))) for row, new in changed}
    bodies.replace(db, holder, owned)
    if holder is schema.outbox:
        claimed = [row.seq for row, _ in changed if row.stale is not None]
        db.execute(update(holder).where(holder.c.seq.in_(claimed)).values(stale=True))
        return {row.sample_id for row, _ in changed}
    if holder is schema.traces:
        for row, new in changed:
            db.execute(update(holder).where(holder.c.seq == row.seq).values(model=digest(new["model"])))
        search.forget(db, seqs := {row.seq for row, _ in changed})
        return seqs
    return set()


def _judgements(
    db: Connection, source: str, conversation: str, swap: Swap, newest: int | None = None
) -> set[int]:
    """Swap the texts of the embedded loop's signals and labels, and the ids that history passes on.

    Gives the numbers of the traces whose judgements changed.
    """
    signals, traces, kept, changed = tables.signals, tables.traces, schema.history, set()
    all_its = select(traces.c.seq).where(_of(traces, source, conversation))
    its = all_its.order_by(traces.c.seq.desc()).limit(newest)
    for row in db.execute(select(signals).where(signals.c.trace.in_(its))).all():
        signal = texts.fields_of(row.body)
        if (new := swapped(signal, conversation, swap, {})) is not signal:
            db.execute(update(signals).where(signals.c.seq == row.seq).values(judging.signal_row(new)))
            search.forget(db, [row.trace])
            changed.add(row.trace)
    labels = select(tables.labels).where(tables.labels.c.trace.in_(its))
    for seq, key, label, parent, _ in db.execute(labels).all():
        old = {"labels": [label], "parent": parent} if key == TAG else {"attributes": {key: label}}
        if (new := swapped(old, conversation, swap, {})) is not old:
            judging.remove_label(db, seq, label, key)
            judging.add_labels(db, seq, new)
            changed.add(seq)
    given_ids = select(kept.c.conversation_id).where(_of(kept, source, conversation)).distinct()
    for given in db.scalars(given_ids).all():
        if (new := swapped({"conversation_id": given}, conversation, swap, {}))["conversation_id"] != given:
            db.execute(update(kept).where(_of(kept, source, conversation)).values(new))
    return changed
