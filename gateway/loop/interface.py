"""What the gateway asks of a loop: a sink, a consent source and a trace store.

All are blocking and safe to share between threads. Any method may raise LoopError or StoreUnavailable.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from gateway.core.errors import Refusal
from gateway.core.reasons import Skip
from gateway.core.trace import Redacted
from gateway.core.values import Json


class LoopError(Refusal):
    """The loop gave an error, or no usable answer (status 502). The message never quotes a trace."""


@dataclass(frozen=True, slots=True)
class Consent:
    source: str
    enabled: bool = False
    retention_days: int = 30
    #: The loop's own rate. It applies this itself, so the gateway never does.
    sample_rate: float = 1.0
    #: When it was last switched on (or failing that, changed), where the record says.
    since: float | None = None
    #: The loop's whole record, for showing.
    record: Json = field(default_factory=dict, compare=False)
    #: Whether `since` is by our own clock, and moves only when consent is switched on.
    exact: bool = False


def refuse_if_stale(consent: Consent, changes: Json) -> None:
    """An edit that names the record it began from must not overwrite a later decision."""
    if changes.get("if_updated_at") not in (None, consent.record.get("updated_at") or ""):
        fix = "Read the source's settings again, and repeat your change."
        raise LoopError(409, "STALE", f"Someone else changed this source meanwhile. {fix}")


class Receipt(NamedTuple):
    #: None where the loop declined the trace, which is final.
    trace_id: str | None
    #: Why, if the loop says.
    declined: Skip | None = None
    #: Whether the loop is known to have had it already.
    repeated: bool = False


class Sink(Protocol):
    def post(self, traces: Sequence[Redacted]) -> list[Receipt]:
        """Record traces, each the body of `POST /api/loop/traces`. Safe to repeat."""

    def replace(self, trace_id: str, trace: Redacted) -> Receipt | None:
        """Put a mended trace in another's place, with its feedback. None if too late. Safe to repeat."""

    def signal(self, trace_id: str, feedback: Redacted) -> Json:
        """Append feedback, and give the signal as stored."""

    def delete(self, trace_id: str) -> Json: ...


class ConsentSource(Protocol):
    #: The interval at which it costs nothing to ask for every source's consent.
    poll_seconds: float

    def consents(self) -> list[Consent]: ...

    def consent(self, source: str) -> Consent:
        """An unknown source reads as off."""

    def consent_changes(self, source: str) -> list[Json] | None:
        """The source's record after each decision, oldest first. None if the loop doesn't tell."""

    def set_consent(self, source: str, changes: Json, by: str) -> Consent:
        """`changes` is the body of `PUT /api/loop/configs/{source}`; what it leaves out stays as it is."""


class TraceStore(Protocol):
    def traces(self, query: Mapping[str, Any]) -> Json:
        """One page, by the parameters of `GET /api/loop/traces`: `{traces, total, limit, offset, next}`."""

    def page(self, query: Mapping[str, Any]) -> Json:
        """The same, with `traces` read only as they are iterated over. `next` is right after that."""

    def trace(self, trace_id: str) -> Json: ...

    def walk(
        self, query: Mapping[str, Any], *, signals: bool = True, skip: Callable[[str], bool] = lambda _: False
    ) -> Iterator[Json]:
        """Every trace that the filters select, newest first, less the ids to `skip`. One may come twice."""

    def delete(self, trace_id: str) -> Json: ...

    def expire(self) -> int:
        """Delete a batch of traces past their retention, and give their number."""


class Loop(Sink, ConsentSource, TraceStore, Protocol):
    def close(self) -> None: ...
