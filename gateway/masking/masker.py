"""Masking a request before it goes upstream. It needs the redactor, so it runs in a worker."""

import hashlib
import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

from gateway import wire
from gateway.config import Config
from gateway.core.context import Context
from gateway.core.errors import Refusal
from gateway.core.keyed import Keyed
from gateway.core.reasons import Skip, Skipped
from gateway.core.recent import Recent
from gateway.masking.call import Masked
from gateway.masking.questions import Question
from gateway.masking.request import Request
from gateway.masking.running_text import StandIns
from gateway.masking.stand_ins import StandInMaker
from gateway.redacting.redactors import Redactors
from gateway.wire import Endpoint, Prompt
from gateway.wire.jsonio import string
from redaction import Memory, Text

_MEMORY_BYTES = 32 << 20
_ENTRY_BYTES = 150
_HELD_SECONDS, _SEEN_SECONDS = 24 * 3600, 3600
_TICKET = "ticket "
_GOOGLES_PARENTS = ("previous_interaction_id", "cachedContent", "cached_content")
#: These stand for earlier turns, which the request need not show.
_REFERS_BACK = re.compile(rb'"type"\s*:\s*"(?:compaction|item_reference)"')


class Ask(Protocol):
    def seconds_left(self) -> float:
        """Raises once the caller has stopped waiting."""


class _Progress(NamedTuple):
    """How far the masking of a conversation has come. It holds raw values, and lives in memory only."""

    #: What its placeholders and stand-ins are keyed by.
    scope: str
    memory: Memory
    stand_ins: StandIns
    #: What the provider's last answer asked, which no request has shown.
    questions: Sequence[Question] = ()
    #: A digest of the history so far, and its texts, masked.
    history: bytes = b""
    texts: Sequence[str] = ()

    def __repr__(self) -> str:
        return "_Progress()"

    def size(self) -> int:
        stand_ins, asked = self.stand_ins, (each.text for each in self.questions)
        texts = (*stand_ins.values(), *stand_ins.spellings.values(), *asked, *self.texts)
        return self.memory.size + sum(map(sys.getsizeof, texts)) + _ENTRY_BYTES * (len(texts) + 4)

    def after(self, earlier: "_Progress") -> "_Progress":
        stand_ins = StandIns(earlier.stand_ins)
        stand_ins.update(self.stand_ins)
        stand_ins.spellings.update(self.stand_ins.spellings)
        stand_ins.incomplete |= self.stand_ins.incomplete
        return self._replace(memory=earlier.memory | self.memory, stand_ins=stand_ins)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Skipped as skipped:
        if skipped.reason is Skip.TOO_LARGE:
            raise Refusal(
                413, "too_large", "The request is too large or deep to mask; see `limits`."
            ) from None
        fix = "Send JSON, or use a source without `mask_upstream`."
        raise Refusal(400, "unreadable", f"The request's text can't be read to mask it. {fix}") from None


class Masker:
    """One for each masking worker. Its threads share it."""

    def __init__(self, config: Config, redactors: Redactors, keyed: Keyed) -> None:
        #: This machine's own until the store has given its secret. Only the scope brings it to placeholders.
        self.keyed = keyed
        self._config = config
        self._redactors = redactors
        limits = config.limits
        self._bounds = wire.Bounds(limits.exchange_bytes, limits.json_depth, limits.event_bytes)
        #: By a digest of a request's history, which saves masking it again on the next turn.
        self._seen: Recent[_Progress] = Recent(_MEMORY_BYTES, _SEEN_SECONDS, size=_Progress.size)
        #: What later requests may not show: turns that the provider holds, by source and id, and
        #: conversations that have an id, by their scope.
        self._held: Recent[_Progress] = Recent(_MEMORY_BYTES, _HELD_SECONDS, size=_Progress.size)

    def hold(self, source: str, ticket: str, kept_id: str, questions: Sequence[Question] = ()) -> None:
        """The provider keeps the turn that was masked with this ticket, under this id."""
        if progress := self._held.get((source, ticket)) or self._held.get((source, kept_id)):
            progress = progress._replace(questions=questions or progress.questions)
            self._held.put((source, kept_id), progress)
            if ticket.startswith(_TICKET):
                self._held.pop((source, ticket))
            else:  # It is the id of the provider's conversation.
                self._held.put((source, ticket), progress)

    @_refusing()
    def mask(
        self, ask: Ask, source: str, endpoint: Endpoint | None, body: bytes, encoding: str, context: Context
    ) -> Masked:
        request = Request(endpoint and endpoint.route, body, encoding, self._bounds)
        prompt = self._prompt(endpoint, request, body, encoding)
        context = context.over(Context(prompt.conversation_id, prompt.user))
        thread = prompt.provider_conversation or (endpoint.named_id if endpoint else "")
        parent = prompt.previous_response_id or thread
        # Keyed by what turn one already has, so that every turn gives a value the same replacement.
        opening = next((turn["content"] for turn in prompt.messages if turn["role"] == "user"), "")
        scope = self.keyed.digest("mask", source, thread or context.conversation_id or opening)
        held = self._held.get((source, parent))
        named = self._held.get(scope) if context.conversation_id else None

        progress = self._mask_turns(
            ask, source, request.texts, held or _Progress(scope, Memory(), StandIns()), named
        )
        masked, progress = request.rewritten(progress.texts), progress._replace(texts=())
        # A fetch may bring what other calls wrote, and of an unknown route we know nothing.
        elsewhere = not endpoint or (endpoint.use == "held" and not body)
        summarised = not named and bool(_REFERS_BACK.search(body))
        if (parent and not held) or elsewhere or summarised:
            progress.stand_ins.incomplete = True
        if context.conversation_id:
            self._held.put(scope, progress)
        ticket = None
        if body and (thread or prompt.stored):
            ticket = thread or _TICKET + secrets.token_hex()
            self._held.put((source, ticket), progress)
        elif held and endpoint and endpoint.use == "fetch":
            ticket = thread
        restores = self._config.source(source).restore
        return Masked(masked, context, progress.stand_ins if restores else None, ticket)

    def _prompt(self, endpoint: Endpoint | None, request: Request, body: bytes, encoding: str) -> Prompt:
        """What the request says of its conversation."""
        prompt, fields = Prompt("", []), request.fields
        if not endpoint or not body:
            return prompt
        with suppress(Skipped):  # It may be no chat.
            prompt = wire.read_prompt(endpoint.route, body, encoding, self._bounds)
        is_interaction = endpoint.label.endswith("/interactions")
        kept = (is_interaction and fields.get("store") is not False) or endpoint.use == "held"
        parent = string(next(filter(None, map(fields.get, _GOOGLES_PARENTS)), ""))
        first = [{"role": "user", "content": each.text} for each in request.texts if each.role == "user"][:1]
        return replace(
            prompt,
            messages=prompt.messages or first * (kept or is_interaction),
            previous_response_id=prompt.previous_response_id or parent,
            stored=(prompt.stored and endpoint.captured) or kept or endpoint.route == "conversations",
        )

    def _mask_turns(
        self, ask: Ask, source: str, texts: list[Text], start: _Progress, named: _Progress | None
    ) -> _Progress:
        """What is found in a turn goes from all of it and from every later one, but from no earlier one.

        Those have been sent already, and must keep their bytes for the provider's prompt cache to hit.
        """
        settings, turns = self._config.source(source), _turns(texts)
        if settings.mask_upstream == "all":
            self._redactors.wait(ask.seconds_left())
            redactor = self._redactors.full(source)
        else:
            redactor = self._redactors.credentials(source)
        origin = [start.scope, redactor.missed.digest, start.history.hex(), list(map(tuple, start.questions))]
        digest = hashlib.blake2b(wire.dumps(origin))
        keys = []
        for turn in turns[:-1]:
            digest.update(wire.dumps([(each.text, each.role, each.call) for each in turn]))
            keys.append(digest.digest())
        done, seen = next(
            ((at + 1, seen) for at in reversed(range(len(keys))) if (seen := self._seen.get(keys[at]))),
            (0, start),
        )
        if named and named.history != seen.history:  # The caller has dropped or changed some turns.
            seen = seen.after(named)
        session = redactor.session(seen.scope, memory=seen.memory)
        maker = StandInMaker(seen.scope, seen.stand_ins)
        write = maker.apply if settings.restore else None
        if asked := [Text(text, "call" if call else "assistant", call) for text, call in seen.questions]:
            session.redact_texts(asked, timeout=ask.seconds_left())
        masked = list(seen.texts)
        for at in range(done, len(turns)):
            if turns[at]:
                masked += session.redact_texts(turns[at], replace=write, timeout=ask.seconds_left())
            if at == len(keys) - 1:  # The history's end. After it come fields such as `user`.
                seen = _Progress(
                    seen.scope, session.memory, StandIns(maker.made), (), keys[at], tuple(masked)
                )
                self._seen.put(keys[at], seen)
                if done > 1:
                    self._seen.pop(keys[done - 1])
        return _Progress(seen.scope, session.memory, maker.made, (), keys[-1], masked)


def _turns(texts: list[Text]) -> list[list[Text]]:
    """What each request of the conversation added, an answer first. The last holds what is no history."""
    turns: list[list[Text]] = [[]]
    answering = False
    for text in texts:
        if text.role != "other":
            if text.role in ("assistant", "call") and not answering:
                turns.append([])
            answering = text.role in ("assistant", "call")
            turns[-1].append(text)
    return [*turns, [Text(each.text) for each in texts if each.role == "other"]]
