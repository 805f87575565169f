"""The share of good answers and of leaks, estimated from the queue's random draws alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, select

from gateway.core.keyed import USER_LABEL
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import stored
from gateway.judging.statistics import wilson
from gateway.judging.tables import reviews
from gateway.loop.embedded import reading
from gateway.loop.embedded.tables import labels, traces
from gateway.loop.embedded.values import TAG, invalid
from gateway.loop.ranks import WORDS, Rank

GROUPINGS = ("day", "week", "source", "model", "label")
_Sample = Row[*tuple[Any, ...]]


def quality(backend: Backend, query: Mapping[str, Any], by: str | None = None) -> Json:
    """`query` holds the list's filters. With `by`, each group's figures are under `groups`.

    `waiting` counts what was drawn and has no verdict: if people skip the hard ones, the estimates lean.
    """
    if by and by not in GROUPINGS:
        raise invalid(f"by: write one of {', '.join(GROUPINGS)}.")
    with backend.store.read() as db:
        sampled = select(traces, reviews.c.leaked).select_from(reviews.join(traces))
        drawn = db.execute(sampled.where(reviews.c.sampled, *stored.selected(backend, db, query))).all()
        samples = [each for each in drawn if each.rank == Rank.REVIEWER or each.leaked]
        groups = _groups(db, samples, by) if by else {}
    grouped = [{"name": name, **_estimates(groups[name])} for name in sorted(groups)]
    waiting = sum(each.rank != Rank.REVIEWER for each in drawn)
    return _estimates(samples) | {"waiting": waiting} | ({"groups": grouped} if by else {})


def _estimates(samples: Sequence[_Sample]) -> Json:
    verdicts = [each.verdict for each in samples if each.rank == Rank.REVIEWER and each.verdict in WORDS]
    leaks = {(each.source, each.conversation) for each in samples if each.leaked}
    conversations = {(each.source, each.conversation) for each in samples}
    good = wilson(verdicts.count("accepted"), len(verdicts))
    return {"good": good, "leaks": wilson(len(leaks), len(conversations))}


def _groups(db: Connection, samples: Sequence[_Sample], by: str) -> dict[str, list[_Sample]]:
    names: dict[Any, list[str]] = defaultdict(list)
    if by == "label":
        tags = select(labels.c.trace, labels.c.label).join(reviews, reviews.c.trace == labels.c.trace)
        for seq, label in db.execute(tags.where(labels.c.key == TAG, reviews.c.sampled)):
            names[seq] += [] if USER_LABEL.fullmatch(label) else [label]
    elif by == "model":  # The column holds a digest.
        for digest, seq in {each.model: each.seq for each in samples}.items():
            names[digest] = [reading.load(db, [seq])[seq]["model"]]
    groups = defaultdict(list)
    for each in samples:
        day = datetime.fromtimestamp(each.created_at, UTC).date()
        monday = day - timedelta(day.weekday())
        plain = {"day": [str(day)], "week": [str(monday)], "source": [each.source]}
        for name in plain.get(by) or names[each.seq if by == "label" else each.model]:
            groups[name].append(each)
    return groups
