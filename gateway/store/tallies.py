"""Durable counts of what became of exchanges and traces, for `status` and the review page."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection

from gateway.core.reasons import Drop, Outcome, Skip
from gateway.store import sql

_ADD = """
    INSERT INTO tallies (hour, source, outcome, reason, count, unclaimed) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (hour, source, outcome, reason) DO UPDATE
    SET count = tallies.count + excluded.count, unclaimed = tallies.unclaimed + excluded.unclaimed"""
_UNCLAIMED = "SELECT hour, source, outcome, reason, unclaimed FROM tallies WHERE unclaimed > 0"
_CLAIM = "UPDATE tallies SET unclaimed = 0 WHERE hour = ? AND source = ? AND outcome = ? AND reason = ?"


def add(db: Connection, counts: Mapping[Outcome, int], *, in_metrics: bool = False) -> None:
    """Any process can end a trace, a command too, so what is not `in_metrics` reaches them from here."""
    hour = int(time.time()) // 3600 * 3600
    rows = [
        (hour, *outcome, count, 0 if in_metrics and outcome[2] != Skip.LOST_IN_CRASH else count)
        for outcome, count in sorted(counts.items())  # One order, so no deadlock.
    ]
    sql.run_for_each(db, _ADD, rows)


def any_unclaimed(db: Connection) -> bool:
    return bool(sql.run(db, _UNCLAIMED + " LIMIT 1"))


def claim(db: Connection) -> Counter[Outcome]:
    """Take the counts that no server's metrics hold yet."""
    claimed: Counter[Outcome] = Counter()
    for hour, source, outcome, reason, count in sql.run(db, _UNCLAIMED + sql.unless_locked(db)):
        claimed[source, outcome, reason] += count
        sql.run(db, _CLAIM, hour, source, outcome, reason)
    return claimed


def totals(db: Connection, since: float = 0) -> Counter[Outcome]:
    query = "SELECT source, outcome, reason, sum(count) FROM tallies WHERE hour > ? GROUP BY 1, 2, 3"
    return _as_seen({(row[0], row[1], row[2]): int(row[3]) for row in sql.run(db, query, since - 3600)})


def by_hour(db: Connection, since: float) -> list[dict[str, int | str]]:
    query = "SELECT hour, source, outcome, reason, count FROM tallies WHERE hour > ? ORDER BY hour"
    hours: dict[int, dict[Outcome, int]] = defaultdict(dict)
    for hour, source, outcome, reason, count in sql.run(db, query, since - 3600):
        hours[hour][source, outcome, reason] = count
    return [
        {"hour": hour, "source": source, "outcome": outcome, "reason": reason, "count": count}
        for hour, counts in hours.items()
        for (source, outcome, reason), count in _as_seen(counts).items()
    ]


def _as_seen(counts: Mapping[Outcome, int]) -> Counter[Outcome]:
    """A hosted loop samples after we have captured, but to a user such a conversation was skipped."""
    seen = Counter(counts)
    for source, outcome, reason in counts:
        if (outcome, reason) == ("dropped", Drop.LOOP_SAMPLED_OUT):
            count = seen.pop((source, outcome, reason))
            seen.update({(source, "skipped", reason): count, (source, "captured", ""): -count})
    return +seen
