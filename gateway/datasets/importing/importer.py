"""Rows become posted traces, which a worker takes through the same stages as a call."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple

from gateway import wire
from gateway.capturing.pipeline import Pipeline
from gateway.core.errors import Refusal, StoreUnavailable
from gateway.core.keyed import USER_LABEL
from gateway.core.reasons import Skip
from gateway.core.values import DAY, Json, iso
from gateway.datasets.importing.rows import BadRow, Entry, Fault, entry_of
from gateway.intake.reading import Posted
from gateway.loop import LoopError, paging
from gateway.loop.interface import Receipt
from gateway.wire import jsonio
from gateway.worker.frames import late, owner_of

if TYPE_CHECKING:
    from gateway.delivery.backend import Backend

IMPORTED, PRESENT, EXPIRED = "imported", "already_present", "past_retention"
#: Why a readable row may be left out.
SENTENCES = {
    EXPIRED: "It is already past the source's retention. Raise `retention_days`, and import it again.",
    Skip.ERASED: "Its conversation, user or source was erased. A row without `created_at` counts as older.",
    Skip.OPTED_OUT: "Its conversation opted out.",
    Skip.EXCLUDED: "Its user is excluded from recording.",
    Skip.SAMPLED_OUT: "The loop's own `sample_rate` for the source skipped it.",
    Skip.NO_CONSENT: "The source's consent was switched off meanwhile.",
    "declined": "The hosted loop declined it.",
}
#: Beside redaction, a row may wait this long for the store or a hosted loop.
_STORING_SECONDS = 60
_BATCH_ROWS, _BATCH_CHARACTERS = 64, 2 << 20


class Given(NamedTuple):
    #: Its line in a file, or its position in a call.
    place: int
    row: Any
    #: With the row's text if `by_text`, what makes it the same row when it comes again.
    identity: tuple[str, ...] = ()
    by_text: bool = True


class Outcome(NamedTuple):
    place: int
    #: IMPORTED, PRESENT, one of SENTENCES, what is wrong with the row, or why it could not be redacted.
    result: str | Fault | Refusal
    trace_id: str = ""
    shape: str = ""
    #: As in `Entry`.
    unread: frozenset[str] = frozenset()


class _Row(NamedTuple):
    place: int
    entry: Entry
    #: One for each secret.
    request_ids: list[str]


class Importer:
    """Raises Refusal if the source has no consent. `about` may hold a `model`, `labels` and `attributes`."""

    def __init__(self, backend: "Backend", pipeline: Pipeline, source: str, about: Json) -> None:
        consent = paging.with_retries(backend.loop.consent, source)
        if not consent.enabled:
            fix = f"Switch it on first, with `loop-gateway consent on {source}`."
            raise Refusal(
                403, "NO_CONSENT", f"The source {source} has no consent, so nothing was imported. {fix}"
            )
        self._backend = backend
        self._pipeline = pipeline
        self._keyed = backend.store.keyed
        self._source = source
        self._about = about
        self._oldest = time.time() - consent.retention_days * DAY
        limits = backend.config.limits
        self._bounds = wire.Bounds(limits.exchange_bytes, limits.json_depth, limits.event_bytes)

    def run(self, rows: Iterable[Given]) -> Iterator[Outcome]:
        """One outcome for each row, in order. Raises LoopError or StoreUnavailable."""
        batch: list[_Row | Outcome] = []
        size = 0
        for given in rows:
            try:
                text = self._text_of(given.row)
                batch.append(self._row(given, text))
                size += len(text)
            except BadRow as bad:
                batch.append(Outcome(given.place, bad.fault))
            if len(batch) >= _BATCH_ROWS or size >= _BATCH_CHARACTERS:
                yield from self._settle(batch)
                batch, size = [], 0
        yield from self._settle(batch)

    def _text_of(self, row: Any) -> str:
        if isinstance(row, BadRow):
            raise row
        try:
            jsonio.check_depth(row, self._bounds.json_depth)
        except jsonio.TooDeep:
            raise BadRow(Fault.TOO_LARGE) from None
        return json.dumps(row, sort_keys=True)

    def _row(self, given: Given, text: str) -> _Row:
        identity = (self._source, *given.identity, text * given.by_text)
        request_ids = [f"import-{each.digest('import', *identity)}" for each in self._keyed.all]
        return _Row(given.place, entry_of(given.row, self._bounds), request_ids)

    def _settle(self, batch: Sequence[_Row | Outcome]) -> list[Outcome]:
        outcomes = [each for each in batch if isinstance(each, Outcome)]
        rows = [each for each in batch if isinstance(each, _Row)]
        # This saves redacting them again. A hosted loop can't be asked, but it too keeps each once.
        ids = [request_id for each in rows for request_id in each.request_ids]
        known = set() if self._backend.remote else self._backend.embedded().recorded(self._source, ids)
        by_worker = defaultdict(list)
        for row in rows:
            if not known.isdisjoint(row.request_ids):
                outcomes.append(Outcome(row.place, PRESENT))
            elif (row.entry.created_at or time.time()) < self._oldest:
                outcomes.append(Outcome(row.place, EXPIRED))
            else:
                by_worker[owner_of(self._affinity(row), self._backend.config.redaction.workers)].append(row)
            known.add(row.request_ids[0])
        for some, ask in [(some, self._ask(some)) for some in by_worker.values()]:
            outcomes += map(_outcome, some, self._answer(ask, len(some)))
        return sorted(outcomes, key=lambda outcome: outcome.place)

    def _affinity(self, row: _Row) -> str:
        if row.entry.conversation_id:
            return self._keyed.conversation(row.entry.conversation_id)
        return next((each["content"] for each in row.entry.messages if each["role"] == "user"), "")

    def _posted(self, row: _Row) -> Posted:
        entry, answer = row.entry, row.entry.answer or {}
        truth = {"ground_truth": entry.ground_truth} if entry.ground_truth else {}
        metadata = {"origin": "imported", "created_at": entry.created_at and iso(entry.created_at)}
        said_by = {"source": source} if (source := self._about.get("verdict_source")) else {}
        labelled = bool(USER_LABEL.fullmatch(entry.user))
        trace = {
            "deployment_id": self._source,
            "model": entry.model or self._about.get("model") or "unknown",
            "messages": entry.messages,
            "tool_calls": answer.get("tool_calls"),
            "tools": entry.tools,
            "conversation_id": entry.conversation_id,
            "request_id": row.request_ids[0],
            "metadata": {name: value for name, value in metadata.items() if value} | entry.metadata | truth,
            "labels": [entry.user] * labelled + (self._about.get("labels") or []),
            "feedback": entry.feedback and entry.feedback | truth | said_by,
            **entry.counts,
        }
        trace = {name: value for name, value in trace.items() if value}
        trace["completion"] = answer.get("content", "")
        return Posted(trace, entry.created_at or 0, None if labelled else entry.user, imported=True)

    def _ask(self, rows: list[_Row]) -> Future[Any]:
        posted, attributes = list(map(self._posted, rows)), self._about.get("attributes") or {}
        seconds, affinity = self._seconds(len(rows)), self._affinity(rows[0])
        return self._pipeline.ask("record", posted, attributes, seconds=seconds, affinity=affinity)

    def _answer(self, ask: Future[list[Receipt | Refusal]], rows: int) -> list[Receipt | Refusal]:
        try:
            return ask.result(self._seconds(rows) + 1)
        except TimeoutError:
            ask.cancel()
            return [late()] * rows
        except LoopError:
            raise
        except Refusal as refusal:
            if refusal.code == Skip.STORE_UNAVAILABLE:
                raise StoreUnavailable(refusal.message) from None
            return [refusal] * rows

    def _seconds(self, rows: int) -> float:
        return rows * (self._backend.config.limits.redaction_seconds + _STORING_SECONDS)


def _outcome(row: _Row, result: Receipt | Refusal) -> Outcome:
    if isinstance(result, Refusal):
        return Outcome(row.place, result)
    why = PRESENT if result.repeated else IMPORTED if result.trace_id else result.declined or "declined"
    return Outcome(row.place, why, result.trace_id or "", row.entry.shape, row.entry.unread)
