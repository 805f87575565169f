"""Traces as the API gives them: one, a page, or all that match."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from gateway.core.values import Json, iso
from gateway.loop import ranks
from gateway.loop.embedded import consent, decisions, search
from gateway.loop.embedded.filters import Condition, Filters, carriers, cursor
from gateway.loop.embedded.tables import labels, traces
from gateway.loop.embedded.values import TAG, no_such_trace, storable
from gateway.store import bodies
from gateway.store.database import Store, batches

#: Up to this many traces are quicker to fetch and sort than to find by walking an index.
_FEW = 5000
_NEWEST_FIRST = (traces.c.created_at.desc(), traces.c.seq.desc())


def unexpired(db: Connection) -> list[Condition]:
    expired = consent.expired(db)
    return [] if expired is None else [~expired]


def number_of(db: Connection, trace_id: str, *, lock: bool = False) -> int:
    query = select(traces.c.seq).where(traces.c.id == storable(trace_id), *unexpired(db))
    seq: int | None = db.scalar(query.with_for_update() if lock else query)
    if seq is None:
        raise no_such_trace()
    return seq


def page(db: Connection, filters: Filters) -> Json:
    """With the traces' numbers in their place."""
    expired = consent.expired(db)
    live = [] if expired is None else [~expired]
    total, notes = _count(db, filters), {}
    if expired is not None:  # Taken off afterwards, so that the large count needs only an index.
        total -= db.scalar(_counting(expired, *filters.from_traces())) or 0
    few = total <= (min(4 * _FEW, search.extent(db) // 5) if filters.text else _FEW)
    conditions = [*(filters.from_labels() if few else filters.from_traces()), *live]
    if filters.text:
        found = search.find(db, filters, conditions, filters.offset + filters.limit + 1, few=few)
        seqs, total = found.seqs[filters.offset :], found.total
        notes = {"unsearched": 0} | ({} if found.exact else {"total_is_estimate": True})
    elif filters.offset < total:
        if filters.before:
            conditions.append(tuple_(traces.c.created_at, traces.c.seq) < filters.before)
        newest = select(traces.c.seq).where(*conditions).order_by(*_NEWEST_FIRST)
        seqs = list(db.scalars(newest.limit(filters.limit + 1).offset(filters.offset)))
    else:
        seqs = []
    following = None
    if len(seqs) > filters.limit:
        last = select(traces.c.created_at, traces.c.seq).where(traces.c.seq == seqs[filters.limit - 1])
        following = cursor(*db.execute(last).one())
    paging = {"total": total, "limit": filters.limit, "offset": filters.offset, "next": following}
    return {"traces": seqs[: filters.limit], **paging, **notes}


def _count(db: Connection, filters: Filters) -> int:
    if len(filters.on_labels) == 1 and not filters.on_traces:
        query = carriers(filters.on_labels[0]).with_only_columns(func.count(labels.c.trace.distinct()))
        return db.scalar(query) or 0
    return db.scalar(_counting(*filters.from_labels())) or 0


def _counting(*conditions: Condition) -> Select[Any]:
    return select(func.count()).select_from(traces).where(*conditions)


def in_portions(db: Connection, seqs: Sequence[int]) -> Iterator[list[int]]:
    """Stretches of `seqs` that are small enough to load at once."""
    rows = {
        row.seq: row for row in db.execute(select(traces.c.seq, traces.c.body).where(traces.c.seq.in_(seqs)))
    }
    portions = bodies.in_portions(db, [rows[seq] for seq in seqs if seq in rows])
    return ([row.seq for row in portion] for portion in portions)


def stream(store: Store, seqs: Sequence[int]) -> Iterator[Json]:
    """A few at a time, and no read stays open."""
    with store.read() as db:
        portions = [each for some in batches(seqs) for each in in_portions(db, some)]
    for portion in portions:
        with store.read() as db:
            some = load(db, portion)
        yield from some.values()


def load(db: Connection, seqs: Collection[int]) -> dict[int, Json]:
    """With their signals, by number and in the order given, less any that were deleted meanwhile."""
    carried = defaultdict(list)
    for label in db.execute(select(labels).where(labels.c.trace.in_(seqs)).order_by(labels.c.place)):
        carried[label.trace].append(label)
    rows, found = db.execute(select(traces).where(traces.c.seq.in_(seqs))).all(), {}
    heard = decisions.heard(db, seqs)
    for row, fields in zip(rows, bodies.load(db, [row.body for row in rows]), strict=True):
        found[row.seq] = _trace(row, fields, carried[row.seq], heard[row.seq])
    return {seq: found[seq] for seq in seqs if seq in found}


def _trace(row: Any, fields: Json, carried: list[Any], heard: decisions.Heard) -> Json:
    decision = ranks.decide(heard.speaking)
    return {
        "id": row.id,
        "trace_id": row.id,
        "created_at": iso(row.created_at),
        **fields,
        "origin": "imported" if row.imported else "captured",
        "labels": [each.label for each in carried if each.key == TAG],
        "attributes": {each.key: each.label for each in carried if each.key != TAG},
        "redaction_report": (fields.get("metadata") or {}).get("redaction_report") or {},
        "verdict": row.verdict,
        "signal": ranks.WORDS.get(row.verdict),
        "feedback": decision and decision.signal,
        "signals": heard.own,
    }
