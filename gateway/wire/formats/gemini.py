"""Google's `generateContent`, on the Gemini API and on Vertex. Its turns are read as Messages blocks."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gateway.core.reasons import Skip, Skipped
from gateway.wire import content, media
from gateway.wire.draft import Draft, ToolCall, check_for_error, joined
from gateway.wire.format import Format, Path
from gateway.wire.formats import messages
from gateway.wire.jsonio import Object, count, listed, obj, objects, string
from gateway.wire.readings import Prompt

_INTERACTIONS = "/v1(?:alpha|beta1?)?(?:/projects/[^/]+/locations/[^/]+)?/interactions"
_MODEL = "/(?:models|tunedModels|endpoints)/{model}:"
#: The reasons to stop whose names don't say what kind they are.
_STOPS = {
    **dict.fromkeys(("LANGUAGE", "ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR"), "filter"),
    **dict.fromkeys(("OTHER", "IMAGE_OTHER", "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE"), "error"),
}
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,6})\]|\[['"](.*?)['"]\]""")
_MOST_STEPS = 64
_VALUE_KEYS = ("stringValue", "numberValue", "boolValue")


@lru_cache(maxsize=512)
def camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key[:64])


def fields(value: Any) -> Object:
    """Google takes every field in camel case or in snake case, and its own SDK mixes them."""
    return {camel(key): item for key, item in obj(value).items()}


def read_request(given: Object) -> Prompt:
    request = fields(given)
    turns: list[Object] = []
    called: list[Any] = []
    for turn in objects(request.get("contents")):
        blocks = [_block(fields(part)) for part in listed(turn.get("parts"))]
        if content.role_of(turn.get("role")) == "assistant":
            called += [block["name"] for block in blocks if block["type"] == "tool_use"]
        elif called:
            blocks, called = _ordered(blocks, called), []
        turns.append({"role": turn.get("role"), "content": blocks})
    if not turns:
        raise Skipped(Skip.UNREADABLE)
    system = request.get("systemInstruction")
    history, prefill = messages.history(obj(system).get("parts", system), turns)
    tools: list[Object] = []
    for entry in objects(request.get("tools")):
        for spec in map(fields, objects(fields(entry).get("functionDeclarations"))):
            schema = spec.get("parametersJsonSchema") or _json_schema(spec.get("parameters"))
            tools += content.tool(spec.get("name"), spec.get("description"), schema)
    return Prompt(
        "",
        history,
        tools,
        _response_format(fields(request.get("generationConfig"))),
        prefill=prefill,
        partly_unseen=bool(request.get("cachedContent") or request.get("continuationToken")),
    )


def _ordered(blocks: list[Object], called: list[Any]) -> list[Object]:
    results = [block for block in blocks if block["type"] == "tool_result" and not block["tool_use_id"]]
    return content.in_call_order(blocks, "name", called) if len(results) == len(blocks) else blocks


def _block(part: Object) -> Object:
    if call := obj(part.get("functionCall")):
        return {"type": "tool_use", "id": call.get("id"), "name": call.get("name"), "input": call.get("args")}
    if result := obj(part.get("functionResponse")):
        response = result.get("response")
        attached = [_block(fields(each)) for each in objects(result.get("parts"))]
        return {
            "type": "tool_result",
            "tool_use_id": result.get("id"),
            "name": result.get("name"),
            "content": content.written([string(response) or content.json_text(response), *attached]),
            "is_error": bool(obj(response).get("error")),
        }
    if file := fields(part.get("inlineData") or part.get("fileData")):
        return {"type": media.marker(string(file.get("mimeType"))).strip("[]")}
    return {"type": "text", "text": content.spoken(part)}


def _response_format(config: Object) -> Object | None:
    text = fields(obj(next(iter(listed(config.get("responseFormat"))), None)).get("text"))
    schema = config.get("responseJsonSchema") or _json_schema(config.get("responseSchema"))
    schema = schema or text.get("jsonSchema") or text.get("schema")
    is_json = "json" in string(config.get("responseMimeType") or text.get("mimeType")).lower()
    return content.json_format(schema) if schema or is_json else None


def _json_schema(given: Any) -> Any:
    """From Google's own dialect, which has its types in capitals, `nullable`, and counts as strings."""
    if type(given) is not dict:
        return [_json_schema(each) for each in given] if type(given) is list else given
    schema = {f"${key}" if key in ("ref", "defs") else key: value for key, value in fields(given).items()}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            schema[key] = {name: _json_schema(each) for name, each in obj(value).items()}
        elif key in ("items", "anyOf", "additionalProperties"):
            schema[key] = _json_schema(value)
        elif key.startswith(("min", "max")) and type(value) is str and value.isdecimal():
            schema[key] = count(value) or 0
        elif key == "$ref":
            schema[key] = string(value).replace("#/defs/", "#/$defs/")
    if kind := string(schema.get("type")).lower():
        schema["type"] = [kind, "null"] if schema.pop("nullable", False) else kind
    if kind == "type_unspecified":
        del schema["type"]
    return schema


def read_events(events: Iterable[Object], prompt: Prompt) -> Draft:
    draft = Draft()
    open_call = False
    for event in events:
        check_for_error(event)
        if obj(event.get("promptFeedback")).get("blockReason"):
            raise Skipped(Skip.CONTENT_FILTER)
        draft.note({"model": event.get("modelVersion"), "id": event.get("responseId")})
        _note_usage(draft, obj(event.get("usageMetadata")))
        for candidate in objects(event.get("candidates"))[:1]:
            if count(candidate.get("index")):
                continue
            if stop := string(candidate.get("finishReason")):
                draft.stop, draft.ended = _STOPS.get(stop, stop), True
            parts = objects(obj(candidate.get("content")).get("parts"))
            draft.text.append(content.spoken(parts))
            for call in (part["functionCall"] for part in parts if type(part.get("functionCall")) is dict):
                if call.get("name") or not open_call:
                    arguments = dict(obj(call.get("args")))
                    draft.calls.append(ToolCall(call.get("id"), call.get("name"), arguments))
                for argument in objects(call.get("partialArgs")):
                    _add_argument(draft.calls[-1].arguments, argument)
                open_call = call.get("willContinue") is True
    draft.text = [joined(draft.text)]
    draft.ended = draft.ended and not open_call
    for call in draft.calls:  # As text they show that they are whole, whatever the reason to stop.
        call.arguments = content.json_text(call.arguments)
    return draft


def _note_usage(draft: Draft, usage: Object) -> None:
    # Google counts thoughts apart from the answer, and everyone else within it.
    said, thought = count(usage.get("candidatesTokenCount")), count(usage.get("thoughtsTokenCount"))
    draft.note_counts(usage, prompt_tokens="promptTokenCount", cached_tokens="cachedContentTokenCount")
    written = (said or 0) + thought if thought else said
    draft.note_usage({"completion_tokens": written, "reasoning_tokens": thought})


def _add_argument(arguments: Object, argument: Object) -> None:
    """Vertex can stream a call as values, or parts of strings, each with its JSON path."""
    steps = [int(at) if at else a or b for a, at, b in _STEP.findall(string(argument.get("jsonPath")))]
    value = next((argument[key] for key in _VALUE_KEYS if key in argument), None)
    if len(steps) > _MOST_STEPS:
        raise Skipped(Skip.TOO_LARGE)
    node: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        fresh: Any = None if following is None else [] if type(following) is int else {}
        if type(node) is list and step == len(node):
            node.append(fresh)
        elif type(node) is dict and type(step) is str:
            node.setdefault(step, fresh)
        elif not (type(node) is list and type(step) is int and step < len(node)):
            raise Skipped(Skip.UNREADABLE)
        if following is None and (value is not None or "nullValue" in argument):
            node[step] = string(node[step]) + value if type(value) is str else value
        node = node[step]


FORMAT = Format(
    "gemini",
    "gemini",
    (
        Path(_MODEL + "(?:generateContent|streamGenerateContent)"),
        Path(_MODEL + "(?:countTokens|computeTokens|embedContent|batchEmbedContents)", "text"),
        Path(_MODEL + "predict", "text", keys="instances content|prompt|text"),
        Path(_MODEL + "(?:asyncBatchEmbedContent|batchGenerateContent|predictLongRunning)", "text"),
        Path(_MODEL + "(?:rawPredict|streamRawPredict|generateText|generateAnswer)", "unread"),
        Path("/cachedContents", "held"),
        Path(_INTERACTIONS, "unread", keys="model|agent input"),
        Path(
            "/v1(?:alpha|beta1?)(?:/projects/[^/]+/locations/[^/]+)?/interactions/{id}", "held", method="GET"
        ),
    ),
    read_request,
    read_events,
    lambda body, prompt: None,
)
