"""Each trace's `verdict` and `rank`, which follow from its own signals and its conversation's outcomes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple

from sqlalchemy import Connection, select

from gateway import wire
from gateway.core.values import Json
from gateway.loop import ranks
from gateway.loop.embedded.tables import traces
from gateway.store import sql
from gateway.store.database import batches
from gateway.store.texts import DEPTH

_TRACES = "SELECT seq, source, conversation FROM loop_traces WHERE seq IN ({})"
_HOLDERS = _TRACES.format("SELECT trace FROM loop_signals WHERE outcome_of IN (...)")
_SIGNALS = "SELECT trace, body FROM loop_signals WHERE trace IN (...) ORDER BY seq"
_SPOKEN_FOR = """
    SELECT seq FROM loop_traces
    WHERE conversation IN (SELECT outcome_of FROM loop_signals WHERE trace IN (...))"""


class Heard(NamedTuple):
    #: Oldest first.
    own: list[Json]
    #: Its own about this very answer, and then the outcomes that stand, whichever turn they came with.
    speaking: list[Json]


def heard(db: Connection, seqs: Iterable[int]) -> dict[int, Heard]:
    rows = sql.run_for_all(db, _TRACES.format("..."), seqs)
    holders = sql.run_for_all(db, _HOLDERS, {key for *_, key in rows})
    given, told = defaultdict[int, list[Json]](list), defaultdict(list)
    for seq, body in sql.run_for_all(db, _SIGNALS, {seq for seq, *_ in (*rows, *holders)}):
        given[seq].append(wire.loads(body, DEPTH))
    for seq, source, key in holders:
        told[source, key].append(given[seq])
    outcomes = {conversation: ranks.outcomes_of(its) for conversation, its in told.items()}
    return {
        seq: Heard(given[seq], [*filterfalse(ranks.is_outcome, given[seq]), *outcomes.get((source, key), ())])
        for seq, source, key in rows
    }


def decide_again(db: Connection, seqs: Iterable[int]) -> None:
    """The caller holds their rows locked, or writes alone."""
    decided = ((seq, ranks.decide(its.speaking)) for seq, its in heard(db, seqs).items())
    rows = [(it and it.verdict, it and int(it.rank), seq) for seq, it in decided]
    sql.run_for_each(db, "UPDATE loop_traces SET verdict = ?, rank = ? WHERE seq = ?", rows)


def inherit(db: Connection, new: dict[int, str]) -> None:
    """New traces, each with its conversation's key, take the outcomes that came before them."""
    if spoken_for := {key for *_, key in sql.run_for_all(db, _HOLDERS, set(new.values()))}:
        decide_again(db, [seq for seq, key in new.items() if key in spoken_for])


def spoken_for_by(db: Connection, seqs: Iterable[int]) -> set[int]:
    """All the turns of the conversations whose outcomes came with these traces, locked."""
    return lock(db, {seq for (seq,) in sql.run_for_all(db, _SPOKEN_FOR, seqs)})


def lock(db: Connection, seqs: Iterable[int]) -> set[int]:
    """Gives those that are still there."""
    locking = select(traces.c.seq).order_by(traces.c.seq).with_for_update()
    return {
        seq for some in batches(sorted(seqs)) for seq in db.scalars(locking.where(traces.c.seq.in_(some)))
    }
