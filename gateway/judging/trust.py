"""How far each judge agrees with reviewers, and which may therefore make no training data."""

from collections import Counter

from sqlalchemy import Connection, select

from gateway.core.values import Json
from gateway.judging import definitions, statistics
from gateway.judging.tables import items, runs
from gateway.loop.embedded.tables import traces
from gateway.loop.ranks import PASSES_AT, WORDS, Rank

_LEAST_PAIRS, _LEAST_KAPPA = 30, 0.4


def judges(db: Connection, *, retired_too: bool = False) -> list[Json]:
    """Each with its `agreement`, and whether it is `trusted`."""
    both = (
        select(runs.c.judge, items.c.trace, items.c.score, traces.c.verdict)
        .select_from(items.join(runs).join(traces))
        .where(items.c.candidate == 0, items.c.score.is_not(None))
        .where(traces.c.rank == Rank.REVIEWER.value, traces.c.verdict.in_(WORDS))
    )
    latest = {(row.judge, row.trace): row for row in db.execute(both.order_by(runs.c.created_at))}
    found = definitions.listed(db, "judge", retired_too=retired_too)
    for judge in found:
        its = (row for row in latest.values() if row.judge == judge["id"])
        pairs = Counter((row.score >= PASSES_AT, row.verdict == "accepted") for row in its)
        told = statistics.agreement(pairs)
        judge.update(agreement=told, trusted=told["n"] < _LEAST_PAIRS or told["kappa"] >= _LEAST_KAPPA)
    return found


def distrusted(db: Connection) -> set[str]:
    """The ids, as signals and candidates give them under `judge`. A rubric that was replaced stays so."""
    return {each["id"] for each in judges(db, retired_too=True) if not each["trusted"]}
