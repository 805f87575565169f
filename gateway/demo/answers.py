"""A scripted answer in the shape of each API: whole, and as the events of a stream."""

import json
import re
import secrets
import time
from itertools import product
from typing import NamedTuple

from gateway.core.values import Json
from gateway.demo.script import Step

MODEL = "scripted-model"


class Answer(NamedTuple):
    whole: Json
    events: list[Json | str]


def call_id(number: int) -> str:
    return f"call_{number}"


def estimate_tokens(text: str) -> int:
    return len(text) // 4 + 1


def chat(step: Step, number: int, prompt_tokens: int) -> Answer:
    message: Json = {"role": "assistant", "content": step.says or None}
    deltas: list[Json] = [{"role": "assistant"}, *({"content": word} for word in _words(step.says))]
    if step.calls:
        function = {"name": step.calls.name, "arguments": json.dumps(step.calls.arguments)}
        call = {"id": call_id(number), "type": "function", "function": function}
        message["tool_calls"] = [call]
        deltas.append({"tool_calls": [{"index": 0, **call}]})
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": _spent(step)}
    usage["total_tokens"] = sum(usage.values())
    end = {"index": 0, "finish_reason": "tool_calls" if step.calls else "stop"}
    head = {"id": _id("chatcmpl"), "created": int(time.time()), "model": MODEL}
    chunk = head | {"object": "chat.completion.chunk"}
    events: list[Json | str] = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events += [chunk | {"choices": [end | {"delta": {}}], "usage": usage}, "[DONE]"]
    whole = head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    return Answer(whole, events)


def messages(step: Step, number: int, prompt_tokens: int) -> Answer:
    # Each block whole, as it opens, and as its deltas.
    blocks: list[tuple[Json, Json, list[Json]]] = []
    if step.says:
        words = [{"type": "text_delta", "text": word} for word in _words(step.says)]
        blocks.append(({"type": "text", "text": step.says}, {"type": "text", "text": ""}, words))
    if step.calls:
        use = {"type": "tool_use", "id": call_id(number), "name": step.calls.name}
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(step.calls.arguments)}
        blocks.append(({**use, "input": step.calls.arguments}, {**use, "input": {}}, [arguments]))
    usage = {"input_tokens": prompt_tokens, "output_tokens": _spent(step)}
    head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": MODEL, "usage": usage}
    stop = {"stop_reason": "tool_use" if step.calls else "end_turn"}
    events: list[Json | str] = [{"type": "message_start", "message": {**head, "content": []}}]
    for index, (_, opening, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return Answer({**head, **stop, "content": [whole for whole, _, _ in blocks]}, events)


def responses(step: Step, number: int, prompt_tokens: int) -> Answer:
    items: list[Json] = []
    if step.says:
        part = {"type": "output_text", "text": step.says, "annotations": []}
        items.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": [part]})
    if step.calls:
        call = {"type": "function_call", "id": _id("fc"), "call_id": call_id(number)}
        items.append(call | {"name": step.calls.name, "arguments": json.dumps(step.calls.arguments)})
    usage = {"input_tokens": prompt_tokens, "output_tokens": _spent(step)}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": _id("resp"), "object": "response", "created_at": int(time.time()), "model": MODEL}
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    begun = {**head, "status": "in_progress", "output": []}
    events: list[Json | str] = [{"type": "response.created", "response": begun}]
    for (index, item), stage in product(enumerate(items), ("added", "done")):
        events.append({"type": f"response.output_item.{stage}", "output_index": index, "item": item})
    return Answer(whole, [*events, {"type": "response.completed", "response": whole}])


def _id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def _words(text: str) -> list[str]:
    return re.findall(r"\S+\s*", text)


def _spent(step: Step) -> int:
    return estimate_tokens(step.says + (json.dumps(step.calls) if step.calls else ""))
