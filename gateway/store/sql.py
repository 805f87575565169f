"""Plain SQL that both databases understand, for the statements that every exchange or poll runs.

SQLite's driver is called directly, since SQLAlchemy takes several times as long as such a statement does.
So a Boolean comes back from it as 0 or 1. A `?` stands for a value.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection

from gateway.store.database import batches


def run(db: Connection, statement: str, *values: object) -> Sequence[Any]:
    """Gives the rows, if it has any."""
    if driver := db.info.get("sqlite"):
        return list(driver.execute(statement, values))
    result = db.exec_driver_sql(statement.replace("?", "%s"), values)
    return result.all() if result.returns_rows else []


def value(db: Connection, statement: str, *values: object) -> Any:
    """The first column of the first row, or None."""
    return next((row[0] for row in run(db, statement, *values)), None)


def run_for_each(db: Connection, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    if driver := db.info.get("sqlite"):
        driver.executemany(statement, rows)
    elif rows:
        db.exec_driver_sql(statement.replace("?", "%s"), rows)


def run_for_all(db: Connection, statement: str, items: Iterable[Any], *values: object) -> list[Any]:
    """`...` stands for the items, which are values or whole rows. It follows every `?`."""
    found: list[Any] = []
    for some in batches(items):
        if type(some[0]) is tuple:
            slots, flat = f"({','.join('?' * len(some[0]))})", list(chain.from_iterable(some))
        else:
            slots, flat = "?", some
        found += run(db, statement.replace("...", ",".join([slots] * len(some))), *values, *flat)
    return found


def unless_locked(db: Connection) -> str:
    """Ends a SELECT whose rows no other replica may take, nor wait for."""
    return "" if "sqlite" in db.info else " FOR UPDATE SKIP LOCKED"
