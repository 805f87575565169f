"""Each trace's `verdict` and `rank`, which follow from its own signals and its conversation's outcomes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select, update

from gateway import wire
from gateway.core.values import Json
from gateway.loop import ranks
from gateway.loop.embedded.tables import signals, traces
from gateway.store import sql
from gateway.store.database import batches
from gateway.store.texts import DEPTH

#: What `heard` needs of a trace.
COLUMNS = (traces.c.seq, traces.c.source, traces.c.conversation)
_HOLDERS = select(*COLUMNS).where(
    traces.c.seq.in_(select(signals.c.trace).where(signals.c.outcome_of.in_(bindparam("keys"))))
)
_SIGNALS = select(signals.c.trace, signals.c.body).where(signals.c.trace.in_(bindparam("seqs")))
_DECIDE = update(traces).where(traces.c.seq == bindparam("number"))


class Heard(NamedTuple):
    #: Oldest first.
    own: list[Json]
    #: Its own about this very answer, and then the outcomes that stand, whichever turn they came with.
    speaking: list[Json]


def heard(db: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> dict[int, Heard]:
    holders = db.execute(_HOLDERS, {"keys": list({row.conversation for row in rows})}).all()
    given, told = defaultdict[int, list[Json]](list), defaultdict(list)
    for seqs in batches({row.seq for row in (*rows, *holders)}):
        for seq, body in db.execute(_SIGNALS.order_by(signals.c.seq), {"seqs": seqs}):
            given[seq].append(wire.loads(body, DEPTH))
    for holder in holders:
        told[holder.source, holder.conversation].append(given[holder.seq])
    outcomes = {conversation: ranks.outcomes_of(its) for conversation, its in told.items()}
    found = {}
    for row in rows:
        of_this = [each for each in given[row.seq] if not ranks.is_outcome(each)]
        found[row.seq] = Heard(given[row.seq], of_this + outcomes.get((row.source, row.conversation), []))
    return found


def decide_again(db: Connection, seqs: Iterable[int]) -> None:
    for some in batches(sorted(seqs)):
        its = select(*COLUMNS).where(traces.c.seq.in_(some)).order_by(traces.c.seq).with_for_update()
        decided = {seq: ranks.decide(it.speaking) for seq, it in heard(db, db.execute(its).all()).items()}
        if rows := [
            {"number": seq, "verdict": it and it.verdict, "rank": it and int(it.rank)}
            for seq, it in decided.items()
        ]:
            db.execute(_DECIDE, rows)


def inherit(db: Connection, new: dict[int, str]) -> None:
    """New traces, each with its conversation's key, take the outcomes that came before them."""
    told = "SELECT outcome_of FROM loop_signals WHERE outcome_of IN (...)"
    if spoken_for := {key for (key,) in sql.run_for_all(db, told, set(new.values()))}:
        decide_again(db, [seq for seq, key in new.items() if key in spoken_for])


def spoken_for_by(db: Connection, seqs: Collection[int]) -> set[int]:
    """All the turns of the conversations whose outcomes came with these traces."""
    keys = select(signals.c.outcome_of).where(signals.c.trace.in_(seqs))
    return set(db.scalars(select(traces.c.seq).where(traces.c.conversation.in_(keys)))) if seqs else set()
