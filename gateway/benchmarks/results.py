"""What a run has of one row. Each paid call adds a step, so a run goes on from wherever it ended."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from sqlalchemy import Connection, update

from gateway import wire
from gateway.benchmarks import records
from gateway.core.keyed import hashed_conversation_id
from gateway.core.values import Json, iso
from gateway.datasets import frozen
from gateway.store import derived
from gateway.store.database import Store
from gateway.store.texts import DEPTH

SIDES = CANDIDATE, INCUMBENT = "candidate", "incumbent"
PASSES_AT, TIE_BAND = 0.7, 0.02


class Result(NamedTuple):
    """A step is a side's answer, or a verdict on one. It holds `scores` and `usage` where it has them."""

    #: By name: a side, or a side and the side that the judge saw first.
    steps: dict[str, Json]
    error: str | None = None
    error_code: str | None = None

    @classmethod
    def of(cls, stored: Sequence[Any]) -> "Result":
        body = wire.loads(stored[0].body, DEPTH) if stored else {}
        # Under this name a rescan reaches each step's text.
        steps = {each["step"]: each for each in body.get("signals", ())}
        return cls(steps, body.get("error"), body.get("error_code"))

    def verdicts(self, side: str) -> list[Json]:
        """The exact check's one, or the judge's in both orders. Empty until the row is scored."""
        names = [side] if "scores" in self.steps.get(side, ()) else [f"{side}/{first}" for first in SIDES]
        return [self.steps[name] for name in names] if all(name in self.steps for name in names) else []

    def scores(self) -> dict[str, dict[str, float]] | None:
        """By side and dimension. Where the judge's two orders disagree, both sides get the mean."""
        ours, theirs = ([each["scores"] for each in self.verdicts(side)] for side in SIDES)
        if not ours or not theirs:
            return None
        if len({winner(overall(a), overall(b)) for a, b in zip(ours, theirs, strict=True)}) > 1:
            ours = theirs = ours + theirs
        return {
            side: {key: fmean(each[key] for each in its) for key in its[0]}
            for side, its in zip(SIDES, (ours, theirs), strict=True)
        }


def overall(scores: dict[str, float]) -> float:
    return round(fmean(scores.values()), 6)


def winner(candidate: float, incumbent: float) -> str:
    if abs(round(candidate - incumbent, 6)) < TIE_BAND:
        return "tie"
    return CANDIDATE if candidate > incumbent else INCUMBENT


def of_run(db: Connection, run_id: str) -> dict[int, Result]:
    return {ordinal: Result.of(stored) for ordinal, stored in records.items(db, run_id)}


def keep(
    store: Store, run: Json, ordinal: int, steps: Sequence[Json] = (), failure: Json | None = None
) -> None:
    """`steps` are redacted. Nothing is kept of a row that has been erased meanwhile."""
    with store.write(alone=True) as db:
        pinned, had = (frozen.stored(db, owner, ordinal) for owner in (run["benchmark_id"], run["id"]))
        body = {"signals": [*Result.of(had).steps.values(), *steps], **(failure or {})}
        if had:
            db.execute(update(derived.table).filter_by(seq=had[0].seq).values(body=wire.dumps(body)))
        elif pinned:
            first, *others = {part.trace_id: _origin(part) for part in pinned}.values()
            item = derived.Item(records.RUN, run["id"], ordinal, [(first, body), *((e, {}) for e in others)])
            derived.add(db, store.keyed, [item], outlive_retention=True)


def _origin(part: Any) -> Json:
    """So that whatever erases a row of the benchmark erases the answers to it."""
    its = {"id": part.trace_id, "labels": [part.user_label], "created_at": iso(part.created_at)}
    return its | {"deployment_id": part.source, "conversation_id": hashed_conversation_id(part.conversation)}
