"""Amazon Bedrock's Converse, whose turns are read as Messages blocks, and InvokeModel.

InvokeModel carries each model's own format: Messages for Claude, Converse's for Nova, and Chat Completions
for most others.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from gateway.core.reasons import Skip, Skipped
from gateway.wire import content
from gateway.wire.draft import Draft, ToolCall, joined, joined_arguments
from gateway.wire.format import Format, Path
from gateway.wire.formats import chat, messages
from gateway.wire.jsonio import Object, count, obj, objects, parsed, string
from gateway.wire.readings import Prompt

_INVOKE = "/(?:invoke|invoke-with-response-stream)"


def read_request(request: Object) -> Prompt:
    if "promptVariables" in request:
        return Prompt("", [], partly_unseen=True)
    turns = objects(request.get("messages"))
    if not turns:
        raise Skipped(Skip.UNSUPPORTED_API)
    if "anthropic_version" in request:
        return messages.read_request(request)
    if any(type(turn.get("content")) is not list or is_typed(turn["content"]) for turn in turns):
        return chat.read_request(request)
    history, prefill = messages.history(
        _blocks(request.get("system")), [{**turn, "content": _blocks(turn["content"])} for turn in turns]
    )
    tools: list[Object] = []
    for entry in objects(obj(request.get("toolConfig")).get("tools")):
        spec = obj(entry.get("toolSpec"))
        tools += content.openai_tools({**spec, "inputSchema": obj(spec.get("inputSchema")).get("json")})
    structure = obj(obj(obj(request.get("outputConfig")).get("textFormat")).get("structure"))
    wanted = obj(structure.get("jsonSchema"))
    flat = wanted and {**wanted, "type": "json_schema", "schema": parsed(string(wanted.get("schema")))}
    named = content.conversation_of({"metadata": request.get("requestMetadata")})
    return Prompt("", history, tools, content.response_format(flat), conversation_id=named, prefill=prefill)


def is_typed(blocks: Any) -> bool:
    """Converse tells its blocks apart by their one key, and the other formats by a `type`."""
    return any("type" in block for block in objects(blocks))


def _blocks(given: Any) -> list[Object]:
    return [block_of(block) for block in objects(given)]


def block_of(block: Object) -> Object:
    if (use := obj(block.get("toolUse"))) and use.get("type") != "server_tool_use":
        return {
            "type": "tool_use",
            "id": use.get("toolUseId"),
            "name": use.get("name"),
            "input": use.get("input"),
        }
    if result := obj(block.get("toolResult")):
        return {
            "type": "tool_result",
            "tool_use_id": result.get("toolUseId"),
            "content": _blocks(result.get("content")),
            "is_error": result.get("status") == "error",
        }
    if found := obj(block.get("searchResult")):
        return {**found, "type": "search_result"}
    if guarded := obj(block.get("guardContent")):
        return block_of(obj(guarded.get("text")) or guarded)
    if kind := next((key for key in ("image", "audio", "video", "document") if key in block), None):
        source = obj(obj(block[kind]).get("source"))
        text = source.get("text") or source.get("content")
        return {"type": kind, "source": {"type": "content", "content": text} if text else None}
    if "json" in block:
        return {"type": "text", "text": content.json_text(block["json"])}
    return {"type": "text", "text": content.spoken(obj(block.get("citationsContent")).get("content", block))}


def read_body(body: Object, prompt: Prompt) -> Draft | None:
    _check_guardrail(body)
    if "output" not in body:
        return (chat.read_body if "choices" in body else messages.read_body)(body, prompt)
    blocks = _blocks(obj(obj(body["output"]).get("message")).get("content"))
    draft = messages.read_body({"content": blocks, "stop_reason": body.get("stopReason")}, prompt)
    assert draft
    _note_usage(draft, obj(body.get("usage")))
    return draft


def read_events(events: Iterable[Object], prompt: Prompt) -> Draft:
    metrics: Object = {}

    def checked() -> Iterator[Object]:
        for event in events:
            _check_guardrail(event)
            metrics.update(obj(event.get("amazon-bedrock-invocationMetrics")))
            yield event

    rest = checked()
    first = next(rest, {})
    read = chat.read_events if "choices" in first else messages.read_events if "type" in first else _converse
    draft = read(chain([first], rest), prompt)
    for _ in rest:  # A guardrail may speak after the model's last event.
        pass
    if not draft.usage:
        draft.note_counts(metrics, input_tokens="inputTokenCount", output_tokens="outputTokenCount")
    return draft


def _converse(events: Iterable[Object], prompt: Prompt) -> Draft:
    draft = Draft()
    uses: dict[int | None, tuple[Object, list[str]]] = {}
    for event in events:
        start, piece = obj(event.get("contentBlockStart")), obj(event.get("contentBlockDelta"))
        delta = obj(piece.get("delta"))
        if use := obj(obj(start.get("start")).get("toolUse")):
            uses[count(start.get("contentBlockIndex"))] = (use, [])
        elif "toolUse" in delta:
            if (index := count(piece.get("contentBlockIndex"))) not in uses:
                raise Skipped(Skip.UNREADABLE)
            uses[index][1].append(string(obj(delta["toolUse"]).get("input")))
        elif "messageStop" in event:
            draft.stop, draft.ended = string(obj(event["messageStop"]).get("stopReason")), True
        elif any(key.endswith("Exception") for key in event):
            raise Skipped(Skip.UPSTREAM_ERROR)
        draft.text.append(string(delta.get("text")))
        _note_usage(draft, obj(obj(event.get("metadata")).get("usage")))
    draft.text = [joined(draft.text)]
    for use, deltas in uses.values():
        if use.get("type") != "server_tool_use":
            draft.calls.append(ToolCall(use.get("toolUseId"), use.get("name"), joined_arguments(deltas)))
    return draft


def _check_guardrail(body: Object) -> None:
    if body.get("amazon-bedrock-guardrailAction") == "INTERVENED":
        raise Skipped(Skip.CONTENT_FILTER)


def _note_usage(draft: Draft, usage: Object) -> None:
    if usage:
        draft.note_counts(usage, input_tokens="inputTokens", output_tokens="outputTokens")
        for ending in ("TokenCount", "Tokens"):
            read, written = f"cacheReadInput{ending}", f"cacheWriteInput{ending}"
            draft.note_counts(usage, cache_read_input_tokens=read, cache_creation_input_tokens=written)


FORMAT = Format(
    "bedrock",
    "bedrock",
    (
        Path("/model/{model}/(?:converse|converse-stream)"),
        Path("/model/{model}/count-tokens", "text"),
        Path(
            "/model/(?=.*(?:embed|rerank)){model}" + _INVOKE,
            "text",
            keys="inputText|inputImage|texts|inputs|query",
        ),
        Path("/model/{model}" + _INVOKE, keys="messages|message|prompt|inputText"),
    ),
    read_request,
    read_events,
    read_body,
)
