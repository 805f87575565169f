"""Ollama's own API, which is Chat Completions with other names and no ids."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from gateway.core.reasons import Skip, Skipped
from gateway.wire import content
from gateway.wire.draft import Draft, check_for_error, joined
from gateway.wire.format import Format, Path
from gateway.wire.formats import chat
from gateway.wire.jsonio import Object, listed, obj, objects, string
from gateway.wire.readings import Prompt


def read_request(request: Object) -> Prompt:
    turns: list[Object] = []
    given = objects(request.get("messages"))
    for are_results, run in groupby(given, lambda turn: turn.get("role") == "tool"):
        if are_results and turns:
            called = [call.name for call in chat.calls_of(turns[-1])]
            turns += content.in_call_order(list(run), "tool_name", called)
        else:
            turns += run
    turns = [_with_images(turn) if turn.get("images") else turn for turn in turns]
    prompt = chat.read_request({**request, "messages": turns}, continues=True)
    wanted = content.json_format(request["format"]) if request.get("format") else None
    return replace(prompt, response_format=wanted, prefill_echoed=False)


def _with_images(turn: Object) -> Object:
    images = [{"type": "image"} for _ in listed(turn["images"])]
    return {**turn, "content": [{"type": "text", "text": turn.get("content")}, *images]}


def read_events(events: Iterable[Object], prompt: Prompt) -> Draft:
    draft = Draft()
    for event in events:
        check_for_error(event)
        if "done" not in event:
            raise Skipped(Skip.UNREADABLE)
        message = obj(event.get("message"))
        draft.note(event)
        draft.text.append(string(message.get("content")))
        draft.calls += chat.calls_of(message)
        if event["done"]:
            draft.ended, draft.stop = True, string(event.get("done_reason"))
            draft.note_counts(event, prompt_tokens="prompt_eval_count", completion_tokens="eval_count")
            break
    draft.text = [joined(draft.text)]
    return draft


FORMAT = Format(
    "ollama",
    "ollama",
    (
        Path("/api/chat", keys="model messages role"),
        Path("/api/generate", "unread", keys="model prompt"),
        Path("/api/(?:embed|embeddings)", "text", keys="model input|prompt"),
    ),
    read_request,
    read_events,
    lambda body, prompt: None,
)
