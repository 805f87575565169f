"""OpenTelemetry's GenAI spans as OTLP JSON, by today's conventions and by those that went before."""

import re
from collections.abc import Iterator
from typing import Any

from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.fields import nested, structured
from gateway.datasets.importing.records import Group, Groups, Record
from gateway.wire.jsonio import Object, count, obj, objects, string

KIND = "OpenTelemetry's spans"
_CHATS = ("chat", "generate_content", "text_completion")
_IDS = {
    "user": ("user.id", "enduser.id", "gen_ai.user", "llm.user", "langfuse.user.id"),
    "conversation_id": ("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
}
#: Before the conventions had an attribute for the messages, each of their fields had one.
_PROMPT, _ANSWER, _FUNCTIONS = "gen_ai.prompt", "gen_ai.completion", "llm.request.functions"
_NUMBERED = re.compile(rf"({_PROMPT}|{_ANSWER}|{_FUNCTIONS})\.(\d{{1,5}})\.(.+)")
_NUMBERED_CALL = re.compile(r"tool_calls\.(\d{1,5})\.(.+)")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def is_its(row: Object) -> bool:
    return "spanId" in row and "traceId" in row


def take(record: Record, groups: Groups) -> Iterator[Record]:
    span, attributes = record.row, _attributes(record.row)
    row = _row(span, attributes)
    operation = attributes.pop("gen_ai.operation.name", None)
    unread = {name for name in attributes if not _NUMBERED.fullmatch(name)}
    is_call = operation in _CHATS or (not operation and bool(row["messages"] or row["model"]))
    at = float(row["created_at"]) if string(row["created_at"]).isdecimal() else None
    failed = obj(span.get("status")).get("code") in (2, "STATUS_CODE_ERROR")
    if is_call and (failed or row["finish_reason"] not in ("", "length")):
        yield record.failing(Fault.FAILED_CALL)
    elif row["messages"] and (is_call or operation == "invoke_agent"):
        made = record.giving(row, span.get("spanId"), unread)
        groups.add(made, span.get("traceId"), "call" if is_call else "agent", at)
    else:
        yield record.failing(Fault.NO_CONTENT if is_call else Fault.NOT_A_CHAT)
    if ids := {name: row[name] for name in _IDS if row[name]}:
        groups.add(record._replace(row=ids), span.get("traceId"), "ids", at)


def rows(group: Group) -> Iterator[Record]:
    """The user is often named on another span of the trace. An agent's span only sums up its calls."""
    ids: Object = {}
    for each in group.part("ids"):
        # A job's trace may serve many users.
        ids |= {name: value if ids.get(name, value) == value else None for name, value in each.row.items()}
    has_calls = next(group.part("call"), None) is not None
    for record in group.part("call" if has_calls else "agent"):
        yield record._replace(row=record.row | {name: record.row[name] or ids.get(name) for name in _IDS})
    if has_calls:
        yield from (each.failing(Fault.NOT_A_CHAT) for each in group.part("agent"))


def _row(span: Object, attributes: Object) -> Object:
    """Takes from `attributes` what it reads."""

    def take(*names: str) -> Any:
        return next(filter(None, [attributes.pop(name, None) for name in names]), None)

    asked, answers = _from_events(span, attributes)
    asked = structured(take("gen_ai.input.messages", _PROMPT)) or asked or _numbered(attributes, _PROMPT)
    answers = structured(take("gen_ai.output.messages", _ANSWER)) or answers or _numbered(attributes, _ANSWER)
    if len(objects(answers)) > 1 and all(each.get("role") == "assistant" for each in objects(answers)):
        answers, attributes["every choice but the first"] = answers[:1], True
    endings = [each.get("finish_reason") for each in objects(answers)], take("gen_ai.response.finish_reasons")
    ending = re.search("error|content_filter|length|max_tokens", str(endings).lower())
    tools = [e | {"parameters": structured(e.get("parameters"))} for e in _numbered(attributes, _FUNCTIONS)]
    return {
        "system": take("gen_ai.system_instructions"),
        "messages": [{"role": "user", "content": asked}] if type(asked) is str else asked,
        "output": answers,
        "tools": take("gen_ai.tool.definitions") or tools,
        "model": take("gen_ai.request.model", "gen_ai.response.model"),
        "created_at": str(span.get("startTimeUnixNano") or span.get("timeUnixNano") or ""),
        "finish_reason": ending[0].replace("max_tokens", "length") if ending else "",
        "prompt_tokens": count(take("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")),
        "completion_tokens": count(take("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")),
    } | {name: take(*names) for name, names in _IDS.items()}


def _from_events(span: Object, attributes: Object) -> tuple[Any, Any]:
    """The messages and the answers. Any other event adds to `attributes`."""
    asked, answers = [], []
    for event in objects(span.get("events")):
        its, name = _attributes(event), string(event.get("name"))
        body = nested(its.pop("gen_ai.event.content", None)) or its
        if role := _MESSAGE_EVENT.fullmatch(name):
            asked.append({"role": role[1], "content": None, "tool_call_id": body.get("id")} | body)
        elif name == "gen_ai.choice":
            message = body.get("message")
            answers.append({"role": "assistant"} | (nested(message) or {"content": message}))
        else:
            attributes |= its
    return asked, answers


def _numbered(attributes: Object, prefix: str) -> list[Object]:
    found: dict[int, Object] = {}
    for name, value in attributes.items():
        if (match := _NUMBERED.fullmatch(name)) and match[1] == prefix:
            message = found.setdefault(int(match[2]), {})
            if call := _NUMBERED_CALL.fullmatch(match[3]):
                message.setdefault("calls", {}).setdefault(int(call[1]), {})[call[2]] = value
            elif match[3] != "calls":
                message[match[3]] = value
    for message in found.values():
        if calls := message.pop("calls", None):
            message["tool_calls"] = [calls[number] for number in sorted(calls)]
    role = {_PROMPT: {"role": "user"}, _ANSWER: {"role": "assistant"}}.get(prefix, {})
    return [role | found[number] for number in sorted(found)]


def _attributes(holder: Object, key: str = "attributes") -> Object:
    pairs = objects(structured(holder.get(key)))
    return {string(each.get("key")): _value(each.get("value")) for each in pairs}


def _value(given: Any) -> Any:
    kind, value = next(iter(obj(given).items()), ("", None))
    if kind == "arrayValue":
        return list(map(_value, objects(obj(value).get("values"))))
    if kind == "kvlistValue":
        return _attributes(obj(value), "values")
    return int(str(value)) if kind == "intValue" and re.fullmatch(r"-?\d{1,20}", str(value)) else value
