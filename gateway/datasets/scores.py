"""What graders and judges add to an export: candidates to choose among, rubrics, and judges not to heed."""

from typing import NamedTuple

from sqlalchemy import exists, select

from gateway import wire
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import candidates, trust
from gateway.loop import ranks
from gateway.loop.ranks import PASSES_AT, SOURCES, Rank
from gateway.store import derived

_LEAST_GAP = 0.2
_RUBRIC = ("name", "instructions", "dimensions", "model")


class Choice(NamedTuple):
    """Among an answer and its candidates. Each is given by its place, and the answer's is 0."""

    best: int
    decision: ranks.Decision
    #: The other side of its pair, and the rank that scored both.
    worst: int | None = None
    rank: Rank | None = None


class Judges:
    """As they stand when an export begins. A hosted loop has none."""

    def __init__(self, backend: Backend, lowest_rank: Rank) -> None:
        self._store, self._lowest_rank = backend.store, lowest_rank
        self._distrusted, self._trusted, self._has_candidates = set[str](), list[Json](), False
        if backend.remote:
            return
        with self._store.read() as db:
            self._distrusted = trust.distrusted(db)
            self._trusted = [each for each in trust.judges(db) if each["trusted"]]
            any_candidate = exists().where(derived.table.c.goes_with.is_not(None))
            self._has_candidates = bool(db.scalar(select(any_candidate)))

    def heeds(self, signal_or_candidate: Json) -> bool:
        return signal_or_candidate.get("judge") not in self._distrusted

    def candidates_of(self, trace_id: str) -> list[Json]:
        """Those that have a score."""
        if not self._has_candidates:
            return []
        with self._store.read() as db:
            return [each for each in candidates.of(db, [trace_id])[trace_id] if each["scores"]]

    def rubric_for(self, trace: Json, signals: list[Json]) -> str | None:
        """As JSON text: that of the judge which last scored it, or else of one that would. Empty if none."""
        if not self._trusted:
            return None
        order = {each.get("judge"): at for at, each in enumerate(signals)}
        covering = (each for each in self._trusted if each["id"] in order or _selects(each, trace))
        judge = max(covering, key=lambda each: order.get(each["id"], -1), default=None)
        return wire.dumps({name: judge[name] for name in _RUBRIC}).decode() if judge else ""

    def choose(self, signals: list[Json], others: list[Json]) -> Choice | None:
        """The best that a trusted source accepts. A person's acceptance or correction comes first."""
        every = [signals, *map(self._as_signals, others)]
        decisions, scores = list(map(ranks.decide, every)), list(map(scores_by_rank, every))
        own = decisions[0]
        if own and own.verdict in ("edited", "gold"):
            return None

        def merit(at: int, decision: ranks.Decision) -> tuple[float, ...]:
            vouched_for = not at and decision.rank <= Rank.PERSON
            return vouched_for, *(scores[at].get(rank, -1) for rank in Rank), -at

        accepted = [
            (at, each)
            for at, each in enumerate(decisions)
            if each and each.verdict == "accepted" and each.rank <= self._lowest_rank
        ]
        if not accepted:
            return None
        best, decision = max(accepted, key=lambda each: merit(*each))
        for rank, score in sorted(scores[best].items()):
            lowest, worst = min((its[rank], at) for at, its in enumerate(scores) if rank in its)
            if score >= PASSES_AT and round(score - lowest, 9) >= _LEAST_GAP:
                return Choice(best, decision, worst, rank)
        return Choice(best, decision)

    def _as_signals(self, candidate: Json) -> list[Json]:
        return [
            {"verdict": ranks.SCORED, "source": source, "score": score, "created_at": candidate["created_at"]}
            for source, score in candidate["scores"].items()
            if SOURCES[source] is not Rank.JUDGE or self.heeds(candidate)
        ]


def _selects(judge: Json, trace: Json) -> bool:
    source, label = judge["selection"]["deployment_id"], judge["selection"]["label"]
    return source in (None, trace.get("deployment_id")) and label in (None, *trace.get("labels", ()))


def scores_by_rank(signals: list[Json]) -> dict[Rank, float]:
    """What each rank has last said, as a number."""
    found = {}
    for rank in {ranks.rank_of(each) for each in signals}:
        if its := ranks.decide([each for each in signals if ranks.rank_of(each) is rank]):
            is_score = its.signal.get("verdict") == ranks.SCORED
            found[rank] = its.signal["score"] if is_score else float(its.verdict == "accepted")
    return found
