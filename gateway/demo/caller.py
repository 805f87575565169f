"""The demo's app: it holds each conversation as an SDK would, resending the history on every call."""

import json

import httpx

from gateway.core.values import Json
from gateway.demo import answers
from gateway.demo.provider import CUE_HEADER, cue
from gateway.demo.script import Conversation, Step

_PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}


def converse(http: httpx.Client, conversation: Conversation) -> None:
    history: list[Json] = []
    headers = {"X-Loop-Conversation-Id": conversation.id}
    if conversation.opts_out:
        headers["X-Loop-Capture"] = "off"
    for number, step in enumerate(conversation.steps):
        history.append(_heard(conversation, number))
        http.post(
            f"/s/{conversation.source}/v1/{_PATHS[conversation.api]}",
            json=_request(conversation, history),
            headers=headers | {CUE_HEADER: cue(conversation, number)},
        ).raise_for_status()
        history += _said(conversation, step, number)


def _request(conversation: Conversation, history: list[Json]) -> Json:
    system = conversation.system
    calls = [step.calls for step in conversation.steps if step.calls]
    functions = [{"name": call.name, "parameters": _schema(call.arguments)} for call in calls]
    body: Json
    tools: list[Json]
    match conversation.api:
        case "chat":
            body = {"messages": [{"role": "system", "content": system}, *history]}
            tools = [{"type": "function", "function": each} for each in functions]
        case "responses":
            body = {"instructions": system, "input": history}
            tools = [{"type": "function", **each} for each in functions]
        case "messages":
            body = {"system": system, "messages": history, "max_tokens": 1024}
            tools = [{"name": each["name"], "input_schema": each["parameters"]} for each in functions]
    body |= {"model": answers.MODEL, "stream": conversation.stream}
    return body | {"tools": tools} if tools else body


def _schema(arguments: Json) -> Json:
    types = {name: "integer" if isinstance(value, int) else "string" for name, value in arguments.items()}
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}


def _heard(conversation: Conversation, number: int) -> Json:
    text = conversation.steps[number].hears
    if not (number and conversation.steps[number - 1].calls):
        return {"role": "user", "content": text}
    call = answers.call_id(number - 1)
    block = {"type": "tool_result", "tool_use_id": call, "content": text}
    results: dict[str, Json] = {
        "chat": {"role": "tool", "tool_call_id": call, "content": text},
        "responses": {"type": "function_call_output", "call_id": call, "output": text},
        "messages": {"role": "user", "content": [block]},
    }
    return results[conversation.api]


def _said(conversation: Conversation, step: Step, number: int) -> list[Json]:
    """The answer as history. The script knows it, which spares the demo a reader for each API's stream."""
    match conversation.api:
        case "chat":
            return [answers.chat(step, number, 0).whole["choices"][0]["message"]]
        case "responses":
            return list(answers.responses(step, number, 0).whole["output"])
        case "messages":
            return [{"role": "assistant", "content": answers.messages(step, number, 0).whole["content"]}]


def sent_lines(conversation: Conversation) -> list[tuple[str, str]]:
    """Who said what, before any redaction."""
    lines, speaker = [], "user"
    for step in conversation.steps:
        lines.append((speaker, step.hears))
        if step.says:
            lines.append(("assistant", step.says))
        if step.calls:
            lines.append(("tool call", f"{step.calls.name} {json.dumps(step.calls.arguments)}"))
        speaker = "tool" if step.calls else "user"
    return lines
