"""Links from recent turns to their conversations, for callers that send no id and trim their history."""

import time
from collections.abc import Container, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection

from gateway.core.keyed import Keyed
from gateway.core.reasons import Skip
from gateway.core.tombstone import MOST_FOUND, TurnLink
from gateway.core.trace import Subject
from gateway.core.values import DAY
from gateway.store import sql, tombstones

_KEPT_DAYS = 30
_EXPIRED_AT_ONCE = 5000
_COLUMNS = f"{', '.join(TurnLink._fields)}, day"
_ADD = f"""
    INSERT INTO links ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (trail, conversation) DO UPDATE SET
        turn = excluded.turn, seal = excluded.seal, day = excluded.day,
        answered = links.answered + excluded.answered, continued = links.continued + excluded.continued,
        at = CASE WHEN links.at < excluded.at THEN links.at ELSE excluded.at END,
        withheld = links.withheld OR excluded.withheld"""
_FIND = f"""
    SELECT {_COLUMNS} FROM links WHERE trail BETWEEN ? AND ? AND (seal = ? OR seal NOT BETWEEN ? AND ?)
    LIMIT {MOST_FOUND}"""


def add(db: Connection, given: Iterable[TurnLink]) -> None:
    day = int(time.time() // DAY)
    ordered = sorted(given)  # One order, so no deadlock.
    sql.run_for_each(db, _ADD, [(bytes.fromhex(trail), *rest, day) for trail, *rest in ordered])


def find(db: Connection, trail: str, seal: int) -> list[tuple[TurnLink, bool]]:
    """The links for which `TurnLink.fits`, each with whether it was written since yesterday."""
    low, first, yesterday = bytes.fromhex(trail), seal >> 32 << 32 or -(1 << 32), time.time() // DAY - 1
    rows = sql.run(db, _FIND, low, low + b"\xff" * 32, seal, first, first | 0xFFFFFFFF)
    return [(_link(row), (row[-1] or 0) >= yesterday) for row in rows]


def stored_links(db: Connection, conversations: Container[str], *, withheld: bool) -> list[TurnLink]:
    """Those of the conversations with these keys and, with `withheld`, of every opt-out."""
    rows = db.exec_driver_sql(f"SELECT {_COLUMNS} FROM links", execution_options={"yield_per": 5000})
    return [_link(row) for row in rows if row.conversation in conversations or (withheld and row.withheld)]


def missing(db: Connection, given: Sequence[TurnLink]) -> list[TurnLink]:
    trails = [bytes.fromhex(each.trail) for each in given]
    rows = sql.run_for_all(db, "SELECT trail, conversation FROM links WHERE trail IN (...)", trails)
    stored = {(trail.hex(), conversation) for trail, conversation in rows}
    return [each for each in given if (each.trail, each.conversation) not in stored]


def expire(db: Connection, keyed: Keyed) -> bool:
    """Those of a barred conversation stay, as its tombstone does. Says whether more are due."""
    now = time.time()
    due = f"SELECT trail, source, conversation FROM links WHERE day < ? LIMIT {_EXPIRED_AT_ONCE}"
    rows = list(map(tuple, sql.run(db, due, int(now // DAY) - _KEPT_DAYS)))
    reasons = tombstones.barred(db, keyed, [Subject(source, key, None, now, now) for _, source, key in rows])
    staying = {row for row, reason in zip(rows, reasons, strict=True) if reason not in (None, Skip.OVERLOAD)}
    which = "WHERE trail = ? AND source = ? AND conversation = ?"
    sql.run_for_each(db, f"UPDATE links SET day = NULL {which}", [row for row in rows if row in staying])
    sql.run_for_each(db, f"DELETE FROM links {which}", [row for row in rows if row not in staying])
    return len(rows) == _EXPIRED_AT_ONCE


def _link(row: Sequence[Any]) -> TurnLink:
    return TurnLink(row[0].hex(), *row[1:-1])._replace(withheld=bool(row[5]))
