"""Noting, as traces are stored, which of them graders or the user's behaviour may have a verdict on."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select

from gateway.core.values import Json
from gateway.loop.embedded.tables import arrivals, definitions, traces

STUCK = "stuck-loop"

ANY_GRADER = (
    select(definitions.c.id)
    .where(definitions.c.kind == "grader", definitions.c.retired_at.is_(None))
    .limit(1)
)
_FORKS = (
    select(traces.c.conversation, traces.c.turn)
    .where(traces.c.conversation.in_(bindparam("conversations")), traces.c.turn.in_(bindparam("turns")))
    .group_by(traces.c.conversation, traces.c.turn)
    .having(func.count() > 1)
)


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
    forks = set()
    if later := [(conversation, turn.before) for _, conversation, turn, _ in new if turn.before]:
        conversations, turns = map(list, zip(*later, strict=True))
        forks = set(map(tuple, db.execute(_FORKS, {"conversations": conversations, "turns": turns})))
    graded = db.scalar(ANY_GRADER)
    rows = [
        {"trace": seq, "fork": turn.before if (conversation, turn.before) in forks else None}
        for seq, conversation, turn, labels in new
        if graded or STUCK in labels or (conversation, turn.before) in forks
    ]
    if rows:
        db.execute(insert(arrivals), rows)
