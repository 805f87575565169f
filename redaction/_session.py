"""One conversation: fields are read, their mentions gathered into entities, and each decided once."""

import json
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from redaction._errors import RedactionError, RedactionTimeout
from redaction._fields import Field, Parts, role_of_id
from redaction._placeholders import Placeholders
from redaction._types import Entity, Found, RedactedJson, RedactedMessages, RedactedText, Span, Text, check

if TYPE_CHECKING:
    from redaction._reading import Reader

Message = Mapping[str, Any]
_Result = TypeVar("_Result")
_MOST_ENTITIES = 1000
# Upper estimates of what CPython spends on a memory, and on a text in it beside its characters.
_MEMORY_BYTES, _TEXT_BYTES = 500, 200


@dataclass(frozen=True, slots=True, repr=False)
class Memory:
    """What a session has learned, for a later one to go on from. It holds raw text: never store it."""

    entities: Mapping[tuple[str, str], Entity] = field(default_factory=dict)
    #: What awaits an answer, by the role that will give it or the id of a tool call.
    questions: Mapping[str, str] = field(default_factory=dict)
    own_texts: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entities)

    def __or__(self, later: "Memory") -> "Memory":
        """The entities of both. Of too many, the first and the last: who the customer is, and what is new."""
        items = list({**self.entities, **later.entities}.items())
        del items[_MOST_ENTITIES // 2 : -_MOST_ENTITIES // 2]
        return Memory(dict(items))

    @property
    def size(self) -> int:
        """In bytes, at most."""
        values = (2 * entity.value for entity in self.entities.values())
        texts = (*values, *self.questions.values(), *self.own_texts)
        return _MEMORY_BYTES + sum(_TEXT_BYTES + len(text) * (1 if text.isascii() else 4) for text in texts)


class Session:
    """Made by `Redactor.session`, for one thread. Every method raises only `RedactionError`."""

    def __init__(self, reader: "Reader", placeholders: Placeholders, memory: Memory) -> None:
        from redaction import _dialogue, _entities  # Heavy: the rules.

        #: How many values of each kind have been replaced.
        self.counts: Counter[str] = Counter()
        self._reader, self._placeholders = reader, placeholders
        self._dialogue = _dialogue.Dialogue(reader, memory.questions)
        self._entities = _entities.Entities(reader, memory.entities, memory.own_texts)
        #: The app's texts of this session, and those that are not yet among them, as they are stored.
        self._own_stored: set[str] = set()
        self._own_fields: list[Field] = []

    @property
    def memory(self) -> Memory:
        entities = self._entities
        return Memory(dict(entities.all), dict(self._dialogue.questions), tuple(entities.own_texts))

    @property
    def has_learned(self) -> bool:
        """Whether what was redacted before this session began may need mending."""
        return self._entities.has_learned

    def redact(self, text: str, *, timeout: float | None = None) -> RedactedText:
        """Redact a text. If it is JSON, the result is too."""
        if not isinstance(text, str):
            raise RedactionError(f"redact takes a str, not {type(text).__name__}. For JSON, use redact_json.")

        def work(deadline: float | None) -> RedactedText:
            only = Field(self._reader.hook(text))
            counts = self._decide([only], deadline)
            return RedactedText(self._placeholders.apply(only), _spans(only, text), counts)

        return _guarded(work, timeout)

    def redact_json(self, value: Any, *, timeout: float | None = None) -> RedactedJson:
        """Redact a copy of a JSON value. What is found in one of its strings goes from all of them."""
        return _guarded(lambda deadline: self._redact_json(value, "", deadline), timeout)

    def redact_message(self, message: Message, *, timeout: float | None = None) -> dict[str, Any]:
        """Redact a copy of the conversation's next message."""
        return self.redact_messages([message], timeout=timeout).messages[0]

    def redact_messages(
        self,
        messages: Sequence[Message],
        *,
        beside: Any = None,
        earlier: Sequence[Message] = (),
        timeout: float | None = None,
    ) -> RedactedMessages:
        """Redact the next messages as one with any JSON that goes `beside` them, such as their tools.

        `earlier` are the messages before them, already redacted, where this session has not seen those.
        """
        if not all(isinstance(each, Mapping) and isinstance(each.get("role"), str) for each in messages):
            raise RedactionError("A message must be a mapping with a role, as in chat completions.")

        def work(deadline: float | None) -> RedactedMessages:
            # All that they can tell of these: the app's own words, and the question now being answered.
            context = [*(turn for turn in earlier[:-1] if turn["role"] == "system"), *earlier[-1:]]
            past = json.dumps(earlier) if earlier else ""
            result = self._redact_json([context, messages, beside], past, deadline)
            return RedactedMessages(result.value[1], result.value[2], result.counts)

        return _guarded(work, timeout)

    def redact_texts(
        self,
        texts: Sequence[Text],
        *,
        replace: Callable[[Found], str] | None = None,
        timeout: float | None = None,
    ) -> list[str]:
        """Redact the next texts as one. `replace` writes each, with something other than placeholders."""

        def work(deadline: float | None) -> list[str]:
            hook = self._reader.hook
            fields = [
                Field(hook(each.text), each.role, "", each.role != "id", call=each.call) for each in texts
            ]
            self._decide(fields, deadline)
            if replace:
                return [replace(Found(each.text, each.role, each.edits)) for each in fields]
            return list(map(self._placeholders.apply, fields))

        return _guarded(work, timeout)

    def redact_ids(self, ids: Sequence[str], *, timeout: float | None = None) -> list[str]:
        """The app's names for things, such as a model, which a customer called Gemma must not take along."""
        return self.redact_texts([Text(each, role_of_id(each)) for each in ids], timeout=timeout)

    def mend(self, text: str, *, timeout: float | None = None) -> str:
        """A text that was redacted earlier, less the values that have become known since."""
        return str(_guarded(lambda deadline: self._mend(text, deadline), timeout))

    def mend_message(self, message: Message, *, timeout: float | None = None) -> dict[str, Any]:
        return dict(_guarded(lambda deadline: self._mend(message, deadline), timeout))

    def notes(self) -> dict[str, dict[str, str]]:
        """By `kind:suffix`, what a surrogate needs to know of each placeholder written so far."""
        return _guarded(lambda _: self._entities.notes(self._placeholders), None)

    def _redact_json(self, value: Any, past: str, deadline: float | None) -> RedactedJson:
        parts = Parts(value, self._reader.hook, self._reader.is_kept)
        if past:  # This process may not be the one that saw it.
            self._entities.recognise(parts.fields, past, self._placeholders, deadline)
        counts = self._decide(parts.fields, deadline)
        return RedactedJson(parts.joined(self._placeholders), counts)

    def _decide(self, fields: list[Field], deadline: float | None) -> dict[str, int]:
        self._dialogue.read(fields, deadline)
        self._entities.decide(fields, deadline)
        self._entities.spread(fields, deadline)
        self._own_fields += (each for each in fields if each.is_own)
        kinds = [edit.kind for each in fields for edit in each.edits]
        self.counts.update(kinds)
        return dict(Counter(kinds)) if kinds else {}

    def _mend(self, value: Any, deadline: float | None) -> Any:
        # Nothing says whose text this was, but the app's own is resent with every turn, and so is up to date.
        self._own_stored.update(map(self._placeholders.apply, self._own_fields))
        self._own_fields.clear()
        parts = Parts(value, str, None)
        fields = [each for each in parts.fields if each.role != "id" and each.text not in self._own_stored]
        for each in fields:
            each.role = "stored"
        self._entities.spread(fields, deadline)
        return parts.joined(self._placeholders)


def _spans(read: Field, original: str) -> list[Span]:
    """Where each edit lies in the text as it was before the hook. What the hook wrote has no span."""
    spans, absent, done = [], set(), 0
    ends, is_hooked = [mention.end for mention in read.found], read.text != original
    for start, end, kind, _, _ in read.edits:
        why = read.found[min(bisect_right(ends, start), len(ends) - 1)]
        if is_hooked:
            value = read.text[start:end]
            if value in absent or (start := original.find(value, done)) < 0:
                absent.add(value)
                continue
            done = end = start + len(value)
        spans.append(span := Span(start, end, kind))
        span.rule, span.score = why.rule, round(why.score, 2)
    return spans


def _guarded(work: Callable[[float | None], _Result], timeout: float | None) -> _Result:
    """Run `work`, and let out only an error that says where it failed, never on what."""
    failure: RedactionError
    try:
        deadline = None if timeout is None else time.monotonic() + timeout
        check(deadline)
        result = work(deadline)
        check(deadline)
        return result
    except RedactionTimeout:
        failure = RedactionTimeout(f"Redaction ran past its timeout of {timeout} s.")
    except Exception as error:
        step = error.__traceback__
        while step and step.tb_next:
            step = step.tb_next
        assert step
        place = (
            f"{step.tb_frame.f_globals.get('__name__')}.{step.tb_frame.f_code.co_name}, line {step.tb_lineno}"
        )
        failure = RedactionError(f"Redaction failed: {type(error).__name__} in {place}.")
    # Raised out here so that the original, whose message may quote the text, is not chained to it.
    raise failure
