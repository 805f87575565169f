"""Counts over the loop. They leave out what has expired and is not yet deleted."""

import sys
import time
from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from gateway.core.prices import Prices
from gateway.core.values import DAY, Json, iso
from gateway.loop.embedded import consent, reading, search
from gateway.loop.embedded.filters import Condition, Filters
from gateway.loop.embedded.spending import spending
from gateway.loop.embedded.tables import labels, signals, traces
from gateway.loop.ranks import DECIDED, WORDS
from gateway.store import tallies
from gateway.store.database import batches

_MISS_DAYS = 7


def stats(db: Connection, wanted: Filters, prices: Prices) -> Json:
    live = reading.unexpired(db)
    selections = [[*wanted.from_labels(), *live]]
    if wanted.text:
        found = search.find(db, wanted, [*wanted.from_traces(), *live], sys.maxsize, few=False)
        selections = [[traces.c.seq.in_(some)] for some in batches(found.seqs, 10_000)]

    def counted(by: ColumnElement[Any], *only: Condition) -> Counter[str]:
        queries = (select(by, func.count()).where(*each, *only).group_by(by) for each in selections)
        return sum((Counter(dict(db.execute(each).all())) for each in queries), Counter())

    by_source, judged = counted(traces.c.source), counted(traces.c.verdict, traces.c.verdict.in_(DECIDED))
    by_verdict = counted(signals.c.verdict, signals.c.trace == traces.c.seq)
    recent = counted(traces.c.source, traces.c.created_at > time.time() - 2 * DAY)
    feedback = {word: sum(judged[each] for each in WORDS if WORDS[each] == word) for word in WORDS.values()}
    total, signalled = by_source.total(), judged.total()
    return {
        "traces": total,
        "signalled_traces": signalled,
        "signals": by_verdict.total(),
        "by_verdict": dict(by_verdict),
        "by_source": dict(by_source),
        "ready": {"sft": feedback["good"] + feedback["corrected"]},
        "capture": {"days": _MISS_DAYS, "not_recorded": _not_recorded(db)},
        "samples_recent": recent.total(),
        "feedback": {**feedback, "unreviewed": total - signalled},
        "pipelines": dict.fromkeys(("total", "training", "needs_you", "serving", "paused"), 0),
        **spending(db, prices, selections),
    }


def label_counts(db: Connection) -> list[Json]:
    named = (labels.c.key, labels.c.label, labels.c.parent)
    query = select(*named, func.count()).group_by(*named)
    groups: dict[tuple[str, str], dict[str | None, int]] = defaultdict(dict)
    if (expired := consent.expired(db)) is not None:
        query = query.where(labels.c.trace.not_in(select(traces.c.seq).where(expired)))
    for key, label, parent, count in db.execute(query):
        groups[key, label][parent] = count
    rows: list[Json] = [
        {
            "key": key,
            "label": label,
            "traces": sum(counts.values()),
            "parent": next(iter(counts)) if len(counts) == 1 else None,
            "parents": [{"parent": each, "traces": counts[each]} for each in sorted(filter(None, counts))],
        }
        for (key, label), counts in groups.items()
    ]
    return sorted(rows, key=lambda row: (-row["traces"], row["key"], row["label"]))


def _not_recorded(db: Connection) -> list[Json]:
    """The gateway's skips, for the two reasons that the API has a word for."""
    misses: dict[tuple[Any, Any], Json] = {}
    for row in tallies.by_hour(db, time.time() - _MISS_DAYS * DAY):
        if row["outcome"] == "skipped" and row["reason"] in ("too_large", "incomplete"):
            named = {"tag": row["source"], "reason": row["reason"], "calls": 0}
            miss = misses.setdefault((row["source"], row["reason"]), named)
            miss.update(calls=miss["calls"] + row["count"], last_at=iso(float(row["hour"])))
    return sorted(misses.values(), key=lambda miss: -miss["calls"])
