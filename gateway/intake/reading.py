"""A call's bytes, a posted trace and an imported row all become an Exchange here."""

import re
import time
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gateway import wire
from gateway.core.call import Call
from gateway.core.context import Context
from gateway.core.keyed import USER_LABEL
from gateway.core.reasons import Skip, Skipped
from gateway.core.values import Json, map_texts
from gateway.intake.exchange import Exchange
from gateway.wire import Answer, Message, Prompt
from gateway.wire.content import others
from gateway.wire.draft import queued_id
from gateway.wire.encoding import decode
from gateway.wire.formats import chat
from gateway.wire.media import without_media

_DEEPEST = 200
_SALVAGED_BYTES = 1 << 20
# Every API opens its stream with events that hold no token yet.
_FIRST_TOKEN = re.compile(
    rb'"(?:content|delta|text|refusal|arguments|partial_json|thinking|reasoning|reasoning_content)": ?"[^"]'
    rb'|"(?:tool_calls": ?\[\s*\{|tool_use"|function_call"|functionCall"|toolUse")'
)
_STREAMED = re.compile(r"event-?stream|ndjson")
#: What the chat API's reader takes from a message. A posted one keeps its other fields.
_READ = ("role", "content", "tool_calls", "function_call", "tool_call_id", "is_error")

_less_media = partial(map_texts, without_media)


class Posted(NamedTuple):
    #: A body of `POST /api/loop/traces`, checked.
    trace: Json
    #: 0 for a row that doesn't say.
    started_at: float
    user: str | None = None
    imported: bool = False


def read_call(call: Call, bounds: wire.Bounds) -> Exchange:
    """One that can't be read comes back too, since it still has a span or a tombstone to leave."""
    prompt = Prompt("", [])
    try:
        prompt = _read_prompt(call, bounds)
        if call.route == "conversations":
            return _exchange(call, prompt)
        if not 200 <= call.status < 300:
            raise Skipped(Skip.UPSTREAM_ERROR)
        if prompt.partly_unseen:
            raise Skipped(Skip.MISSING_HISTORY)
        answer = wire.read_answer(
            call.route, prompt, call.response, call.response_encoding, call.content_type, bounds
        )
        if answer.postponed and call.context.opted_out:
            raise Skipped(answer.postponed)
    except Skipped as skipped:
        return _exchange(call, prompt, unread=skipped.reason)
    return _exchange(call, prompt, answer)


def salvage(call: Call, most_bytes: int) -> Exchange:
    """As much of an opt-out's request as can be read, whatever the limits. `unread` if that isn't all."""
    bounds = wire.Bounds(most_bytes, _DEEPEST, most_bytes)
    with suppress(Skipped):
        return _exchange(call, _read_prompt(call, bounds))
    prompt = Prompt("", [])
    if call.request and call.route != "conversations":
        from pydantic_core import from_json  # It is large, and a cut request is rare.

        with suppress(Skipped, ValueError):
            start = decode(call.request, call.request_encoding, most_bytes)[0][:_SALVAGED_BYTES]
            mended = wire.dumps(from_json(start, allow_partial=True))
            prompt = wire.read_prompt(call.route, mended, "", bounds)
    return _exchange(call, prompt, unread=Skip.INCOMPLETE)


def read_posted(posted: Posted) -> Exchange:
    trace, labels = posted.trace, posted.trace.get("labels", ())
    reply = _message({"role": "assistant", "tool_calls": trace.get("tool_calls")})
    names = {at: each.get("name") for at, each in enumerate(trace["messages"]) if each["role"] == "user"}
    messages, tools = list(map(_message, trace["messages"])), _less_media(trace.get("tools", []))
    return Exchange(
        trace.get("request_id", ""),
        trace["deployment_id"],
        Context(trace.get("conversation_id"), posted.user, tuple(labels)),
        Prompt(trace["model"], messages, tools, others=others(names)),
        Answer(
            without_media(trace["completion"]),
            reply.get("tool_calls", []),
            trace.get("model_version"),
            prompt_tokens=trace.get("prompt_tokens"),
            completion_tokens=trace.get("completion_tokens"),
        ),
        posted.started_at,
        time.time(),
        time.monotonic(),
        latency_ms=trace.get("latency_ms"),
        metadata=_less_media(trace.get("metadata", {})),
        feedback=trace.get("feedback"),
        user_label=None if posted.user else next(filter(USER_LABEL.fullmatch, labels), None),
        imported=posted.imported,
    )


def _exchange(
    call: Call, prompt: Prompt, answer: Answer | None = None, unread: Skip | None = None
) -> Exchange:
    size = call.size
    if answer and (call.request_encoding or call.response_encoding):
        texts = (prompt.messages, prompt.tools, answer.completion, answer.tool_calls)
        size = max(size, len(wire.dumps(texts)))
    return Exchange(
        call.sample_id,
        call.source,
        call.context.over(Context(prompt.conversation_id, prompt.user)),
        prompt,
        answer,
        call.started_at,
        call.started_at + call.seconds,
        call.clock,
        call._replace(request=b"", response=b"", arrivals=()),
        size,
        round(call.seconds * 1000),
        _first_token_ms(call),
        dict(call.context.metadata),
        unread=unread,
    )


def _message(given: Json) -> Message:
    """As it would have been read in a call."""
    read = chat.read_request({"messages": [{name: given.get(name) for name in _READ}]}).messages
    rest: Json = _less_media({name: value for name, value in given.items() if name not in _READ})
    return (read[0] if read else {"role": "assistant", "content": ""}) | rest


def _read_prompt(call: Call, bounds: wire.Bounds) -> Prompt:
    """The request's body, with what only its path says."""
    endpoint = wire.recognise("POST", call.path, True) or wire.recognise("GET", call.path, True)
    if endpoint and endpoint.use == "fetch":
        return Prompt("", [], previous_response_id=queued_id(endpoint.named_id), stored=True, fetches=True)
    if endpoint and endpoint.use == "unread":
        raise Skipped(Skip.UNSUPPORTED_API)
    prompt = wire.read_prompt(call.route, call.request, call.request_encoding, bounds)
    if endpoint and call.route == "conversations":
        thread = endpoint.named_id or wire.read_id(call.response, call.response_encoding, bounds)
        return replace(prompt, conversation_id=thread, provider_conversation=thread)
    return replace(prompt, model=endpoint.model) if endpoint and not prompt.model else prompt


def _first_token_ms(call: Call) -> int | None:
    if not _STREAMED.search(call.content_type) or not call.arrivals:
        return None
    token = None if call.response_encoding else _FIRST_TOKEN.search(call.response)
    offset = token.end() if token else 0
    sizes, times = call.arrivals[::2], call.arrivals[1::2]
    return round(1000 * times[min(bisect_left(sizes, offset), len(times) - 1)])
