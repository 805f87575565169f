"""A row, in the shape that TRL or OpenAI's fine-tuning reads."""

from collections.abc import Callable, Iterator

from gateway import wire
from gateway.core.values import Json
from gateway.datasets import tools
from gateway.datasets.messages import Said
from gateway.datasets.options import Options
from gateway.datasets.rows import Row
from gateway.wire import Message
from gateway.wire.jsonio import parsed

#: JSON allows these in a string, but some readers end a line at them.
_LINE_ENDS = [(end.encode(), b"\\u%04x" % ord(end)) for end in "\x85\u2028\u2029"]
_LONGEST_CALL_ID = 40


def line(value: Json) -> bytes:
    data = wire.dumps(value)
    if not data.isascii():
        for end, escaped in _LINE_ENDS:
            data = data.replace(end, escaped)
    return data + b"\n"


class Shaper:
    """For the rows of one conversation. `fill` gives a message with its placeholders replaced."""

    def __init__(self, options: Options, fill: Callable[[Said], Message]) -> None:
        self._options, self._fill, self._for_openai = options, fill, options.shape == "openai"
        self._shaped: dict[Said, Message] = {}

    def shaped(self, row: Row) -> Json:
        calls = [call for said in row.messages if said.calls for call in self._fill(said)["tool_calls"]]
        functions = (call["function"] for call in calls)
        listed = tools.declared(self._fill(row.tools)["content"], functions, for_openai=self._for_openai)
        offered = {"tools": listed} if listed else {}
        messages = list(map(self._message, row.messages))
        rejected = [self._message(row.rejected)] if row.rejected else []
        if self._for_openai:
            return _openai(messages, set(row.targets), rejected, offered)
        return self._trl(list(_with_names(messages)) if calls else messages, row, rejected) | offered

    def _trl(self, messages: list[Message], row: Row, rejected: list[Message]) -> Json:
        if self._options.trains_history:
            return {"messages": messages}
        prompt, completion = messages[: row.targets[0]], messages[row.targets[0] :]
        match self._options.method:
            case "dpo":
                return {"prompt": prompt, "chosen": completion, "rejected": rejected}
            case "kto":
                return {"prompt": prompt, "completion": completion, "label": row.good}
            case "grpo":
                rubric = {} if row.rubric is None else {"rubric": row.rubric}
                return {"prompt": prompt, "ground_truth": completion[0]["content"], **rubric}
        return {"prompt": prompt, "completion": completion}

    def _message(self, said: Said) -> Message:
        if said not in self._shaped:
            message = self._fill(said)
            if said.calls:
                message = message | {"tool_calls": list(map(self._call, message["tool_calls"]))}
            elif said.role == "tool" and self._for_openai:
                message = message | {"tool_call_id": _openai_id(message["tool_call_id"])}
            self._shaped[said] = message
        return self._shaped[said]

    def _call(self, call: Json) -> Json:
        """Chat templates want arguments as an object, and OpenAI as an object's JSON text."""
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if not self._for_openai:
            return call | {"function": {"name": name, "arguments": tools.as_object(arguments)}}
        if not isinstance(parsed(arguments), dict):
            arguments = wire.dumps(tools.as_object(arguments)).decode()
        function = {"name": tools.openai_name(name), "arguments": arguments}
        return call | {"id": _openai_id(call["id"]), "function": function}


def _openai_id(call_id: str) -> str:
    return call_id if len(call_id) <= _LONGEST_CALL_ID else tools.openai_name(call_id, _LONGEST_CALL_ID)


def _with_names(messages: list[Message]) -> Iterator[Message]:
    """Some templates want a result to name its tool."""
    names: dict[str, str] = {}
    for message in messages:
        names.update((call["id"], call["function"]["name"]) for call in message.get("tool_calls", ()))
        yield message | {"name": names[message["tool_call_id"]]} if message["role"] == "tool" else message


def _openai(messages: list[Message], targets: set[int], rejected: list[Message], offered: Json) -> Json:
    weighted = [
        message | {"weight": 0} if message["role"] == "assistant" and at not in targets else message
        for at, message in enumerate(messages)
        if message["content"] or message["role"] != "user"  # Only templates need the empty turn.
    ]
    if not rejected:
        return {"messages": weighted, **offered}
    outputs = {"preferred_output": weighted[-1:], "non_preferred_output": rejected}
    return {"input": {"messages": weighted[:-1], **offered}, **outputs}
