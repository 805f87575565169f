"""Verdicts from what the user did: an answer that they left for another, and a tool loop that got stuck."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from gateway.core.values import Json
from gateway.judging.case import answer_of
from gateway.judging.matching import folded
from gateway.loop.embedded import reading
from gateway.loop.embedded.arriving import STUCK, turn_of
from gateway.loop.embedded.judging import as_signal
from gateway.loop.embedded.tables import traces
from gateway.loop.ranks import WITHDRAWN
from gateway.wire import Message

AUTHOR = "behaviour"
_STUCK_REPEATS = 3


class _Answer(NamedTuple):
    """Known by its words alone, since apps rewrite the questions in their history."""

    seq: int
    id: str
    said: str
    question: str
    #: The system prompt, and the answer before.
    branches_from: tuple[str, str]
    is_rejected: bool


def stuck(trace: Json) -> Json | None:
    """The label stays on all later turns, which are not to blame."""
    if STUCK not in trace["labels"] or any(each.get("author") == STUCK for each in trace["signals"]):
        return None
    earlier, turn = _split([*trace["messages"], answer_of(trace)])
    before, now = (sum(len(each.get("tool_calls") or ()) for each in part) for part in (earlier, turn))
    if before >= _STUCK_REPEATS > now:
        return None
    return as_signal(trace["id"], {"verdict": "rejected", "source": "behavioural", "author": STUCK})


def at_fork(db: Connection, seq: int, turn: int) -> Iterator[tuple[int, Json]]:
    """The signals for the answers to one turn of the conversation that this trace belongs to."""
    its = select(traces.c.source, traces.c.conversation).where(traces.c.seq == seq)
    if not (origin := db.execute(its).first()):
        return
    later = select(traces.c.seq).filter_by(**origin._asdict())
    later = later.where((traces.c.turn >= turn) | (traces.c.seq == seq))
    answers, continued = [], set()
    for portion in reading.in_portions(db, db.scalars(later.order_by(traces.c.seq)).all()):
        for number, trace in reading.load(db, portion).items():
            earlier, now = _split(trace["messages"])
            history = [_text(each) for each in earlier if each["role"] == "assistant"]
            if turn_of(trace).began > turn:
                continued.update(history)
            elif said := folded(trace["completion"]):
                system = " ".join(_text(each) for each in earlier if each["role"] == "system")
                ours = [each["verdict"] for each in trace["signals"] if each.get("author") == AUTHOR]
                root = system, "".join(history[-1:])
                is_rejected = ours[-1:] == ["rejected"]
                answers.append(_Answer(number, trace["id"], said, _text(now[0]), root, is_rejected))
    for at, answer in enumerate(answers):
        rivals = (each for each in answers[at + 1 :] if each.branches_from == answer.branches_from)
        kept = None if answer.said in continued else next((it for it in rivals if it.said in continued), None)
        if bool(kept) != answer.is_rejected:
            signal = {"verdict": "rejected" if kept else WITHDRAWN, "source": "behavioural", "author": AUTHOR}
            if kept:
                same = kept.question == answer.question
                signal |= {"behaviour": "regenerated" if same else "edited", "kept": kept.id}
            yield answer.seq, as_signal(answer.id, signal)


def _split(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """Before the user's last message, and from it on."""
    at = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=0)
    return messages[:at], messages[at:]


def _text(message: Message) -> str:
    return folded(str(message.get("content") or ""))
