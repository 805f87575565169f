"""Rows become posted traces, which a worker takes through the same stages as a call."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from gateway import wire
from gateway.capturing.pipeline import Pipeline
from gateway.config import Config
from gateway.core.errors import Refusal, StoreUnavailable
from gateway.core.keyed import USER_LABEL
from gateway.core.reasons import Skip
from gateway.core.values import Json, iso
from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.outcomes import IMPORTED, PRESENT, READY, Outcome, read
from gateway.datasets.importing.records import Record
from gateway.datasets.importing.rows import Entry
from gateway.delivery.backend import Backend
from gateway.intake.reading import Posted
from gateway.loop import LoopError, paging
from gateway.loop.interface import Receipt
from gateway.worker.frames import late, owner_of

#: Beside redaction, a row may wait this long for the store or a hosted loop.
_STORING_SECONDS = 60
_BATCH_ROWS, _BATCH_CHARACTERS = 64, 2 << 20


class _Row(NamedTuple):
    #: Its place in its batch.
    at: int
    entry: Entry
    #: One for each secret.
    request_ids: list[str]


class Importer:
    """Raises Refusal if the source has no consent. `about` may hold a `model`, `labels` and `attributes`."""

    def __init__(self, backend: Backend, pipeline: Pipeline, source: str, about: Json) -> None:
        consent = paging.with_retries(backend.loop.consent, source)
        if not consent.enabled:
            what = f"The source {source} has no consent, so nothing was imported."
            raise Refusal(403, "NO_CONSENT", f"{what} Switch it on with `loop-gateway consent on {source}`.")
        self._backend, self._pipeline, self._keyed = backend, pipeline, backend.store.keyed
        self._source, self._about = source, about
        self._retention_days = consent.retention_days

    def run(self, records: Iterable[Record]) -> Iterator[Outcome]:
        """One outcome for each. Raises LoopError or StoreUnavailable."""
        batch, rows, size = list[Outcome](), list[_Row](), 0
        for outcome in read(records, bounds_of(self._backend.config), self._retention_days):
            if outcome.entry and outcome.result == READY:
                record = outcome.record
                text = json.dumps(record.row, sort_keys=True)
                identity = (self._source, *record.identity, text * record.by_text)
                request_ids = [f"import-{each.digest('import', *identity)}" for each in self._keyed.all]
                rows.append(_Row(len(batch), outcome.entry, request_ids))
                size += len(text)
            batch.append(outcome)
            if len(batch) >= _BATCH_ROWS or size >= _BATCH_CHARACTERS:
                yield from self._settle(batch, rows)
                batch, rows, size = [], [], 0
        yield from self._settle(batch, rows)

    def _settle(self, batch: list[Outcome], rows: list[_Row]) -> list[Outcome]:
        # This saves redacting them again. A hosted loop can't be asked, but it too keeps each once.
        ids = [request_id for each in rows for request_id in each.request_ids]
        known = set() if self._backend.remote else self._backend.embedded().recorded(self._source, ids)
        by_worker = defaultdict(list)
        for row in rows:
            if known.isdisjoint(row.request_ids):
                by_worker[owner_of(self._affinity(row), self._backend.config.redaction.workers)].append(row)
            else:
                batch[row.at] = batch[row.at]._replace(result=PRESENT)
            known.add(row.request_ids[0])
        for some, ask in [(some, self._ask(some)) for some in by_worker.values()]:
            for row, result in zip(some, self._answer(ask, len(some)), strict=True):
                batch[row.at] = _settled(batch[row.at], result)
        return batch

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


def bounds_of(config: Config) -> wire.Bounds:
    limits = config.limits
    return wire.Bounds(limits.exchange_bytes, limits.json_depth, limits.event_bytes)


def _settled(outcome: Outcome, result: Receipt | Refusal) -> Outcome:
    if isinstance(result, Refusal):
        return outcome._replace(result=result)
    if not (result.trace_id or result.repeated):
        return outcome._replace(result=Fault.__members__.get(str(result.declined).upper(), Fault.DECLINED))
    return outcome._replace(result=PRESENT if result.repeated else IMPORTED, trace_id=result.trace_id or "")
