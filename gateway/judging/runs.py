"""A judge's run: the answers that it has claimed, and their verdicts as they come.

A run holds its waiting items only while someone works on it, so no answer is judged twice or stuck for good.
"""

import math
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, delete, exists, func, insert, literal, select, tuple_, update

from gateway.core.errors import Refusal
from gateway.core.values import Json, iso
from gateway.delivery.backend import Backend
from gateway.delivery.feedback import conversation_of
from gateway.judging import candidates, definitions, rubrics, stored
from gateway.judging.case import Case, case_of
from gateway.judging.definitions import Redact
from gateway.judging.tables import items, runs
from gateway.loop.embedded import decisions, judging, reading
from gateway.loop.embedded.tables import traces
from gateway.loop.embedded.values import storable
from gateway.loop.ranks import PASSES_AT, SCORED
from gateway.store import derived
from gateway.store.database import Store

#: How long a run stays held after a sign of life: from a caller of the routes, and from `judge run`.
_CALLERS_HOLD_SECONDS, _HOLD_SECONDS = 3600, 8
_JUDGED = "trace_id: it has its verdict already."
_LONGEST_REASON = 4000
_WAITS = items.c.score.is_(None) & items.c.error.is_(None)
_COUNTS = select(func.count(), func.count(items.c.score), func.count(items.c.error), func.avg(items.c.score))


class Item(NamedTuple):
    seq: int
    trace: Json
    candidate: Json | None = None

    @property
    def number(self) -> int:
        return int(self.candidate["number"]) if self.candidate else 0

    @property
    def case(self) -> Case:
        return case_of(self.trace, self.candidate)


def count_unclaimed(backend: Backend, judge: Json, limit: int | None) -> int:
    """How many items `judge run` would start with."""
    with backend.store.read() as db:
        query = _unclaimed(backend, db, judge, limit, with_candidates=True)
        return db.scalar(select(func.count()).select_from(query.subquery())) or 0


def start(
    backend: Backend, judge: Json, limit: int | None, model: str | None = None, holder: str | None = None
) -> Json:
    """With a `holder`, for `judge run`, which also judges candidates."""
    run_id, now = f"run_{secrets.token_hex(8)}", time.time()
    with backend.store.write(alone=True) as db:
        lapsed = select(runs.c.id).where(runs.c.judge == judge["id"], runs.c.held_until < now)
        db.execute(delete(items).where(items.c.run.in_(lapsed), _WAITS))
        row = {"id": run_id, "judge": judge["id"], "model": model, "holder": holder, "created_at": now}
        db.execute(insert(runs).values(**row, held_until=_held_until(holder)))
        chosen = _unclaimed(backend, db, judge, limit, with_candidates=bool(holder)).subquery()
        db.execute(insert(items).from_select(["run", "trace", "candidate"], select(literal(run_id), chosen)))
        return _shown(db, run_id)


def cut_short(store: Store, judge: Json, model: str) -> Json | None:
    """A run of `judge run` that still has items waiting, and that nobody works on."""
    its = select(runs.c.id).filter_by(judge=judge["id"], model=model).order_by(runs.c.held_until)
    with store.read() as db:
        unfinished = db.scalars(its.where(exists().where(items.c.run == runs.c.id, _WAITS))).all()
    abandoned = (read(store, run_id)[0] for run_id in unfinished if is_abandoned(store, run_id))
    return next((run for run in abandoned if run["pending"]), None)


def is_abandoned(store: Store, run_id: str) -> bool:
    """One that was killed a moment ago looks alive, until its hold runs out without being renewed."""
    seen = math.inf
    while True:
        with store.read() as db:
            until = db.scalar(select(runs.c.held_until).filter_by(id=run_id)) or 0
        if until > seen or until < time.time():
            return until <= seen
        seen = until
        time.sleep(0.2)


def hold(store: Store, run_id: str, holder: str | None) -> bool:
    """Keep the run, or take one over that nobody holds. False if it is another's."""
    free = runs.c.holder.is_not_distinct_from(holder) | (runs.c.held_until < time.time())
    held = update(runs).where(runs.c.id == run_id, free).values(holder=holder, held_until=_held_until(holder))
    with store.write() as db:
        return bool(db.execute(held).rowcount)


def release(store: Store, run_id: str, holder: str) -> None:
    with store.write() as db:
        db.execute(update(runs).filter_by(id=run_id, holder=holder).values(held_until=0))


def _shown(db: Connection, run_id: str) -> Json:
    if not (run := db.execute(select(runs).filter_by(id=storable(run_id))).first()):
        raise Refusal(404, "RUN_NOT_FOUND", "There is no such run. Start one with POST /judges/{id}/runs.")
    total, scored, failed, mean = db.execute(_COUNTS.where(items.c.run == run.id)).one()
    return {
        "id": run.id,
        "judge_id": run.judge,
        "model": run.model,
        "status": "open" if scored + failed < total and not run.finished_at else "done",
        "total": total,
        "scored": scored,
        "failed": failed,
        "pending": total - scored - failed,
        "mean_score": mean,
        "created_at": iso(run.created_at),
    }


def read(store: Store, run_id: str) -> tuple[Json, Json]:
    """A run, and its judge as it was when the run began: a changed rubric is another judge."""
    with store.read() as db:
        run = _shown(db, run_id)
        return run, definitions.find(db, "judge", run["judge_id"], retired_too=True)


def waiting(store: Store, run_id: str) -> Iterator[Item]:
    """Newest first. Each is read just before it is given, so that none has been erased meanwhile."""
    key, before = tuple_(items.c.trace, items.c.candidate), (2**62, 0)
    query = select(items.c.trace, items.c.candidate).where(items.c.run == run_id, _WAITS)
    query = query.order_by(items.c.trace.desc(), items.c.candidate.desc()).limit(500)
    while True:
        with store.read() as db:
            if not (some := db.execute(query.where(key < before)).all()):
                return
        for seq, number in some:
            with store.read() as db:
                trace = reading.load(db, [seq]).get(seq)
                others = candidates.of(db, [trace["id"]], number)[trace["id"]] if trace and number else []
            if trace and (others or not number):
                yield Item(seq, trace, *others)
        before = some[-1].trace, some[-1].candidate


def take_verdicts(store: Store, run_id: str, redact: Redact, verdicts: Sequence[Json], finish: bool) -> Json:
    """From a caller who asks the model. Each verdict is accepted or refused by itself."""
    (run, judge), rejected = read(store, run_id), []
    for given in verdicts:
        try:
            item = _unscored_answer(store, run["id"], given.get("trace_id"))
            if given.get("error"):  # Its words may quote the conversation, so they are not kept.
                fail(store, run["id"], item, "The caller gave an error.")
            elif not record(store, run, judge, item, rubrics.verdict(judge, given), redact):
                raise rubrics.BadVerdict(_JUDGED)
        except rubrics.BadVerdict as error:
            rejected.append({"trace_id": given.get("trace_id"), "reason": str(error)})
    if finish:
        with store.write() as db:
            ended = update(runs).filter_by(id=run["id"], finished_at=None)
            db.execute(ended.values(finished_at=time.time(), held_until=0))
    return {"accepted": len(verdicts) - len(rejected), "rejected": rejected, "run": read(store, run_id)[0]}


def _unscored_answer(store: Store, run_id: str, trace_id: object) -> Item:
    with store.read() as db:
        its = select(items).join(traces).where(items.c.run == run_id, traces.c.id == storable(str(trace_id)))
        if not (item := db.execute(its.where(items.c.candidate == 0)).first()):
            raise rubrics.BadVerdict("trace_id: it is not in this run. Give one from the run's work.")
        if item.score is not None:
            raise rubrics.BadVerdict(_JUDGED)
        return Item(item.trace, reading.load(db, [item.trace])[item.trace])


def fail(store: Store, run_id: str, item: Item, why: str) -> None:
    """`why` is in our own words. The item is taken up again by the next run."""
    with store.write() as db:
        db.execute(_unscored(run_id, item).values(error=why))


def record(
    store: Store, run: Json, judge: Json, item: Item, verdict: rubrics.Verdict, redact: Redact
) -> bool:
    """False if the item has gone, or has been scored meanwhile."""
    trace = item.trace
    about = trace["deployment_id"], conversation_of(store.keyed, trace)
    texts = redact({"reason": verdict.reason}, *about) if verdict.reason else {}
    said = {"judge": judge["id"], **{name: text[:_LONGEST_REASON] for name, text in texts.items()}}
    gold = None
    if verdict.gold and verdict.overall < PASSES_AT and not item.candidate:
        given = {"completion": verdict.gold, "tool_calls": [], "score": 1.0, "score_source": "judge"}
        gold = candidates.redacted(given | {"model": run["model"] or judge["model"]}, redact, *about)
    with store.write() as db:
        decisions.lock(db, [item.seq])
        if not db.execute(_unscored(run["id"], item).values(score=verdict.overall, error=None)).rowcount:
            return False
        if item.candidate:
            candidates.score(db, trace["id"], item.number, "judge", verdict.overall, **said)
            return True
        said |= {"verdict": SCORED, "score": verdict.overall, "scores": verdict.scores, "run": run["id"]}
        judging.add_signal(db, item.seq, trace["id"], said | {"source": "judge", "author": judge["name"]})
        if gold and len(candidates.of(db, [trace["id"]])[trace["id"]]) < candidates.MOST:
            candidates.add(db, store.keyed, trace, gold | {"judge": judge["id"]}, candidates.GOLD)
    return True


def _unscored(run_id: str, item: Item) -> Any:
    return update(items).filter_by(run=run_id, trace=item.seq, candidate=item.number, score=None)


def _held_until(holder: str | None) -> float:
    return time.time() + (_HOLD_SECONDS if holder else _CALLERS_HOLD_SECONDS)


def _unclaimed(
    backend: Backend, db: Connection, judge: Json, limit: int | None, *, with_candidates: bool
) -> Select[*tuple[Any, ...]]:
    selection = judge["selection"]
    conditions = stored.selected(backend, db, {name: selection[name] for name in ("label", "deployment_id")})
    answers = [select(traces.c.seq, literal(0).label("number")).where(*conditions)]
    if with_candidates:
        rows = derived.table.c
        others = select(traces.c.seq, rows.place).where(rows.goes_with == traces.c.id)
        answers.append(others.where(rows.kind == candidates.KIND, *conditions))
    each = answers[0].union_all(*answers[1:]).subquery()
    taken = _WAITS & (runs.c.held_until >= time.time())
    if selection["only_unscored"]:
        taken |= items.c.score.is_not(None)
    same = (items.c.trace == each.c.seq) & (items.c.candidate == each.c.number)
    claimed = exists().where(same, items.c.run == runs.c.id, runs.c.judge == judge["id"], taken)
    query = select(each).where(~claimed)
    if not (sample := selection["sample"]):
        return query.order_by(each.c.seq.desc()).limit(limit)
    if sample < 1:
        sample = round(sample * (db.scalar(select(func.count()).select_from(query.subquery())) or 0), 6)
    return query.order_by(func.random()).limit(min(math.ceil(sample), limit or 2**31))
