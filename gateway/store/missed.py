"""The marks of values that redaction missed and somebody removed. They are only ever added."""

from collections.abc import Iterable

from sqlalchemy import Connection

from gateway.store import sql


def add(db: Connection, marks: Iterable[str]) -> None:
    sql.run_for_all(db, "INSERT INTO missed_values VALUES ... ON CONFLICT DO NOTHING", zip(sorted(marks)))


def count(db: Connection) -> int:
    return int(sql.value(db, "SELECT count(*) FROM missed_values"))


def marks(db: Connection) -> list[str]:
    return [mark for (mark,) in sql.run(db, "SELECT mark FROM missed_values")]
