"""One row of a benchmark: as it rests, as a model is asked it, and the way back for the model's answer."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gateway import wire
from gateway.core.values import Json
from gateway.datasets.frozen import Thawed
from gateway.datasets.messages import Said
from gateway.datasets.options import Options
from gateway.datasets.shapes import Shaper
from gateway.datasets.surrogates.cast import Cast
from gateway.wire import Message
from gateway.wire.jsonio import parsed

AS_SENT = Options(method="dpo", shape="openai")


class Question(NamedTuple):
    """In the shape of Chat Completions."""

    prompt: list[Message]
    tools: list[Json]
    right: Message | None
    recorded: Message

    @classmethod
    def of(cls, thawed: Thawed, cast: Cast | None = None, system: Said | None = None) -> "Question":
        """Without a cast it keeps its placeholders. `system` takes the place of its system prompt."""
        row = thawed.row
        if system:
            messages = [system, *(said for said in row.messages if said.role != "system")]
            row = row._replace(messages=messages)
        shaped = Shaper(AS_SENT, (cast or Cast()).fill).shaped(
            row._replace(targets=list(range(len(row.messages))))
        )
        [right], [recorded], asked = (
            shaped["preferred_output"],
            shaped["non_preferred_output"],
            shaped["input"],
        )
        return cls(
            asked["messages"], asked.get("tools", []), right if thawed.body["reference"] else None, recorded
        )


def with_placeholders(answer: Message, cast: Cast) -> Message:
    """An answer with its surrogates turned back, so that it reads beside its stored prompt."""
    names = {slot.value: slot.placeholder for slot in cast.slots.values()}
    if not names:
        return answer
    pattern = re.compile(
        rf"(?<![A-Za-z\d])(?:{'|'.join(map(re.escape, sorted(names, key=len)[::-1]))})(?![A-Za-z\d])"
    )

    def back(text: str) -> str:
        return pattern.sub(lambda found: names[found[0]], text)

    def call(each: Json) -> Json:
        text = each["function"]["arguments"]
        value = parsed(text)
        arguments = back(text) if value is None else wire.dumps(_mapped(value, back, names)).decode()
        return each | {"function": each["function"] | {"arguments": arguments}}

    calls: Sequence[Json] = answer.get("tool_calls", ())
    return (
        answer
        | {"content": back(answer["content"])}
        | ({"tool_calls": list(map(call, calls))} if calls else {})
    )


def _mapped(value: Any, back: Callable[[str], str], names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(each, back, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_mapped(each, back, names) for each in value]
    return back(value) if isinstance(value, str) else names.get(str(value), value)
