"""Noting, as traces are stored, which of them graders or the user's behaviour may have a verdict on."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection

from gateway.core.values import Json
from gateway.store import sql

STUCK = "stuck-loop"

ANY_GRADER = "SELECT 1 FROM loop_definitions WHERE kind = 'grader' AND retired_at IS NULL LIMIT 1"
_FORKS = """
    SELECT conversation, turn FROM loop_traces WHERE turn IN ({}) AND conversation IN (...)
    GROUP BY 1, 2 HAVING count(*) > 1"""


class Turn(NamedTuple):
    """The `metadata.turn` of a turn's first step, and of the first step of the turn before."""

    began: int
    before: int | None


def turn_of(trace: Json) -> Turn:
    steps = [0]
    for role, _ in groupby(message["role"] for message in trace["messages"]):
        if role == "user":
            steps.append(0)
        steps[-1] += role == "assistant"
    # A trimmed history shows fewer turns than there were.
    told = (trace.get("metadata") or {}).get("turn")
    began = (told if type(told) is int and 0 < told < 2**31 else 1 + sum(steps)) - steps[-1]
    return Turn(began, began - steps[-2] if len(steps) > 1 and steps[-2] else None)


def announce(db: Connection, new: Sequence[tuple[int, str, Turn, Sequence[str]]]) -> None:
    """Each is a stored trace's number, conversation, turn and labels."""
    later = [(conversation, turn.before) for _, conversation, turn, _ in new if turn.before]
    turns = ",".join({f"{before:d}" for _, before in later})
    forks = set(map(tuple, sql.run_for_all(db, _FORKS.format(turns), {each for each, _ in later})))
    graded = sql.run(db, ANY_GRADER)
    rows = [
        (seq, turn.before if (conversation, turn.before) in forks else None)
        for seq, conversation, turn, labels in new
        if graded or STUCK in labels or (conversation, turn.before) in forks
    ]
    sql.run_for_each(db, "INSERT INTO loop_arrivals (trace, fork) VALUES (?, ?)", rows)
