"""What everyone thinks of some answers, without their text, so that the page can ask before each save."""

from collections import defaultdict

from sqlalchemy import func, select

from gateway.api.serving import ApiCall
from gateway.core.values import Json
from gateway.judging import candidates
from gateway.loop import ranks
from gateway.loop.embedded import decisions
from gateway.loop.embedded.filters import MAX_PAGE
from gateway.loop.embedded.tables import traces
from gateway.loop.embedded.values import invalid, storable
from gateway.store import derived


def opinions(call: ApiCall) -> Json:
    """By trace id. One that is gone is left out."""
    ids = [storable(each) for each in call.query.getlist("id")]
    if len(ids) > MAX_PAGE:
        raise invalid(f"id: give at most {MAX_PAGE}.")
    made = derived.table.c
    with call.store.read() as db:
        rows = db.execute(select(traces.c.seq, traces.c.id).where(traces.c.id.in_(ids))).all()
        heard = decisions.heard(db, [row.seq for row in rows])
        others = select(made.owner, func.count()).where(made.owner.in_(ids)).group_by(made.owner)
        counts = dict(db.execute(others.where(made.kind.in_([candidates.KIND, candidates.GOLD]))).all())
    return {
        row.id: {
            "verdict": _word(ranks.decide(heard[row.seq].speaking)),
            "signals": _last_words(heard[row.seq].speaking),
            "candidates": counts.get(row.id, 0),
        }
        for row in rows
    }


def _last_words(given: list[Json]) -> list[Json]:
    """Each author's signal that stands, with what it `means`. The one that decides comes first."""
    by_author = defaultdict(list)
    for signal in given:
        by_author[ranks.rank_of(signal), signal.get("author") or ""].append(signal)
    standing = filter(None, map(ranks.decide, by_author.values()))
    ordered = sorted(
        standing, key=lambda each: (each.rank, ranks.is_outcome(each.signal), -given.index(each.signal))
    )
    return [each.signal | {"rank": each.rank, "means": _word(each)} for each in ordered]


def _word(decision: ranks.Decision | None) -> str | None:
    return ranks.WORDS.get(decision.verdict, decision.verdict) if decision else None
