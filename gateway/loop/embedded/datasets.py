"""Datasets' records, and the traces that they select.

A saved one is a named set of conditions, so it takes in the traces that meet them later. A built one has a
`method`, and frozen rows among what is `derived` from traces.
"""

import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, and_, delete, exists, func, insert, or_, select, true, tuple_, update

from gateway import wire
from gateway.core.values import DAY, Json, iso
from gateway.loop.embedded import filters, reading
from gateway.loop.embedded.filters import Condition
from gateway.loop.embedded.tables import consents, datasets, definitions, labels, signals, traces
from gateway.loop.embedded.values import invalid, storable
from gateway.loop.interface import LoopError
from gateway.loop.ranks import WORDS
from gateway.store import derived
from gateway.store.database import Store, batches

_UNREVIEWED = "unreviewed"
_FILTERS = ("origin", "model", "from", "to")
_NO_CONDITIONS: Json = {"tags": [], "match": "any", "feedback": []} | dict.fromkeys(_FILTERS)
#: What only the hosted loop's pipelines would fill.
_UNUSED: Json = {"used_by": [], "learned_by": [], "learned_by_total": 0}
_MOST_MODELS = 20
_AT_ONCE = 500
_MADE = derived.table.c
LONGEST_NAME = 80
#: What `derived` calls a built set's rows.
KIND = "dataset"


class Datasets:
    """It trusts what it is given to be checked already."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def page(self, query: Mapping[str, Any]) -> Json:
        limit, offset = filters.paging(query)
        named = datasets.c.name.contains(_folded(query.get("q", "")), autoescape=True)
        newest = select(datasets.c.record).where(named).order_by(datasets.c.updated_at.desc())
        with self._store.read() as db:
            records = db.scalars(newest.limit(limit).offset(offset)).all()
            shown = [self._shown(db, wire.loads(record)) for record in records]
            total = db.scalar(select(func.count()).where(named))
        return {"datasets": shown, "total": total, "limit": limit, "offset": offset}

    def get(self, dataset_id: str) -> Json:
        with self._store.read() as db:
            return self._shown(db, _record(db, dataset_id))

    def named(self, name_or_id: str) -> Json:
        """Its record alone."""
        with self._store.read() as db:
            its_id = db.scalar(select(datasets.c.id).where(datasets.c.name == _folded(name_or_id)))
            return _record(db, its_id or name_or_id)

    def create(self, fields: Json, by: str) -> Json:
        made = {"id": f"ds_{secrets.token_hex(12)}", "revision": 1, "created_at": iso(time.time())}
        record: Json = _NO_CONDITIONS | fields | made | {"created_by": {"id": by, "name": by}}
        self._condition(record)  # Refuses a time that can't be read.
        with self._store.write(alone=True) as db:
            db.execute(insert(datasets).values(self._row(db, record)))
        return self.get(record["id"])

    def change(self, dataset_id: str, changes: Json, expected_revision: int | None) -> Json:
        self._condition(_NO_CONDITIONS | changes)
        with self._store.write(alone=True) as db:
            record = _record(db, dataset_id)
            if "method" in record:
                raise LoopError(409, "DATASET_FROZEN", "A built set can't be changed. Build another.")
            if expected_revision not in (None, record["revision"]):
                stale = "Someone else changed the dataset meanwhile. Read it again, and repeat your change."
                raise LoopError(409, "REVISION_MISMATCH", stale)
            row = self._row(db, record | changes | {"revision": record["revision"] + 1})
            db.execute(update(datasets).where(datasets.c.id == record["id"]).values(row))
        return self.get(dataset_id)

    def amend(self, db: Connection, dataset_id: str, facts: Json) -> Json:
        """Record what a built set now holds. Raises LoopError if it has been deleted."""
        record = _record(db, dataset_id) | facts
        db.execute(update(datasets).where(datasets.c.id == dataset_id).values(record=wire.dumps(record)))
        return record

    def delete(self, dataset_id: str) -> Json:
        with self._store.write(alone=True) as db:
            record = _record(db, dataset_id)
            db.execute(delete(datasets).where(datasets.c.id == record["id"]))
            db.execute(delete(derived.table).where(_MADE.owner == record["id"]))
        if "method" in record:
            self._store.scrub()
        return {"deleted": True, "removed_from": []}

    def preview(self, conditions: Json, saved: Sequence[str]) -> Json:
        """The `saved` datasets add to what the tags select, and the other conditions narrow it all."""
        conditions = _NO_CONDITIONS | conditions
        chosen = [self.condition(dataset_id) for dataset_id in saved]
        chosen += [_by_tags(conditions)] if conditions["tags"] or not saved else []
        which = or_(*chosen) & self._condition(conditions | {"tags": []})
        with self._store.read() as db:
            used = select(func.max(traces.c.seq), func.count()).where(which, *reading.unexpired(db))
            most_used = used.group_by(traces.c.model).order_by(func.count().desc(), func.max(traces.c.seq))
            # The column holds a digest, so each name comes from one of its traces.
            models = [
                {"model": reading.load(db, [seq])[seq]["model"], "samples": count}
                for seq, count in db.execute(most_used.limit(_MOST_MODELS)).all()
            ]
            return _counts(db, which) | {"models": models}

    def condition(self, dataset_id: str) -> Condition:
        with self._store.read() as db:
            return self._condition(_record(db, dataset_id))

    def numbers(self, which: Condition) -> Iterator[list[int]]:
        """Of the traces selected, oldest first. No read stays open."""
        order = (traces.c.created_at, traces.c.seq)
        after: Condition = true()
        while True:
            with self._store.read() as db:
                oldest = select(*order).where(which, after, *reading.unexpired(db)).order_by(*order)
                rows = db.execute(oldest.limit(_AT_ONCE)).all()
            if not rows:
                return
            yield [row.seq for row in rows]
            after = tuple_(*order) > tuple(rows[-1])

    def conversations(
        self, conditions: Sequence[Condition], *, only_judged: bool
    ) -> Iterator[Iterator[tuple[Json, bool]]]:
        """Those with a selected trace: all their traces, each with whether it is selected."""
        columns = (traces.c.conversation, traces.c.source, traces.c.seq, traces.c.id)
        its = select(*columns, and_(true(), *conditions).label("selected")).order_by(traces.c.seq)
        # Feedback on a trace that is not selected may be about its whole conversation.
        judged = traces.c.seq.in_(select(signals.c.trace)) | traces.c.id.in_(select(_MADE.goes_with))
        for keys in self._keys([judged] if only_judged else conditions):
            groups: dict[tuple[str, str], list[Any]] = defaultdict(list)
            with self._store.read() as db:
                for row in db.execute(its.where(traces.c.conversation.in_(keys), *reading.unexpired(db))):
                    groups[row.conversation, row.source].append(row)
            chosen = [group for group in groups.values() if any(row.selected for row in group)]
            about = {row.id: (at, bool(row.selected)) for at, group in enumerate(chosen) for row in group}
            seqs = [row.seq for group in chosen for row in group]
            loaded = ((*about[each["id"]], each) for each in reading.stream(self._store, seqs))
            for _, group in groupby(loaded, lambda each: each[0]):
                yield ((trace, selected) for _, selected, trace in group)

    def expiring(self, days: float) -> int:
        """How many judged answers retention will take that soon, and no built set holds."""
        kept = exists().where(_MADE.trace_id == traces.c.id, _MADE.kind == KIND)
        now, count = time.time(), 0
        with self._store.read() as db:
            for source, retention in db.execute(select(consents.c.source, consents.c.retention_days)).all():
                soon = traces.c.created_at.between(now - retention * DAY, now + (days - retention) * DAY)
                judged = select(func.count()).where(
                    traces.c.verdict.in_(WORDS), traces.c.source == source, soon
                )
                count += db.scalar(judged.where(~kept)) or 0
        return count

    def _keys(self, conditions: Sequence[Condition]) -> Iterator[list[str]]:
        """Of the conversations that have such a trace, oldest first. They wait in a file, not in memory."""
        found = select(traces.c.conversation).where(*conditions).group_by(traces.c.conversation)
        oldest = found.order_by(func.min(traces.c.seq)).execution_options(yield_per=1000)
        with tempfile.TemporaryFile("w+") as keys:
            with self._store.read() as db:
                keys.writelines(f"{key}\n" for key in db.scalars(oldest))
            keys.seek(0)
            yield from batches(map(str.strip, keys), _AT_ONCE)

    def _condition(self, record: Json) -> Condition:
        if "method" in record:
            return traces.c.id.in_(select(_MADE.trace_id).where(_MADE.owner == record["id"]))
        query = {name: record[name] for name in _FILTERS}
        verdicts = [verdict for verdict, word in WORDS.items() if word in record["feedback"]]
        judged = traces.c.verdict.in_(verdicts) if record["feedback"] else true()
        unreviewed = [traces.c.verdict.is_(None)] * (_UNREVIEWED in record["feedback"])
        narrowed = filters.parse(self._store.keyed, query).on_traces
        return and_(_by_tags(record), or_(judged, *unreviewed), *narrowed)

    def _row(self, db: Connection, record: Json) -> Json:
        start, end = record["from"], record["to"]
        if start and end and filters.moment(start) > filters.moment(end, end=True):
            raise invalid("`from` is after `to`. Swap them.")
        name, now = _folded(record["name"]), time.time()
        if db.scalar(select(datasets.c.id).where(datasets.c.name == name, datasets.c.id != record["id"])):
            raise LoopError(409, "DATASET_NAME_TAKEN", "Another dataset has that name. Choose another.")
        record = record | {"match": record["match"] if record["tags"] else "any", "updated_at": iso(now)}
        return {"id": record["id"], "name": name, "updated_at": now, "record": wire.dumps(record)}

    def _shown(self, db: Connection, record: Json) -> Json:
        return record | _counts(db, self._condition(record)) | _UNUSED


def in_a_benchmark() -> Condition:
    """Selects the rows in `derived` of the benchmarks that are in use."""
    return _MADE.owner.in_(select(definitions.c.id).filter_by(kind="benchmark", retired_at=None))


def _record(db: Connection, dataset_id: str) -> Json:
    stored = db.scalar(select(datasets.c.record).where(datasets.c.id == storable(dataset_id)))
    if stored is None:
        raise LoopError(404, "DATASET_NOT_FOUND", "The loop has no such dataset. Check the name or id.")
    record: Json = wire.loads(stored)
    return record


def _by_tags(record: Json) -> Condition:
    carried = [
        exists().where(labels.c.trace == traces.c.seq, filters.in_group(tag)) for tag in record["tags"]
    ]
    return or_(*carried) if carried and record["match"] == "any" else and_(true(), *carried)


def _counts(db: Connection, which: Condition) -> Json:
    counts = dict.fromkeys((*WORDS.values(), _UNREVIEWED), 0)
    by_verdict = select(traces.c.verdict, func.count()).where(which, *reading.unexpired(db))
    for verdict, count in db.execute(by_verdict.group_by(traces.c.verdict)):
        counts[WORDS.get(verdict, _UNREVIEWED)] += count
    pinned = traces.c.id.in_(select(_MADE.trace_id).where(in_a_benchmark()))
    in_benchmarks = db.scalar(select(func.count()).where(pinned, which, *reading.unexpired(db)))
    return {"samples": sum(counts.values()), "feedback_counts": counts, "in_benchmarks": in_benchmarks}


def _folded(name: str) -> str:
    return storable(name.strip().casefold())
