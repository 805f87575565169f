"""The embedded loop's methods, and the transaction that each runs in."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gateway.core.prices import Prices
from gateway.core.reasons import Skip
from gateway.core.trace import Redacted, Subject
from gateway.core.values import Json
from gateway.loop.embedded import consent, filters, judging, reading, recording, removal, search, summary
from gateway.loop.embedded.datasets import Datasets
from gateway.loop.embedded.tables import traces
from gateway.loop.interface import Consent, Receipt
from gateway.loop.ranks import may_reach_other_turns
from gateway.store import texts, tombstones
from gateway.store.database import Store
from gateway.store.tidying import Tidier

_INDEXING_SECONDS = 1


class EmbeddedLoop:
    """A `Loop`. It trusts what it is given to be checked already."""

    poll_seconds = 0.2

    def __init__(self, store: Store) -> None:
        self._store = store
        self.datasets = Datasets(store)
        self._tidier = Tidier(store)

    def consents(self) -> list[Consent]:
        with self._store.read() as db:
            return consent.read_all(db)

    def consent(self, source: str) -> Consent:
        with self._store.read() as db:
            return consent.read(db, source)

    def set_consent(self, source: str, changes: Json, by: str) -> Consent:
        if changes.get("retention_days"):  # A longer retention must not bring back what has expired.
            while self._sweep():
                pass
        with self._store.write(alone=True) as db:
            return consent.change(db, source, changes, by)

    def consent_changes(self, source: str) -> list[Json]:
        with self._store.read() as db:
            return consent.trail(db, source)

    def post(self, traces: Sequence[Redacted]) -> list[Receipt]:
        keyed = self._store.keyed
        batch = [recording.read(keyed, body) for body in traces]
        # Ending at 0 puts each before any opt-out: that bars later turns, not what was already captured.
        subjects = [Subject(each.source, each.conversation, None, time.time(), 0) for each in batch]
        with self._store.write() as db:
            erased = [reason is Skip.ERASED for reason in tombstones.barred(db, keyed, subjects)]
            allowed = [each for each, gone in zip(batch, erased, strict=True) if not gone]
            receipts = iter(recording.record(db, keyed, allowed))
        return [Receipt(None, Skip.ERASED) if gone else next(receipts) for gone in erased]

    def recorded(self, source: str, request_ids: Sequence[str]) -> set[str]:
        with self._store.read() as db:
            return recording.recorded(db, self._store.keyed, source, request_ids)

    def replace(self, trace_id: str, trace: Redacted) -> Receipt:
        with self._store.write(alone=True) as db:
            return Receipt(trace_id if recording.replace(db, trace_id, trace) else None)

    def signal(self, trace_id: str, feedback: Redacted) -> Json:
        given = texts.fields_of(feedback)
        with self._store.write(alone=may_reach_other_turns(given)) as db:
            return judging.add_signal(db, reading.number_of(db, trace_id, lock=True), trace_id, given)

    def add_labels(self, trace_id: str, changes: Redacted) -> list[Json]:
        with self._store.write() as db:
            seq = reading.number_of(db, trace_id, lock=True)
            return judging.add_labels(db, seq, texts.fields_of(changes))

    def remove_label(self, trace_id: str, label: str, key: str | None) -> list[Json]:
        with self._store.write() as db:
            return judging.remove_label(db, reading.number_of(db, trace_id, lock=True), label, key)

    def traces(self, query: Mapping[str, Any]) -> Json:
        page = self.page(query)
        return page | {"traces": list(page["traces"])}

    def page(self, query: Mapping[str, Any]) -> Json:
        wanted = self.selection(query)
        with self._store.read() as db:
            page = reading.page(db, wanted)
        return page | {"traces": map(_as_listed, reading.stream(self._store, page["traces"]))}

    def trace(self, trace_id: str) -> Json:
        with self._store.read() as db:
            seq = reading.number_of(db, trace_id)
            return reading.load(db, [seq])[seq]

    def walk(
        self, query: Mapping[str, Any], *, signals: bool = True, skip: Callable[[str], bool] = lambda _: False
    ) -> Iterator[Json]:
        before = ""
        while before is not None:
            wanted = self.selection({**query, "limit": filters.MAX_PAGE, "before": before})
            with self._store.read() as db:
                page = reading.page(db, wanted)
            loaded, before = reading.stream(self._store, page["traces"]), page["next"]
            yield from (each if signals else _as_listed(each) for each in loaded if not skip(each["id"]))

    def conversations(
        self, query: Mapping[str, Any], *, only_judged: bool, ids: Sequence[str] = ()
    ) -> Iterator[Iterator[tuple[Json, bool]]]:
        conditions = self.selection(query).from_traces() + [traces.c.id.in_(ids)] * bool(ids)
        return self.datasets.conversations(conditions, only_judged=only_judged)

    def in_dataset(self, dataset_id: str) -> Iterator[Json]:
        """Its traces, oldest first."""
        numbers = self.datasets.numbers(self.datasets.condition(dataset_id))
        return (trace for seqs in numbers for trace in reading.stream(self._store, seqs))

    def labels(self) -> list[Json]:
        with self._store.read() as db:
            return summary.label_counts(db)

    def stats(self, query: Mapping[str, Any] | None = None) -> Json:
        wanted = self.selection(query or {})
        with self._store.read() as db:
            return summary.stats(db, wanted, Prices(self._store.config.prices))

    def delete(self, trace_id: str) -> Json:
        with self._store.write(alone=True) as db:
            removal.remove(db, traces.c.seq == reading.number_of(db, trace_id))
        self._store.scrub()
        return {"deleted": True, "trace_id": trace_id, "rebuilds": []}

    def expire(self) -> int:
        """With nothing left to delete, this is also when the search index catches up."""
        count = self._sweep()
        if not count:
            self._tidier.tidy()
            self.index(_INDEXING_SECONDS)
        return count

    def index(self, seconds: float) -> None:
        search.catch_up(self._store, seconds)

    def close(self) -> None:
        """The store belongs to whoever opened it."""

    def selection(self, query: Mapping[str, Any]) -> filters.Filters:
        wanted = filters.parse(self._store.keyed, query)
        if query.get("dataset"):
            wanted.on_traces.append(self.datasets.condition(query["dataset"]))
        return wanted

    def _sweep(self) -> int:
        with self._store.read() as db:
            if consent.expired(db) is None:
                return 0
        with self._store.write(alone=True) as db:
            expired = consent.expired(db)  # Again, since retention may have changed.
            count = 0 if expired is None else removal.remove(db, expired)
        self._tidier.text_has_gone()
        return count


def _as_listed(trace: Json) -> Json:
    return {name: value for name, value in trace.items() if name != "signals"}
