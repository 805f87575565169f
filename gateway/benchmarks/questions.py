"""One row of a benchmark: as it rests, as a model is asked it, and the way back for the model's answer."""

import re
from typing import Any, NamedTuple

from gateway import wire
from gateway.core.values import Json
from gateway.datasets.frozen import Thawed
from gateway.datasets.messages import Said, reply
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
        messages = [system, *(e for e in row.messages if e.role != "system")] if system else row.messages
        # With every message a target, none is given a `weight`.
        row = row._replace(messages=messages, targets=list(range(len(messages))))
        pair = Shaper(AS_SENT, (cast or Cast()).fill).shaped(row)
        right = pair["preferred_output"][0] if thawed.body["reference"] else None
        asked = pair["input"]
        return cls(asked["messages"], asked.get("tools", []), right, pair["non_preferred_output"][0])


def with_placeholders(answer: Message, cast: Cast) -> Message:
    """An answer with its surrogates turned back, so that it reads beside its stored prompt."""
    names = {slot.value: slot.placeholder for slot in cast.slots.values()}
    if not names:
        return answer
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![A-Za-z\d])(?:{longest_first})(?![A-Za-z\d])")

    def back(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: back(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(back, value))
        if isinstance(value, str):
            return pattern.sub(lambda found: names[found[0]], value)
        return names.get(str(value), value)

    def call(each: Json) -> Json:
        value = parsed(text := each["function"]["arguments"])
        arguments = back(text) if value is None else wire.dumps(back(value)).decode()
        return each | {"function": each["function"] | {"arguments": arguments}}

    return reply(back(answer["content"]), list(map(call, answer.get("tool_calls", ()))))
