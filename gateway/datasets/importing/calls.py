"""A logged request and its response, read as if they had passed through the gateway."""

import re
from typing import Any

from gateway import wire
from gateway.core.reasons import Skip, Skipped
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.datasets.importing.fields import Fields, nested, structured
from gateway.datasets.importing.turns import Turns, api_of, are_messages
from gateway.wire import Answer, Prompt
from gateway.wire.formats.bedrock import is_typed
from gateway.wire.jsonio import Object, count, listed, obj, objects, string

_HISTORIES = ("messages", "contents", "input")
_READ = "model system systeminstruction instructions tools functions toolconfig responseformat user"
#: What shows the API of a stream's events.
_STREAMS = {
    "responses": re.compile(r'"type":\s*"response\.'),
    "messages": re.compile(r'"type":\s*"message_start"'),
    "chat": re.compile(r'"choices":\s*\[\s*\{[^{}]*"delta"'),
    "gemini": re.compile(r'"candidates":\s*\[\s*\{[^{}]*"(?:content|finishReason)"'),
    "bedrock": re.compile(r'"(?:messageStart|contentBlockDelta)":\s*\{'),
    "ollama": re.compile(r'"message":\s*\{.*"done":'),
}
_OUTPUTS = ("message", "function_call", "reasoning")
_EVENTS = re.compile(r'(?:\s|\ufeff|:.*\n|(?:event|id|retry):.*\n)*+(?:data:|\{".*\n\{")')
_SKIPS = {Skip.TOO_LARGE: Fault.TOO_LARGE, Skip.UNREADABLE: Fault.BAD_CALL}


def request_in(value: Any) -> Object | None:
    request = nested(value)
    request = nested(request.get("body")) or request
    has_history = any(type(request.get(key)) is list for key in _HISTORIES)
    has_a_line = string(request.get("input")) and request.keys() & {"model", "tools", "previous_response_id"}
    return request if has_history or has_a_line else None


def response_in(value: Any, *, to_a_request: bool = False) -> tuple[str, Any] | None:
    """Its API and its body, whole or streamed. Raises BadRow if it is an error."""
    body = structured(value)
    if obj(body).keys() & {"status_code", "status", "headers"} and "body" in body:
        if (count(body.get("status_code") or body.get("status")) or 0) >= 400:
            raise BadRow(Fault.FAILED_CALL)
        body = structured(body["body"])
    if type(body) is dict:
        api = _api_of_a_body(body)
    elif type(body) is str and not _EVENTS.match(body):
        return None
    else:
        text = body if type(body) is str else wire.dumps(objects(body)[:2]).decode()
        api = next((api for api, mark in _STREAMS.items() if mark.search(text)), "")
    if not api and to_a_request and type(body) in (dict, str) and not are_messages(body):
        # Its reader will say whether it is an error, which must not pass for the answer's words.
        api = "chat"
    return (api, body) if api else None


def _api_of_a_body(body: Object) -> str:
    if any(each.keys() & {"message", "finish_reason"} for each in objects(body.get("choices"))):
        return "chat"
    candidates, items = objects(body.get("candidates")), objects(body.get("output"))
    if body.get("promptFeedback") or any(each.keys() & {"content", "finishReason"} for each in candidates):
        return "gemini"
    if body.get("object") == "response" or any(each.get("type") in _OUTPUTS for each in items):
        return "responses"
    if obj(obj(body.get("output")).get("message")).get("content"):
        return "bedrock"
    if "stop_reason" in body and "content" in body:
        return "messages"
    return "ollama" if "done" in body and obj(body.get("message")) else ""


def settings_of(request: Object, place: str) -> set[str]:
    """The names of its fields that no trace holds."""
    fields = Fields(request, place)
    fields.drop(*_HISTORIES, *_READ.split(), "previousresponseid")
    return fields.unread()


def read_request(request: Object, answered_in: str, turns: Turns) -> Prompt:
    history = Fields(request).peek(*_HISTORIES)
    turns.note(history)
    api = _api_of_a_request(request, answered_in)
    if api == "chat" and request.get("messages"):  # A relay's log may mix shapes.
        said = turns.of(request.get("system"), "system") + turns.messages(listed(history))
        request = request | {"messages": said}
    return turns.prompt(api, request, Fault.BAD_CALL)


def _api_of_a_request(request: Object, answered_in: str) -> str:
    if not request.get("messages"):
        return "gemini" if request.get("contents") else "responses"
    history = objects(request["messages"])
    if all(type(each.get("content")) is list and not is_typed(each["content"]) for each in history):
        return "bedrock"
    is_chat = api_of(history) or any(each.get("tool_calls") or each.get("role") == "tool" for each in history)
    if not is_chat and (answered_in == "messages" or "system" in request):
        return "messages"
    return "ollama" if answered_in == "ollama" else "chat"


def read_response(api: str, body: Any, prompt: Prompt, turns: Turns) -> Answer:
    whole = obj(body)
    rivals = objects(whole.get("choices") or whole.get("candidates"))
    turns.note([each.get("message") or each.get("content") for each in rivals[:1]])
    turns.note(whole.get("message") or obj(whole.get("output")).get("message") or whole.get("output"))
    turns.note({"content": whole.get("content")})
    if len(rivals) > 1:
        turns.unread.add("every choice but the first")
        body = {**whole, "choices" if api == "chat" else "candidates": rivals[:1]}
    try:
        data = body.encode(errors="replace") if type(body) is str else wire.dumps(body)
        answer = wire.read_answer(api, prompt, data, "", "", turns.bounds)
    except Skipped as skipped:
        raise BadRow(_SKIPS.get(skipped.reason, Fault.FAILED_CALL)) from None
    if answer.postponed:
        raise BadRow(Fault.FAILED_CALL)
    return answer
