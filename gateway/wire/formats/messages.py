"""Anthropic's Messages API."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gateway.core.reasons import Skip, Skipped
from gateway.wire import content
from gateway.wire.draft import Draft, ToolCall, check_for_error, joined, joined_arguments
from gateway.wire.format import Format, Path
from gateway.wire.jsonio import Object, count, identifier, listed, obj, objects, parsed, string
from gateway.wire.readings import Message, Prompt
from gateway.wire.sse import DONE

#: Tools whose schema Anthropic supplies but which the client runs.
_CLIENT_TOOLS = ("custom", "function", "bash_", "text_editor_", "computer_", "memory_", "wait_")
_JOINED_IDS = re.compile(r"user_([0-9a-zA-Z]+)_account_([\w-]{0,64}?)_session_([\w-]+)")
_VERTEX = "/publishers/anthropic/models/"


def read_request(request: Object) -> Prompt:
    turns, thread = objects(request.get("messages")), obj(request.get("thread"))
    previous = identifier(thread.get("previous_message_id")) or None
    if not turns and not previous:
        raise Skipped(Skip.UNREADABLE)
    # A thread keeps the system prompt and the tools that it was created with.
    messages, prefill = history(None if previous else request.get("system"), turns)
    tools: list[Object] = []
    for spec in [*objects(request.get("tools")), *_added_tools(turns)]:
        if "input_schema" in spec or (string(spec.get("type")) or "custom").startswith(_CLIENT_TOOLS):
            tools += content.openai_tools({**spec, "type": "custom"})
    user, session = _user_and_session(identifier(obj(request.get("metadata")).get("user_id")))
    output_format = obj(request.get("output_config")).get("format") or request.get("output_format")
    return Prompt(
        model=string(request.get("model")),
        messages=messages,
        tools=content.latest(tools),
        response_format=content.response_format(output_format),
        user=user or content.user_of(request),
        conversation_id=content.conversation_of(request) or session or None,
        previous_response_id=previous,
        inherits_tools=bool(previous),
        stored=bool(thread),
        prefill=prefill,
    )


def history(system: Any, turns: list[Object]) -> tuple[list[Message], str]:
    """The messages, and the text of a closing assistant turn, from which the answer carries on."""
    instructions = content.written(system)
    messages: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    # Assistant turns in a row are one: a prefill and its sequel, or the halves of a paused turn.
    text: list[str] = []
    calls: list[Object] = []
    for turn in turns:
        role, blocks = content.role_of(turn.get("role")), turn.get("content")
        if role != "assistant":
            messages += content.assistant_turn("".join(text), calls)
            messages += _other_turn("system" if role == "system" else "user", blocks)
            text, calls = [], []
            continue
        # A compaction block is the provider's summary, and all that the model sees of the turns before it.
        for block in objects(blocks):
            if block.get("type") == "compaction" and (block.get("content") or block.get("encrypted_content")):
                summary = content.written(block.get("content")) or content.COMPACTED
                messages.append({"role": "system", "content": summary})
        text.append(content.spoken(blocks))
        calls += [call.shaped() for call in _calls(blocks)]
    last = "".join(text)
    return (messages + content.assistant_turn(last, calls), "") if calls else (messages, last)


def _added_tools(turns: list[Object]) -> Iterator[Object]:
    for turn in turns:
        for block in objects(turn.get("content")):
            for change in [block, *objects(block.get("tool_changes"))]:
                if change.get("type") == "tool_addition":
                    yield from objects(obj(change.get("tool")).get("definition"))


def _user_and_session(user_id: str) -> tuple[str, str]:
    """Claude Code packs its device, account and session into the user's id."""
    if match := _JOINED_IDS.fullmatch(user_id):
        return match[2] or match[1], match[3]
    ids = obj(parsed(user_id)) if user_id.startswith("{") else {}
    user = identifier(ids.get("account_uuid")) or identifier(ids.get("device_id")) or user_id
    return user, identifier(ids.get("session_id"))


def _other_turn(role: str, blocks: Any) -> list[Message]:
    """Results come first, since the chat shape wants them straight after their calls."""
    messages: list[Message] = []
    rest = []
    for block in listed(blocks):
        if obj(block).get("type") == "tool_result":
            call_id = block.get("tool_use_id")
            messages.append(content.tool_turn(call_id, block.get("content"), block.get("is_error")))
        else:
            rest.append(block)
    text = content.written(rest)
    if text or (role == "user" and not messages):
        messages.append({"role": role, "content": text})
    return messages


def _calls(blocks: Any) -> list[ToolCall]:
    return [
        ToolCall(block.get("id"), block.get("name"), block.get("input"))
        for block in objects(blocks)
        if block.get("type") == "tool_use"
    ]


def read_body(body: Object, prompt: Prompt) -> Draft | None:
    if body.get("type") == "message_start":
        return None
    if "content" not in body:
        raise Skipped(Skip.UNREADABLE)
    blocks = body["content"]
    draft = Draft([content.spoken(blocks)], _calls(blocks), stop=string(body.get("stop_reason")), ended=True)
    draft.note(body)
    for block in objects(body.get("incomplete_content")):
        if block.get("type") == "incomplete_tool_use":
            draft.ended = False
        elif block.get("type") == "incomplete_text":
            draft.text.append(string(block.get("text")))
    if draft.calls and obj(listed(blocks)[-1]).get("type") != "tool_use":
        # Something followed the last call, so no token limit cut it; the draft sees that from its text.
        draft.calls[-1].arguments = draft.calls[-1].shaped()["function"]["arguments"]
    return draft


def read_events(events: Iterable[Object], prompt: Prompt) -> Draft:
    draft = Draft()
    blocks: list[tuple[Object, list[str]]] = []
    by_index: dict[int | None, tuple[Object, list[str]]] = {}
    for event in events:
        if event is DONE:
            break
        check_for_error(event)
        kind = event.get("type")
        index = count(event.get("index"))
        if kind == "content_block_delta":
            delta = obj(event.get("delta"))
            piece = string(delta.get("text")) or string(delta.get("partial_json"))
            if piece and index not in by_index:
                if "text" not in delta:
                    raise Skipped(Skip.UNREADABLE)
                by_index[index] = ({"type": "text"}, [])
                blocks.append(by_index[index])
            if piece:
                by_index[index][1].append(piece)
        elif kind == "content_block_start":
            by_index[index] = by_index[None] = (obj(event.get("content_block")), [])
            blocks.append(by_index[index])
        elif kind == "content_block_stop":
            if event.get("incomplete") and index in by_index and by_index[index][0].get("type") == "tool_use":
                by_index[index][1][:] = ["{"]  # The provider's word that the arguments were cut.
        elif kind == "message_start":
            message = obj(event.get("message"))
            if draft.response_id and identifier(message.get("id")) != draft.response_id:
                draft, blocks, by_index = Draft(), [], {}  # A relay began again with another message.
            draft.note(message)
            draft.stop = string(message.get("stop_reason"))
            blocks += [(block, []) for block in objects(message.get("content"))]
        elif kind == "message_delta":
            draft.note(event)
            if stop := string(obj(event.get("delta")).get("stop_reason")):
                draft.stop, draft.ended = stop, True
        elif kind == "message_stop":
            draft.note(event)
            draft.ended = True
            break
    for block, deltas in blocks:
        if block.get("type") == "tool_use":
            arguments = joined_arguments(deltas) or block.get("input")
            draft.calls.append(ToolCall(block.get("id"), block.get("name"), arguments))
        elif block.get("type") == "text":
            draft.text += [string(block.get("text")), joined(deltas)]
        elif block.get("type") == "fallback":
            draft.model = identifier(obj(block.get("to")).get("model")) or draft.model
    return draft


FORMAT = Format(
    "messages",
    "anthropic",
    (
        Path("/messages", keys="model messages role|thread", common=True),
        Path("/messages/count_tokens", "text", keys="model messages"),
        Path("/messages/batches", "held", keys="model messages"),
        Path("/messages/batches/(?=msgbatch_){id}/results", "held", method="GET"),
        Path("/sessions", "held", keys="agent environment_id", common=True),
        Path("/sessions/(?=sesn_){id}/events", "held"),
        Path("/sessions/(?=sesn_){id}/events(?:/stream)?", "held", method="GET"),
        Path("/v1/complete", "unread", keys="model prompt"),
        Path(_VERTEX + "count-tokens:rawPredict", "text", provider="gemini"),
        Path(_VERTEX + "{model}:(?:rawPredict|streamRawPredict)", provider="gemini"),
    ),
    read_request,
    read_events,
    read_body,
)
