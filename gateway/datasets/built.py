"""Built sets: rows frozen as they were exported, which outlive retention.

Each row is kept as its line, and as the redacted text that it was made from. An erasure deletes the row.
A rescan changes the text and drops the line, which is then made again with the surrogates that the row had.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from sqlalchemy import Connection, delete, func, select, update

from gateway.core.errors import Refusal
from gateway.core.values import Json
from gateway.datasets import frozen, shapes
from gateway.datasets.exporting import Export, Progress, prepare, watched
from gateway.datasets.options import Options, Reason, Report
from gateway.datasets.serving import elsewhere
from gateway.datasets.surrogates.cast import Cast
from gateway.delivery.backend import Backend
from gateway.loop.embedded.datasets import KIND, in_a_benchmark
from gateway.store import audit, derived
from gateway.store.database import batches

OUTLIVES_RETENTION = "Like an exported file, it outlives retention. Erasure and rescan still reach it."

_OLDER_THAN_A_BENCHMARK = (
    "A later benchmark holds some of this set's conversations, so it would flatter a model trained on "
    "these rows. Build a new set, which leaves them out."
)
_ROWS = derived.table.c
#: Held-out rows are numbered from here.
_HELD = 1 << 40
_AT_ONCE = 100
#: Selects, in `derived`, the rows that every set trains on.
TRAINING_ROWS = (_ROWS.kind == KIND) & (_ROWS.place < _HELD)


def build(
    backend: Backend, name: str, options: Options, by: str, progress: Progress = lambda *_: None
) -> Json:
    """Its record exists from the start, so that what a kill leaves can be seen and deleted."""
    datasets = backend.embedded().datasets
    about: Json = {"name": name, "method": options.method, "options": asdict(options), "status": "building"}
    about |= {each: options.filters.get(each) for each in ("model", "origin", "from", "to")}
    its_id = datasets.create(about, by)["id"]
    try:
        facts = {"dataset": its_id, "outlives_retention": True, **options.facts}
        with (
            audit.recording(backend.store, by, "build", **facts) as counts,
            prepare(backend, options, progress, to_freeze=True) as export,
        ):
            _freeze(backend, its_id, export)
            counts["rows"] = export.report.rows + export.report.held_out
    except BaseException:
        with suppress(Refusal):
            datasets.delete(its_id)
        raise
    return datasets.get(its_id)


def up_to_date(backend: Backend, record: Json, *, in_a_server: bool = False) -> Json:
    """A set's record, after any erasure or rescan that has reached it."""
    if record.get("status") != "ready":
        return record
    with backend.store.read() as db:
        counts = select(func.count(_ROWS.place.distinct()), func.count(_ROWS.made))
        rows, lines = db.execute(counts.where(_ROWS.owner == record["id"])).one()
    if rows == lines == record["rows"] + record["held_out"]:
        return record
    return record | (partial(elsewhere, _refresh) if in_a_server else _refresh)(backend, record["id"])


def _refresh(backend: Backend, its_id: str) -> Json:
    """Make the lines that a rescan has dropped, and bring the counts and the digest up to date."""
    datasets, store = backend.embedded().datasets, backend.store
    options = Options(**datasets.named(its_id)["options"])
    lineless = select(_ROWS.place).where(_ROWS.owner == its_id).group_by(_ROWS.place)
    with store.read() as db:
        places = db.scalars(lineless.having(func.count(_ROWS.made) == 0)).all()
    for some in batches(places, _AT_ONCE):
        # In one transaction, or a rescan might slip between the reading and the writing.
        with store.write(alone=True) as db:
            flaws = [flaw for place in some if (flaw := _remake(backend, db, its_id, place, options))]
            left_out = Counter(datasets.amend(db, its_id, {})["left_out"]) + Counter(map(str, flaws))
            datasets.amend(db, its_id, {"left_out": left_out})
    digest, counts = hashlib.sha256(), {"rows": 0, "held_out": 0}
    for name in counts:
        for _, line in _lines(backend, its_id, held=name == "held_out"):
            digest.update(line)
            counts[name] += 1
    with store.write(alone=True) as db:
        record = datasets.amend(db, its_id, {})
        left_out = Counter(record["left_out"])
        left_out[str(Reason.ERASED)] += record["considered"] - left_out.total() - sum(counts.values())
        return datasets.amend(db, its_id, counts | {"left_out": +left_out, "digest": digest.hexdigest()})


def report_of(record: Json) -> Report:
    if record["status"] != "ready":
        fix = "Wait for it or, if its build was killed, delete it."
        raise Refusal(409, "DATASET_NOT_READY", f"This set is still being built. {fix}")
    left_out = Counter({Reason(reason): count for reason, count in record["left_out"].items()})
    return Report(record["traces"], record["rows"], record["held_out"], left_out, record["warnings"])


class BuiltRows:
    """Give it a record that is up to date, and a watch that is older."""

    def __init__(self, backend: Backend, record: Json, watch: audit.Watch) -> None:
        self.report = report_of(record)
        self._backend, self._id, self._watch = backend, record["id"], watch
        shared = _ROWS.conversation.in_(select(_ROWS.conversation).where(in_a_benchmark()).correlate(None))
        with backend.store.read() as db:
            if db.scalar(select(_ROWS.seq).filter_by(owner=self._id).where(TRAINING_ROWS, shared).limit(1)):
                self.report.warnings.append(_OLDER_THAN_A_BENCHMARK)

    def lines(self, *, held: bool) -> Iterator[tuple[str, bytes]]:
        missing = self.report.held_out if held else self.report.rows
        for each in watched(_lines(self._backend, self._id, held=held), self._watch):
            missing -= 1
            yield each
        if missing:  # An erasure or a rescan is under way.
            raise audit.Overtaken


def _freeze(backend: Backend, its_id: str, export: Export) -> None:
    datasets, digest, report = backend.embedded().datasets, hashlib.sha256(), export.report

    def items() -> Iterator[derived.Item]:
        for held in (False, True):
            for place, (_, line, parts) in enumerate(export.spool.rows(held=held), _HELD * held):
                digest.update(line)
                yield derived.Item(KIND, its_id, place, parts, line)

    for some in batches(items(), _AT_ONCE):
        with backend.store.write(alone=True) as db:
            export.watch.check(db)
            datasets.amend(db, its_id, {})  # It may have been deleted meanwhile.
            derived.add(db, backend.store.keyed, some, outlive_retention=True)
    left_out = {str(reason): count for reason, count in report.left_out.most_common()}
    considered = report.rows + report.held_out + report.left_out.total()
    facts = vars(report) | {"left_out": left_out, "considered": considered}
    with backend.store.write(alone=True) as db:
        export.watch.check(db)
        datasets.amend(db, its_id, facts | {"status": "ready", "digest": digest.hexdigest()})


def _remake(backend: Backend, db: Connection, its_id: str, place: int, options: Options) -> Reason | None:
    """Give a row its line again, or delete it and say why."""
    if not (stored := frozen.stored(db, its_id, place)):
        return None
    thawed = frozen.Thawed.of(stored)
    row, cast = thawed.row, thawed.cast(backend) if options.values == "surrogates" else Cast()
    flaws = (cast.flaw(row.messages[at], row.tools, row.messages[:at]) for at in row.targets if row.good)
    if flaw := next(filter(None, flaws), None):
        db.execute(delete(derived.table).filter_by(owner=its_id, place=place))
    else:
        line = shapes.line(shapes.Shaper(options, cast.fill).shaped(row))
        db.execute(update(derived.table).where(_ROWS.seq == stored[0].seq).values(made=line))
    return flaw


def _lines(backend: Backend, its_id: str, *, held: bool) -> Iterator[tuple[str, bytes]]:
    """No read stays open."""
    made = select(*_ROWS["place", "trace_id", "made"]).filter_by(owner=its_id).where(_ROWS.made.is_not(None))
    start, end = _HELD * held, _HELD * (held + 1) - 1
    while True:
        following = made.where(_ROWS.place.between(start, end)).order_by(_ROWS.place)
        with backend.store.read() as db:
            if not (some := db.execute(following.limit(_AT_ONCE)).all()):
                return
        yield from ((row.trace_id, row.made) for row in some)
        start = some[-1].place + 1
