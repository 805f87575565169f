"""An answer while it is being read, and the one judgement of whether it counts as an answer."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from gateway.core.reasons import Skip, Skipped
from gateway.wire.content import distinct, finished, tool_call
from gateway.wire.jsonio import Object, count, identifier, obj, parsed, string
from gateway.wire.readings import Answer, Prompt

_LENGTH = frozenset(
    {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
    | {"token_limit", "context_length", "max_messages"}
)
_FILTERED = re.compile(r"filter|refusal|safety|recitation|prohibited|blocklist|spii|sensitive|guardrail")
_FAILED = re.compile(r"error|fail|malformed|insufficient_system_resource|unexpected_tool_call")
_CUT = re.compile(
    r"abort|cancel|time_?out|time_limit|incomplete|interrupt|steered|deadline|pause|continuation"
)
_MOST_CALLS = 10_000
_PAUSES = ("pause_turn", "compaction", "server_timeout")
_DETAILS = ("cached_tokens", "reasoning_tokens", "thinking_tokens")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+(?:(")|\\?\Z)', re.DOTALL)


def is_cut(arguments: str) -> bool:
    """Whether the text opens a JSON array or object and stops before closing it."""
    if not arguments.lstrip().startswith(("{", "[")):
        return False
    bare = _JSON_STRING.sub(lambda match: "" if match[1] else "{", arguments)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def joined(pieces: list[str]) -> str:
    """A text from its deltas. Some servers send all the text so far in each, or all again at the end."""
    pieces = [piece for piece in pieces if piece]
    if len(pieces) < 2:
        return "".join(pieces)
    first, last = pieces[0], pieces[-1]
    # Ordinary deltas can grow too, where they repeat one mark or syllable, or are only two.
    grows = all(new.startswith(old) for old, new in pairwise(pieces)) and last.replace(first, "")
    if grows and first.strip() and (len(pieces) > 2 or len(first) > 3 or last[len(first)].isspace()):
        return last
    earlier = "".join(pieces[:-1])
    return last if len(pieces) > 2 and len(last) > 15 and earlier == last else earlier + last


def joined_arguments(pieces: list[str]) -> str:
    """Likewise for JSON, where parsing shows what was meant."""
    whole = "".join(pieces)
    if len(pieces) < 2 or parsed(whole) is not None or not parsed(last := pieces[-1]):
        return whole
    return last if last.startswith((pieces[-2], "".join(pieces[:-1]))) else whole


def queued_id(response_id: str) -> str:
    """Names a background request's turn, as it stands before its answer has been fetched."""
    return f"queued {response_id}"


def check_for_error(body: Object) -> None:
    error = body.get("error")
    # Some servers always send the object, with its fields blank.
    failed = any(error.values()) if type(error) is dict else error
    flat = ("message" in body or "detail" in body or "errors" in body) and _is_flat_error(body)
    if failed or flat or body.get("type") == "error" or body.get("object") == "error":
        raise Skipped(Skip.UPSTREAM_ERROR)


def _is_flat_error(body: Object) -> bool:
    if body.get("choices") or "type" in body or "output" in body or "index" in body:
        return False
    return bool(string(body.get("message")) or body.get("detail") or body.get("errors"))


@dataclass(slots=True, repr=False)
class ToolCall:
    id: Any
    name: Any
    arguments: Any
    #: A custom tool's input, which is not JSON.
    free_text: bool = False

    def shaped(self) -> Object:
        return tool_call(self.id, self.name, self.arguments, free_text=self.free_text)


@dataclass(slots=True, repr=False)
class Draft:
    text: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    model: str = ""
    response_id: str = ""
    #: By an item's id, the id of the call that it is. Empty for a text.
    items: dict[str, str] = field(default_factory=dict)
    provider_conversation: str | None = None
    #: The provider's own word for why it stopped.
    stop: str = ""
    #: Whether the provider said that the answer was over.
    ended: bool = False
    usage: dict[str, int] = field(default_factory=dict)

    def note(self, body: Object) -> None:
        """Take the model, id and token counts from a body or an event. Later counts replace earlier ones."""
        if not self.model:
            self.model = identifier(body.get("model"))
        if not self.response_id:
            self.response_id = identifier(body.get("id"))
        if usage := body.get("usage"):
            self.note_usage(obj(usage))

    def note_usage(self, usage: Object) -> None:
        for name, value in usage.items():
            if name.endswith("_tokens_details"):
                self.note_usage({key: n for key, n in obj(value).items() if key in _DETAILS})
            # Some servers fill the counts that an event does not carry with zero.
            elif (number := count(value)) is not None and (number or name not in self.usage):
                self.usage[name] = number

    def note_counts(self, body: Object, **keys: str) -> None:
        """For an API with names of its own: each of the usual names is given the key that it has there."""
        self.note_usage({name: body.get(key) for name, key in keys.items()})

    def answer(self, prompt: Prompt) -> Answer:
        stop = self.stop.lower()
        if _FILTERED.search(stop):
            raise Skipped(Skip.CONTENT_FILTER)
        if _FAILED.search(stop):
            raise Skipped(Skip.UPSTREAM_ERROR)
        if not self.ended and prompt.background and self.response_id:
            return Answer("", response_id=queued_id(self.response_id), postponed=Skip.BACKGROUND)
        if not self.ended and prompt.fetches:
            raise Skipped(Skip.BACKGROUND)
        paused = stop in _PAUSES and prompt.stored and not self.calls
        if not self.ended or (_CUT.search(stop) and not paused):
            raise Skipped(Skip.INCOMPLETE)
        self._check_calls(out_of_tokens=stop in _LENGTH)
        text = "".join(self.text)
        echoed = prompt.prefill_echoed and text.startswith(prompt.prefill)
        completion = finished(text if echoed else prompt.prefill + text, cut=stop in _LENGTH)
        if not self.calls and not completion.strip() and not paused:
            raise Skipped(Skip.EMPTY)
        calls = distinct([call.shaped() for call in self.calls])
        numbers = {call["id"]: number for number, call in enumerate(calls) if call["id"]}
        return Answer(
            completion=completion,
            tool_calls=calls,
            model=self.model or None,
            response_id=self.response_id or None,
            items={item: numbers.get(call_id) for item, call_id in self.items.items() if item},
            provider_conversation=self.provider_conversation,
            postponed=Skip.INCOMPLETE if paused else None,
            finish_reason="length" if stop in _LENGTH else "tool_calls" if self.calls else "stop",
            prompt_tokens=self._prompt_tokens(),
            completion_tokens=self._tokens("completion_tokens", "output_tokens"),
            cached_tokens=self._tokens(
                "cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens", "num_cached_tokens"
            ),
            cache_write_tokens=self._tokens("cache_creation_input_tokens") or None,
            reasoning_tokens=self._tokens("reasoning_tokens", "thinking_tokens"),
        )

    def _check_calls(self, *, out_of_tokens: bool) -> None:
        if len(self.calls) > _MOST_CALLS:
            raise Skipped(Skip.TOO_LARGE)
        if out_of_tokens and self.calls:
            last = self.calls[-1]
            # Only JSON text that reaches its closing brace shows that the limit fell after the call.
            if last.free_text or type(last.arguments) is not str or not last.arguments.rstrip().endswith("}"):
                raise Skipped(Skip.INCOMPLETE)
        for call in self.calls:
            # Some servers say `tool_calls` even when the token limit cut the arguments.
            if not call.free_text and type(call.arguments) is str and is_cut(call.arguments):
                raise Skipped(Skip.INCOMPLETE)
            if not identifier(call.name):
                raise Skipped(Skip.UNREADABLE)

    def _tokens(self, *names: str) -> int | None:
        return next((self.usage[name] for name in names if name in self.usage), None)

    def _prompt_tokens(self) -> int | None:
        usage = self.usage
        if "prompt_tokens" in usage or "input_tokens" not in usage:
            return usage.get("prompt_tokens")
        # Anthropic counts the cached part of a prompt apart from the rest.
        cached = usage.get("cache_read_input_tokens", 0) + usage.get("cache_creation_input_tokens", 0)
        return usage["input_tokens"] + cached
