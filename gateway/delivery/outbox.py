"""The outbox: traces for a hosted loop, and feedback behind them, kept until it has answered for each."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, select, update

from gateway import wire
from gateway.core.reasons import Drop, Mend
from gateway.core.trace import Redacted, Subject, Trace
from gateway.store import bodies, history, schema, sql, tallies
from gateway.store.database import batches
from gateway.store.schema import outbox, samples

#: How long a claim lasts unless renewed, and so how long the rows of a killed sender wait.
LEASE_SECONDS = 6
#: No row is put off for longer. One that seems to be was put off before the clock stepped back.
LONGEST_DELAY_SECONDS = 16
_CLAIM_BYTES = 16 << 20
_WAITING = outbox.c.refusal.is_(None)
_TRACE = outbox.c.kind == "trace"
_COUNTED = [outbox.c[name] for name in ("seq", "kind", "sample_id", "source", "refusal", "replaces")]
_ADD = """
    INSERT INTO outbox
        (kind, sample_id, source, conversation, started_at, confirmed, due_at, body, size, replaces, attempts)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)"""
# A sample's rows go one at a time and in order: its trace, then each piece of feedback.
_DUE = f"""
    SELECT seq, body FROM outbox
    WHERE refusal IS NULL AND (due_at <= ? OR due_at > ? + {2 * LONGEST_DELAY_SECONDS}) AND NOT EXISTS (
        SELECT 1 FROM outbox AS earlier WHERE earlier.sample_id = outbox.sample_id
        AND earlier.seq < outbox.seq AND (earlier.refusal IS NULL OR earlier.kind = 'trace')
    ) ORDER BY due_at LIMIT ?"""
_CLAIM = """
    UPDATE outbox SET due_at = ?, stale = coalesce(stale, false) WHERE seq IN (...)
    RETURNING seq, kind, sample_id, source, conversation, started_at, confirmed, attempts, replaces,
        (SELECT trace_id FROM samples WHERE id = outbox.sample_id), body"""
_DEPTH = """
    SELECT count(*), sum(size), min(started_at) FILTER (WHERE refusal IS NULL), count(refusal) FROM outbox"""


class Item(NamedTuple):
    seq: int
    kind: str  # "trace" or "signal"
    sample_id: str
    source: str
    conversation: str
    started_at: float
    confirmed: bool
    attempts: int
    #: The loop's id of the trace whose place this one takes.
    replaces: str | None
    #: The loop's id of the trace that a signal is about.
    trace_id: str | None
    body: Redacted


class _Due(NamedTuple):
    seq: int
    body: int


class Depth(NamedTuple):
    waiting: int
    bytes: int
    oldest_seconds: float
    set_aside: int


def add_traces(db: Connection, traces: Sequence[Trace]) -> None:
    """A trace whose sample id is already known is left out, so a repeat after a crash adds nothing."""
    known = """
        INSERT INTO samples (id, state, source, conversation, user_label, expires_at) VALUES ...
        ON CONFLICT DO NOTHING RETURNING id"""
    rows = [(each.sample_id, "queued", *each.subject[:3], each.expires_at) for each in traces]
    added = {sample_id for (sample_id,) in sql.run_for_all(db, known, rows)}
    new = [trace for trace in traces if trace.sample_id in added]
    stored, now = bodies.add(db, outbox, [(*each.subject[:2], each.body) for each in new]), time.time()
    queued = [
        ("trace", each.sample_id, *each.subject[:2], each.subject.started_at, each.confirmed, now, *its, None)
        for each, its in zip(new, stored, strict=True)
    ]
    sql.run_for_each(db, _ADD, queued)
    tallies.add(db, Counter((trace.subject.source, "captured", "") for trace in new), in_metrics=True)


def is_waiting(db: Connection, sample_id: str) -> bool:
    return bool(sql.run(db, "SELECT 1 FROM outbox WHERE sample_id = ? AND refusal IS NULL", sample_id))


def add_signal(db: Connection, sample_id: str, source: str, conversation: str, body: Redacted) -> None:
    """Queue feedback. It is sent once its trace is delivered, and is dropped with it."""
    [added] = bodies.add(db, outbox, [(source, conversation, body)])
    sql.run(db, _ADD, "signal", sample_id, source, conversation, time.time(), True, time.time(), *added, None)


def add_replacement(db: Connection, sample_id: str, subject: Subject, trace_id: str, body: Redacted) -> None:
    """Queue the mended form of a trace that was delivered."""
    [added] = bodies.add(db, outbox, [(*subject[:2], body)])
    sql.run(db, _ADD, "trace", sample_id, *subject[:2], time.time(), True, time.time(), *added, trace_id)


def any_due(db: Connection) -> bool:
    return bool(sql.run(db, _DUE, time.time(), time.time(), 1))


def claim(db: Connection, limit: int) -> list[Item]:
    """Lease the rows that are due. Replicas pass over each other's rows instead of waiting for them."""
    now = time.time()
    due = list(map(_Due._make, sql.run(db, _DUE + sql.unless_locked(db), now, now, limit)))
    chosen = [row.seq for row in next(bodies.in_portions(db, due, _CLAIM_BYTES), [])]
    rows = sorted(sql.run_for_all(db, _CLAIM, chosen, now + LEASE_SECONDS))
    whole = bodies.load(db, [row[-1] for row in rows])
    return [Item._make((*row[:-1], wire.dumps(body))) for row, body in zip(rows, whole, strict=True)]


def postpone(db: Connection, seqs: Collection[int], seconds: float, *, failed: bool = False) -> set[int]:
    """Returns the rows that are still there."""
    later = "UPDATE outbox SET due_at = ?, attempts = attempts + ? WHERE seq IN (...) RETURNING seq"
    return {seq for (seq,) in sql.run_for_all(db, later, seqs, time.time() + seconds, int(failed))}


def acknowledge(db: Connection, trace_ids: Mapping[int, str]) -> None:
    """Remove the rows that the loop took, given with the loop's id for each."""
    taken = outbox.c.seq.in_(trace_ids)
    traces = db.execute(select(*_COUNTED, outbox.c.stale).where(taken, _TRACE)).all()
    for row in traces:
        if row.stale:  # It was mended on its way, so it stays to replace what the loop took.
            again = update(outbox).values(stale=None, replaces=trace_ids[row.seq], due_at=time.time())
            db.execute(again.where(outbox.c.seq == row.seq))
    bodies.remove(db, outbox, taken & ~outbox.c.seq.in_([row.seq for row in traces if row.stale]))
    delivered = "UPDATE samples SET state = 'delivered', trace_id = ? WHERE id = ?"
    sql.run_for_each(db, delivered, [(trace_ids[row.seq], row.sample_id) for row in traces])
    _count(db, traces, ("delivered", ""), Mend.POSTED_AGAIN)


def drop(db: Connection, which: ColumnElement[bool], reason: Drop, unmended: Mend = Mend.UNDELIVERED) -> int:
    """Remove rows undelivered, with any feedback behind them. Returns the number of traces."""
    rows = [row for row in bodies.remove(db, outbox, which, *_COUNTED) if row.kind == "trace"]
    traces = [row.sample_id for row in rows if not row.replaces]
    for ids in batches(traces):
        bodies.remove(db, outbox, outbox.c.sample_id.in_(ids))
        db.execute(update(samples).where(samples.c.id.in_(ids)).values(state="dropped", reason=reason.value))
    # A row that was set aside was counted then.
    _count(db, [row for row in rows if not row.refusal], ("dropped", reason.value), unmended)
    return len(traces)


def purge_source(db: Connection, source: str, *, before: float = inf) -> int:
    """Consent was off at `before`: forget the source's undelivered traces and its stitched history."""

    def unconsented(rows: Table) -> ColumnElement[bool]:
        began = rows.c.started_at  # If that lies ahead, it was before the clock stepped back.
        return (rows.c.source == source) & ((began < before) | (began > time.time()))

    history.remove(db, unconsented(schema.history))
    return drop(db, unconsented(outbox) & _TRACE, Drop.PURGED)


def set_aside(db: Connection, item: Item, refusal: str) -> None:
    kept = db.execute(update(outbox).where(outbox.c.seq == item.seq, _WAITING).values(refusal=refusal))
    if kept.rowcount and item.kind == "trace":
        _count(db, [item], ("dropped", Drop.REFUSED.value), Mend.UNDELIVERED)


def _count(db: Connection, traces: Sequence[Any], outcome: tuple[str, str], of_replacement: Mend) -> None:
    ends = (of_replacement.of(row.source) if row.replaces else (row.source, *outcome) for row in traces)
    tallies.add(db, Counter(ends))


def list_set_aside(db: Connection) -> list[dict[str, Any]]:
    columns = (outbox.c.sample_id, outbox.c.kind, outbox.c.source, outbox.c.started_at, outbox.c.refusal)
    aside = select(*columns).where(~_WAITING).order_by(outbox.c.seq)
    return list(map(dict, db.execute(aside).mappings()))


def retry_set_aside(db: Connection, sample_ids: Collection[str] = ()) -> int:
    """Put rows back in line, all of them if none is named. Each trace counts as captured once more."""
    again = update(outbox).where(~_WAITING).values(refusal=None, attempts=0, due_at=time.time())
    if sample_ids:
        again = again.where(outbox.c.sample_id.in_(sample_ids))
    rows = db.execute(again.returning(*_COUNTED)).all()
    traces = (row for row in rows if row.kind == "trace" and not row.replaces)
    tallies.add(db, Counter((row.source, "captured", "") for row in traces), in_metrics=True)
    return len(rows)


def depth(db: Connection) -> Depth:
    [(rows, size, oldest, aside)] = sql.run(db, _DEPTH)
    return Depth(rows - aside, int(size or 0), max(0, time.time() - oldest) if oldest else 0, aside)
