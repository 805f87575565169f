"""What people add to a trace: signals and labels. The caller holds the trace's row locked."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from gateway import wire
from gateway.core.keyed import USER_LABEL
from gateway.core.labels import MAX_LABELS
from gateway.core.values import Json, iso
from gateway.loop import ranks
from gateway.loop.embedded import decisions, search
from gateway.loop.embedded.tables import labels, signals, traces
from gateway.loop.embedded.values import TAG, author_digest, folded, invalid
from gateway.loop.interface import LoopError

_Places = dict[tuple[str, str], str | None]


def as_signal(trace_id: str, feedback: Json) -> Json:
    made = {"id": f"sig_{secrets.token_hex(12)}", "trace_id": trace_id, "created_at": iso(time.time())}
    decided = {"verdict": ranks.stored_verdict(feedback["verdict"]), "rank": int(ranks.rank_of(feedback))}
    return {"source": "human", **feedback, **decided, **made}


def signal_row(signal: Json) -> Json:
    author = author_digest(signal["author"]) if signal.get("author") else None
    return {"verdict": signal["verdict"], "author": author, "body": wire.dumps(signal)}


def add_signal(db: Connection, seq: int, trace_id: str, feedback: Json) -> Json:
    signal = as_signal(trace_id, feedback)
    if feedback.get("labels") or feedback.get("attributes"):
        add_labels(db, seq, feedback)
    add_signals(db, [(seq, signal)])
    return signal


def add_signals(db: Connection, given: Sequence[tuple[int, Json]]) -> None:
    """Each is a trace's number and what `as_signal` made. Their traces are then decided again."""
    if not given:
        return
    rows = [{"trace": seq, "outcome_of": None, **signal_row(signal)} for seq, signal in given]
    for row, (seq, signal) in zip(rows, given, strict=True):
        if ranks.is_outcome(signal):
            row["outcome_of"] = db.scalar(select(traces.c.conversation).where(traces.c.seq == seq))
    db.execute(insert(signals), rows)
    others = decisions.spoken_for_by(db, [seq for seq, it in given if ranks.may_reach_other_turns(it)])
    decisions.decide_again(db, others.union(seq for seq, _ in given))
    if worded := [seq for seq, signal in given if search.text_of_signal(signal)]:
        search.forget(db, worded)


def add_labels(db: Connection, seq: int, changes: Json) -> list[Json]:
    """`changes` holds `labels`, `attributes` and `parent`. Gives all that the trace then carries."""
    carried, parent = _carried(db, seq), changes.get("parent")
    for label in changes.get("labels") or ():
        carried[TAG, label] = carried.get((TAG, label)) if parent is None else parent or None
    for key, value in (changes.get("attributes") or {}).items():
        if key != TAG:  # An attribute has one value.
            carried = {named: group for named, group in carried.items() if named[0] != key}
        carried.setdefault((key, value), None)
    if len(carried) > MAX_LABELS:
        raise invalid(f"A trace carries at most {MAX_LABELS} labels and attributes. Remove some first.")
    return _replace(db, seq, carried)


def remove_label(db: Connection, seq: int, label: str, key: str | None) -> list[Json]:
    carried, named = _carried(db, seq), (folded(key or TAG), folded(label))
    if named not in carried:
        raise LoopError(404, "LABEL_NOT_FOUND", "The trace has no such label. For an attribute, give `key`.")
    if named[0] == TAG and USER_LABEL.fullmatch(named[1]):
        raise invalid("Erasure finds a user's traces by this label, so it stays. Delete the trace instead.")
    del carried[named]
    return _replace(db, seq, carried)


def _carried(db: Connection, seq: int) -> _Places:
    rows = db.execute(select(labels).where(labels.c.trace == seq).order_by(labels.c.place))
    return {(row.key, row.label): row.parent for row in rows}


def _replace(db: Connection, seq: int, carried: _Places) -> list[Json]:
    rows = [{"key": key, "label": label, "parent": parent} for (key, label), parent in carried.items()]
    db.execute(delete(labels).where(labels.c.trace == seq))
    if rows:
        db.execute(insert(labels), [{**row, "trace": seq, "place": place} for place, row in enumerate(rows)])
    described = any(not USER_LABEL.fullmatch(label) for _, label in carried)
    db.execute(update(traces).where(traces.c.seq == seq).values(labelled=described))
    search.forget(db, [seq])
    return rows
