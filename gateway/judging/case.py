"""What graders and judges are shown of a trace."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.core.values import Json
from gateway.loop import ranks
from gateway.wire import Message


class Case(NamedTuple):
    """An answer, with what a rule may need to know of its question."""

    answer: Message
    prompt: Sequence[Message] = ()
    tools: Sequence[Json] = ()
    ground_truth: str | None = None

    @property
    def calls(self) -> list[Json]:
        return [call["function"] for call in self.answer.get("tool_calls") or ()]


def answer_of(holder: Json) -> Message:
    """Of a trace or a candidate."""
    calls = {"tool_calls": holder["tool_calls"]} if holder.get("tool_calls") else {}
    return {"role": "assistant", "content": holder.get("completion") or "", **calls}


def case_of(trace: Json, candidate: Json | None = None) -> Case:
    tools: Sequence[Json] = trace["tools"] if isinstance(trace.get("tools"), list) else ()
    return Case(answer_of(candidate or trace), trace["messages"], tools, _ground_truth(trace))


def _ground_truth(trace: Json) -> str | None:
    """The newest of the highest rank, or else the one that the trace was imported or posted with."""
    told = [each for each in ranks.standing(trace["signals"]) if each.get("ground_truth")]
    holder = min(reversed(told), key=ranks.rank_of, default=trace.get("metadata") or {})
    return str(truth) if type(truth := holder.get("ground_truth")) in (str, int, float) else None
