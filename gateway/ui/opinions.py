"""What everyone thinks of some answers, without their text, so that the page can ask before each save."""

from collections import defaultdict

from sqlalchemy import func, select

from gateway import wire
from gateway.api.serving import ApiCall
from gateway.judging import candidates
from gateway.loop import ranks
from gateway.loop.embedded.filters import MAX_PAGE
from gateway.loop.embedded.tables import signals, traces
from gateway.loop.embedded.values import invalid, storable
from gateway.loop.interface import Json
from gateway.store import derived, texts


def opinions(call: ApiCall) -> Json:
    """By trace id. One that is gone is left out."""
    ids = [storable(each) for each in call.query.getlist("id")]
    if len(ids) > MAX_PAGE:
        raise invalid(f"id: give at most {MAX_PAGE}.")
    made, given = derived.table.c, defaultdict[str, list[Json]](list)
    with call.store.read() as db:
        its = select(traces.c.id, signals.c.body).outerjoin_from(traces, signals).where(traces.c.id.in_(ids))
        for trace_id, body in db.execute(its.order_by(signals.c.seq)):
            given[trace_id] += [wire.loads(body, texts.DEPTH)] if body else []
        others = select(made.owner, func.count()).where(made.owner.in_(ids)).group_by(made.owner)
        counts = dict(
            db.execute(others.where(made.kind.in_([candidates.KIND, candidates.GOLD]))).tuples().all()
        )
    return {
        trace_id: {
            "verdict": _word(ranks.decide(all_given)),
            "signals": _last_words(all_given),
            "candidates": counts.get(trace_id, 0),
        }
        for trace_id, all_given in given.items()
    }


def _last_words(given: list[Json]) -> list[Json]:
    """Each author's signal that stands, with what it `means`. The one that decides comes first."""
    by_author = defaultdict(list)
    for signal in given:
        by_author[ranks.rank_of(signal), signal.get("author") or ""].append(signal)
    standing = filter(None, map(ranks.decide, by_author.values()))
    ordered = sorted(standing, key=lambda each: (each.rank, -given.index(each.signal)))
    return [each.signal | {"rank": each.rank, "means": _word(each)} for each in ordered]


def _word(decision: ranks.Decision | None) -> str | None:
    return ranks.WORDS.get(decision.verdict, decision.verdict) if decision else None
