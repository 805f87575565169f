"""Where each API's stream carries a text bit by bit, so that a stand-in can be split between events."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gateway.wire.formats.responses import ENDINGS
from gateway.wire.jsonio import Object, obj, objects, string

_MESSAGES_DELTAS = {"text": "text_delta", "partial_json": "input_json_delta", "thinking": "thinking_delta"}
_REASONING = ("reasoning", "reasoning_content", "thinking_blocks", "reasoning_details")


class Piece(NamedTuple):
    """`holder[key]` is the next part of a text that a stream sends bit by bit."""

    #: Tells the stream's texts apart.
    channel: tuple[Any, ...]
    holder: Object
    key: str
    #: Makes an event that carries some more of this text and nothing else.
    alone: Callable[[str], Object]
    #: Whether it is reasoning that the provider may go on to sign.
    signable: bool = False


class End(NamedTuple):
    """After this event nothing more comes on the channels that begin this way."""

    channel: tuple[Any, ...] = ()
    signed: bool = False


class _Node(NamedTuple):
    """An object in an event. On the way down, `beside` is what a carrier of its text must repeat."""

    fields: Object
    #: Makes an event that has these fields in this object's place.
    carry: Callable[[Object], Object]

    def at(self, key: str, **beside: Any) -> "_Node":
        return _Node(obj(self.fields.get(key)), lambda fields: self.carry({key: beside | fields}))

    def each(self, key: str, *repeated: str, **beside: Any) -> Iterator["_Node"]:
        for item in objects(self.fields.get(key)):
            yield _node(item, *repeated, within=lambda fields: self.carry({key: [fields]}), **beside)

    def piece(self, key: str, *channel: Any, signable: bool = False) -> Piece:
        return Piece(channel, self.fields, key, lambda text: self.carry({key: text}), signable)

    def thought(self, key: str, *channel: Any) -> Piece | End:
        if self.get("signature"):
            return End(channel, signed=True)
        return self.piece(key, *channel, signable=True)

    def get(self, key: str) -> Any:
        return self.fields.get(key)


def _node(own: Object, /, *repeated: str, within: Callable[[Object], Object] = dict, **beside: Any) -> _Node:
    return _Node(
        own, lambda fields: within(beside | {key: own[key] for key in repeated if key in own} | fields)
    )


def _chat(event: Object) -> Iterator[Piece | End]:
    chunk = _node(event, "id", "object", "created", "model")
    for choice in chunk.each("choices", "index", finish_reason=None):
        index, delta = choice.get("index"), choice.at("delta")
        yield choice.piece("text", index, "text")
        for key in ("content", "refusal", "reasoning", "reasoning_content"):
            yield delta.piece(key, index, key)
        for part in objects(delta.get("content")):
            if part.get("type") == "text":
                yield delta.piece("content", index, "content")._replace(holder=part, key="text")
        for outer, key in (("audio", "transcript"), ("function_call", "arguments")):
            yield delta.at(outer).piece(key, index, outer)
        for call in delta.each("tool_calls", "index"):
            outer, key = ("custom", "input") if call.get("custom") else ("function", "arguments")
            yield call.at(outer).piece(key, index, "call", call.get("index"))
        for outer, key in (("thinking_blocks", "thinking"), ("reasoning_details", "text")):
            for block in delta.each(outer, "type", "index", "id", "format"):
                yield block.thought(key, index, outer)
        if delta.get("content") or delta.get("tool_calls"):
            yield from (End((index, key)) for key in _REASONING)
        if choice.get("finish_reason"):
            yield End((index,))


def _messages(event: Object) -> Iterator[Piece | End]:
    kind, index = event.get("type"), event.get("index")
    if kind in ("content_block_start", "content_block_delta"):
        block = obj(event.get("delta") or event.get("content_block"))
        if block.get("signature"):
            yield End((index,), signed=True)
            return
        carrier = _node({"delta": block}, type="content_block_delta", index=index)
        for key, its_type in _MESSAGES_DELTAS.items():
            yield carrier.at("delta", type=its_type).piece(key, index, signable=key == "thinking")
    elif kind == "content_block_stop":
        yield End((index,))
    elif kind in ("message_delta", "message_stop", "error"):
        yield End()


def _responses(event: Object) -> Iterator[Piece | End]:
    kind, item = string(event.get("type")), event.get("output_index", event.get("item_id"))
    if kind.endswith(".delta") and kind != "response.audio.delta":
        within = map(event.get, ("content_index", "summary_index", "command_index"))
        yield _node(event, *event).piece("delta", item, kind, *within)
    elif kind.endswith(".done") and item is not None:
        yield End((item,))
    elif kind in (*ENDINGS, "response.failed", "error"):
        yield End()


def _interactions(event: Object) -> Iterator[Piece | End]:
    kind, index = event["event_type"], event.get("index")
    if kind == "step.delta":
        delta = _node(event, "event_type", "index").at("delta", type=obj(event.get("delta")).get("type"))
        yield delta.piece("text", index, "text")
        yield delta.piece("arguments", index, "arguments")
        yield delta.at("content", type="text").piece("text", index, "content")
    elif kind == "step.stop":
        yield End((index,))
    elif kind in ("interaction.completed", "error"):
        yield End()


def _gemini(event: Object) -> Iterator[Piece | End]:
    if "event_type" in event:
        yield from _interactions(event)
    for place, candidate in enumerate(_node(event, "modelVersion", "responseId").each("candidates")):
        index = candidate.fields.get("index", place)
        content = _node(candidate.fields, within=candidate.carry, index=index).at("content", role="model")
        for part in content.each("parts", "thought"):
            yield part.piece("text", index, "text", bool(part.get("thought")))
            if type(part.get("functionCall")) is dict:
                yield End((index, "text"))
                call = part.at("functionCall", willContinue=True)
                for argument in call.each("partialArgs", "jsonPath", "willContinue"):
                    channel = (index, "call", argument.get("jsonPath"))
                    yield argument.piece("stringValue", *channel)
                    if not argument.get("willContinue"):
                        yield End(channel)
        if candidate.get("finishReason"):
            yield End((index,))


def _bedrock(event: Object) -> Iterator[Piece | End]:
    if block := obj(event.get("contentBlockDelta")):
        index = block.get("contentBlockIndex")
        delta = _node(event).at("contentBlockDelta", contentBlockIndex=index).at("delta")
        yield delta.piece("text", index)
        yield delta.at("toolUse").piece("input", index)
        yield delta.at("reasoningContent").thought("text", index)
    elif "contentBlockStop" in event:
        yield End((obj(event["contentBlockStop"]).get("contentBlockIndex"),))
    elif "messageStop" in event:
        yield End()
    else:
        yield from (_chat if "choices" in event else _messages)(event)


def _ollama(event: Object) -> Iterator[Piece | End]:
    line = _node(event, "model", "created_at", done=False)
    message = line.at("message", role="assistant", content="")
    yield from (message.piece(key, key) for key in ("thinking", "content"))
    yield line.piece("response", "response")
    if event.get("done") or event.get("error") or message.get("tool_calls"):
        yield End()


#: By format: the running texts in an event.
PIECES: dict[str, Callable[[Object], Iterator[Piece | End]]] = {
    "chat": _chat,
    "messages": _messages,
    "responses": _responses,
    "conversations": _responses,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "ollama": _ollama,
}
