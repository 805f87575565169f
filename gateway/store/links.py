"""Links from recent turns to their conversations, for callers that send no id and trim their history."""

import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    case,
    delete,
    select,
    update,
)
from sqlalchemy.dialects.sqlite import Insert

from gateway.core.keyed import Keyed
from gateway.core.reasons import Skip
from gateway.core.tombstone import MOST_FOUND, TurnLink
from gateway.core.trace import Subject
from gateway.core.values import DAY
from gateway.store import schema, tombstones
from gateway.store.database import upsert

links = Table(
    "links",
    schema.metadata,
    Column("trail", LargeBinary, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("withheld", Boolean, nullable=False),
    Column("answered", Integer, nullable=False),
    Column("continued", Integer, nullable=False),
    Column("seal", BigInteger, nullable=False),
    # The day on which it was last written. Null once it is kept for good, beside a tombstone.
    Column("day", Integer),
    sqlite_with_rowid=False,
)

_KEPT_DAYS = 30
_EXPIRED_AT_ONCE = 5000
_FIND = (
    select(links)
    .where(
        links.c.trail.between(bindparam("low"), bindparam("high")),
        (links.c.seal == bindparam("seal")) | ~links.c.seal.between(bindparam("first"), bindparam("last")),
    )
    .limit(MOST_FOUND)
)


def add(db: Connection, given: Iterable[TurnLink]) -> None:
    day = int(time.time() // DAY)
    # One order, so no deadlock.
    if rows := [each._asdict() | {"trail": bytes.fromhex(each.trail), "day": day} for each in sorted(given)]:
        db.execute(_adding(upsert(db, links)), rows)


@cache
def _adding(insert: Insert) -> Insert:
    old, new = links.c, insert.excluded
    merged: dict[str, Any] = {name: old[name] + new[name] for name in ("answered", "continued")}
    merged |= {name: new[name] for name in ("turn", "seal", "day")}
    merged["at"] = case((old.at < new.at, old.at), else_=new.at)
    merged["withheld"] = old.withheld | new.withheld
    return insert.on_conflict_do_update(index_elements=links.primary_key.columns, set_=merged)


def find(db: Connection, trail: str, seal: int) -> list[tuple[TurnLink, bool]]:
    """The links for which `TurnLink.fits`, each with whether it was written since yesterday."""
    low, first, yesterday = bytes.fromhex(trail), seal >> 32 << 32 or -(1 << 32), time.time() // DAY - 1
    wanted = {
        "low": low,
        "high": low + b"\xff" * 32,
        "seal": seal,
        "first": first,
        "last": first | 0xFFFFFFFF,
    }
    return [
        (
            TurnLink(row.trail.hex(), *map(row._mapping.__getitem__, TurnLink._fields[1:])),
            (row.day or 0) >= yesterday,
        )
        for row in db.execute(_FIND, wanted)
    ]


def expire(db: Connection, keyed: Keyed) -> bool:
    """Those of a barred conversation stay, as its tombstone does. Says whether more are due."""
    due = links.c.day < time.time() // DAY - _KEPT_DAYS
    rows = db.execute(select(links).where(due).limit(_EXPIRED_AT_ONCE)).all()
    subjects = [Subject(row.source, row.conversation, None, time.time(), time.time()) for row in rows]
    reasons = tombstones.barred(db, keyed, subjects)
    its = (links.c.trail == bindparam("its_trail")) & (links.c.conversation == bindparam("its_conversation"))
    for stays, statement in ((True, update(links).values(day=None)), (False, delete(links))):
        keys = [
            {"its_trail": row.trail, "its_conversation": row.conversation}
            for row, reason in zip(rows, reasons, strict=True)
            if stays == (reason in (Skip.ERASED, Skip.EXCLUDED, Skip.OPTED_OUT))
        ]
        if keys:
            db.execute(statement.where(its), keys)
    return len(rows) == _EXPIRED_AT_ONCE
