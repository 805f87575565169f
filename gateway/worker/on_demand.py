"""What a caller is waiting for: posted traces, feedback and the review page's box."""

from collections.abc import Sequence
from typing import Any

from gateway.core.errors import Refusal
from gateway.core.values import Json
from gateway.intake.reading import Posted
from gateway.loop import Receipt
from gateway.worker import stages
from gateway.worker.frames import Ask
from gateway.worker.resources import Resources


class OnDemand:
    def __init__(self, shared: Resources) -> None:
        self._shared = shared

    def record(self, ask: Ask, posted: Sequence[Posted], attributes: Json) -> list[Receipt | Refusal]:
        return stages.record(ask, posted, attributes, self._shared)

    def redact_text(self, ask: Ask, text: str) -> Json:
        self._shared.redactors.learn_missed(self._shared.store)
        result = self._shared.redactors.full().redact(text, timeout=ask.seconds_left())
        spans = [span.as_dict() for span in result.spans]
        return {"text": result.text, "spans": spans, "counts": dict(result.counts)}

    def redact_value(self, ask: Ask, texts: Json, source: str, conversation: str) -> Any:
        return self._shared.redactors.remarks(
            self._shared.store, texts, source, conversation, ask.seconds_left()
        )
