"""Messages in anybody's shape, in the chat API's. What that has no place for is added to `unread`."""

from typing import Any

from gateway import wire
from gateway.core.reasons import Skip, Skipped
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.datasets.importing.fields import is_given, structured, yes_or_no
from gateway.wire import Message, Prompt, content
from gateway.wire.formats import bedrock, messages
from gateway.wire.jsonio import Object, listed, obj, objects, string
from gateway.wire.reasoning import without_reasoning

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function_response", "ipython"), "tool"),
    "function": "function",
    "function_call": "function_call",
}
_BODIES = ("content", "value", "parts", "content_parts")
_SAYING = frozenset((*_BODIES, "tool_calls", "function_call", "refusal"))
_ABOUT = ("role", "from", "type", "tool_call_id", "is_error", "weight", "train", "finish_reason")
#: The Responses API's items that are no messages.
_ITEMS = ("_call", "_call_output", "reasoning", "item_reference")
_ITEMS_READ = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")
_CALLS = ("tool_use", "tool_call", "tool-call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result")
_PARTS_READ = {*_CALLS, *_RESULTS, "text", "input_text", "output_text", "refusal", "search_result", "json"}
_PARTS_READ |= {"toolUse", "toolResult"}  # Bedrock's, and then Gemini's.
_PARTS_READ |= {"functionCall", "functionResponse", "function_call", "function_response"}
_SKIPS = {Skip.TOO_LARGE: Fault.TOO_LARGE, Skip.UNSUPPORTED_API: Fault.NOT_A_CHAT}


class Turns:
    def __init__(self, bounds: wire.Bounds) -> None:
        self.bounds = bounds
        self.unread: set[str] = set()
        #: The answers that are marked as not to be trained on.
        self.untrained: list[Message] = []

    def of(self, given: Any, role: str) -> list[Message]:
        """Anything but messages is what one message of `role` says. Raises BadRow."""
        if not is_given(given):
            return []
        value = structured(given)
        if are_messages(value):
            return self.messages(listed(value))
        if are_parts(value) or (type(given) is dict and given.keys() & {"content", "parts", "tool_calls"}):
            return self.messages([{"role": role, **(given if type(given) is dict else {"content": value})}])
        if type(given) is list and any("role" in each or "from" in each for each in objects(given)):
            raise BadRow(Fault.BAD_MESSAGE)
        if type(given) is list and len(given) == 1 and type(given[0]) is str:
            given = given[0]
        text = given if type(given) is str else content.json_text(given)
        return self.messages([{"role": role, "content": text}])

    def messages(self, given: list[Any]) -> list[Message]:
        self.note(given)
        if len(objects(given)) < len(given):
            raise BadRow(Fault.BAD_MESSAGE)
        if not (api := api_of(given)):
            return [message for each in given for message in _message(each)]
        prompt = self.prompt(api, {"contents" if api == "gemini" else "input": given})
        return prompt.messages + content.assistant_turn(prompt.prefill, [])

    def prompt(self, api: str, request: Object, unreadable: Fault = Fault.BAD_MESSAGE) -> Prompt:
        """As the gateway would have read the call."""
        try:
            prompt = wire.read_prompt(api, wire.dumps(request), "", self.bounds)
        except Skipped as skipped:
            raise BadRow(_SKIPS.get(skipped.reason, unreadable)) from None
        if prompt.references or prompt.provider_conversation or prompt.partly_unseen:
            raise BadRow(Fault.MISSING_HISTORY)
        return prompt

    def note(self, given: Any) -> None:
        for message in objects(given):
            self.unread.update(f"message.{each}" for each in _unread_in(message))
            weights = map(yes_or_no, (message.get("weight"), message.get("train")))
            if False in weights and _role(message):
                self.untrained += (each for each in _message(message) if each["role"] == "assistant")


def _unread_in(message: Object) -> set[str]:
    if _is_item(message):
        return {message["type"]}.difference(_ITEMS_READ)
    unread = {key for key in message if is_given(message[key])}.difference(_SAYING, _ABOUT)
    role, body = _role(message), _first(message, *_BODIES)
    if role == "assistant" and type(body) is str and without_reasoning(body) != body:
        unread.add("reasoning")
    for part in objects(body) if role != "tool" else ():
        kind = "thought" if part.get("thought") else string(part.get("type"))
        unread |= ({kind} if kind else {key for key in part if is_given(part[key])}) - _PARTS_READ
    return unread


def are_messages(value: Any) -> bool:
    return bool(objects(value)) and all(
        type(each) is dict and (_is_item(each) or (_role(each) and each.keys() & _SAYING))
        for each in listed(value)
    )


def are_parts(value: Any) -> bool:
    parts = value if type(value) is list and all(string(obj(each).get("type")) for each in value) else []
    return any(
        each["type"] in _CALLS or (each["type"].endswith("text") and each.keys() & {"text", "content"})
        for each in parts
    )


def api_of(given: list[Object]) -> str:
    """Empty unless the messages are in a shape that only one API has."""
    if any(map(_is_item, given)):
        return "responses"
    is_googles = any("type" not in part for each in given for part in objects(each.get("parts")))
    return "gemini" if is_googles else ""


def _is_item(given: Object) -> bool:
    kind, has_an_id = string(given.get("type")), bool(given.keys() & {"id", "call_id", "summary"})
    return kind.endswith(_ITEMS) and kind not in _CALLS and has_an_id and not given.get("role")


def _role(message: Object) -> str | None:
    langchains = message.get("type") if "content" in message else None
    return _ROLES.get(string(message.get("role") or message.get("from") or langchains).strip().lower())


def _first(holder: Object, *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), None)


def _message(given: Object) -> list[Message]:
    role, body = _role(given), _first(given, *_BODIES)
    if not role or given.keys().isdisjoint(_SAYING):
        raise BadRow(Fault.BAD_MESSAGE)
    langchains = obj(given.get("additional_kwargs"))
    calls = objects(structured(given.get("tool_calls") or langchains.get("tool_calls")))
    if role == "function_call":  # ShareGPT's
        role, body, calls = "assistant", None, objects(structured(body))
        if not calls:
            raise BadRow(Fault.BAD_MESSAGE)
    message = {**given, "role": role, "content": body, "tool_calls": list(map(_call, calls))}
    if type(body) is not list:
        return [message]
    blocks = list(map(_block, body))
    if role == "assistant":  # LangChain has each call both as a block and beside the blocks.
        uses = [each for each in objects(blocks) if each.get("type") == "tool_use"]
        return [{**message, "content": blocks, "tool_calls": list(map(_call, calls or uses))}]
    if any(each.get("type") == "tool_result" for each in objects(blocks)):
        return messages.history(None, [{"role": "user", "content": blocks}])[0]
    return [{**message, "content": blocks}]


def _call(given: Object) -> Object:
    if given.get("function") or given.get("custom"):
        return given
    arguments = _first(given, "arguments", "args", "input")
    return {"id": given.get("id"), "function": {"name": given.get("name"), "arguments": arguments}}


def _block(part: Any) -> Any:
    """A part of OpenTelemetry's, Bedrock's or the Vercel AI SDK's, as the Messages API has it."""
    kind, call_id = obj(part).get("type"), obj(part).get("id") or obj(part).get("toolCallId")
    if not kind and obj(part).keys() & {"toolUse", "toolResult"}:
        return bedrock.block_of(part)
    if kind in _CALLS:
        return {**part, "type": "tool_use", "id": call_id, "name": part.get("name") or part.get("toolName")}
    if kind in _RESULTS[1:]:
        result = _first(part, "response", "result", "output")
        result = obj(result)["value"] if obj(result).keys() == {"type", "value"} else result
        return {"type": "tool_result", "tool_use_id": call_id, "content": result}
    if kind in ("blob", "uri"):
        return {"type": medium if (medium := part.get("modality")) in ("image", "audio", "video") else "file"}
    return {**part, "text": part.get("content")} if kind == "text" and part.get("text") is None else part
