"""The one place where raw text becomes redacted text."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NewType

from gateway import wire
from gateway.core.trace import Redacted
from gateway.wire import Message
from redaction import PLACEHOLDER, Memory, Redactor

#: JSON that has been through the redactor, or that the gateway made itself.
Clean = NewType("Clean", object)
Fields = Mapping[str, Clean | float | None]


def sealed(fields: Fields) -> Redacted:
    """mypy lets no text in here that has not been declared Clean."""
    return Redacted(wire.dumps(fields))


class Scrubber:
    """Redacts the parts of one trace, knowing its conversation, and within one deadline."""

    def __init__(self, redactor: Redactor, scope: str, seconds: float, memory: Memory | None = None) -> None:
        self.scope = scope
        self.session = redactor.session(conversation=scope, memory=memory)
        self._redactor = redactor
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    def value(self, value: Any) -> Any:
        """What is found in one of its strings goes from all of them, and from all that are given later."""
        return value and self.session.redact_json(value, timeout=self._seconds_left()).value

    def ids(self, texts: Collection[str | None]) -> list[Clean | None]:
        """The app's names for things, which a customer called Gemma must not take with her."""
        distinct = list(set(filter(None, texts)))
        redacted = self.session.redact_ids(distinct, timeout=self._seconds_left())
        return [Clean(redacted[distinct.index(each)]) if each else None for each in texts]

    def may_show(self, given_id: str) -> bool:
        """Whether an id may be stored as it is. No model has a say, so the answer never changes."""
        usable = len(given_id) <= 256 and given_id.isprintable()
        return usable and not self._redactor.is_private_id(given_id, timeout=self._seconds_left())

    def messages(
        self, messages: Sequence[Message], beside: Any, earlier: Sequence[Message]
    ) -> tuple[list[Message], Any]:
        """Redact messages as one with what goes `beside` them. `earlier` ones are redacted already."""
        seconds = self._seconds_left()
        result = self.session.redact_messages(messages, beside=beside, earlier=earlier, timeout=seconds)
        return result.messages, result.beside

    def mend(self, text: str) -> str:
        """A stored text of the conversation, less the values that it is now known to hold."""
        return self.session.mend(text, timeout=self._seconds)

    def mended(self, message: Message) -> Message:
        return self.session.mend_message(message, timeout=self._seconds_left())

    def trace(self, body: Fields, metadata: Fields, callers_own: Fields) -> Redacted:
        """With a report, which counts stitched and masked text too."""
        fields, about = _present(body), _present(metadata) | dict(callers_own)
        found = Counter(PLACEHOLDER.findall(wire.dumps([fields, about]).decode()))
        report: Counter[str] = Counter()
        for (kind, _), count in sorted(found.items()):
            if kind in self._redactor.kinds:
                report[kind] += count
        about.update(redaction_report=Clean(report), redaction_policy=Clean(self._redactor.policy))
        written = set(map(":".join, found))
        known = self.session.notes() if found else {}
        if notes := {name: note for name, note in known.items() if name in written}:
            given = about.get("placeholders")
            about["placeholders"] = Clean(given | notes if isinstance(given, dict) else notes)
        return sealed({**fields, "metadata": Clean(about)})

    def _seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 1e-6)


def _present(fields: Fields) -> dict[str, Clean | float | None]:
    return {name: value for name, value in fields.items() if value is not None}
