"""The one table of bodies. A row of the embedded loop, the outbox or stitched history holds a `body` here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete

from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.store import schema, sql, texts
from gateway.store.database import batches

#: Each has the columns `source`, `conversation` and `body`.
HOLDERS = (schema.outbox, schema.history, schema.traces)

_BYTES_AT_ONCE = 1 << 20
_ROWS = "SELECT id, rest, refs FROM bodies WHERE id IN (...)"
_SIZES = "SELECT id, refs, length(rest) FROM bodies WHERE id IN (...)"

#: (source, conversation, body)
Owned = tuple[str, str, Redacted]


class Added(NamedTuple):
    body: int
    #: The bytes that it adds to what its holder had of the conversation.
    size: int


def add(db: Connection, holder: Table, owned: Sequence[Owned]) -> list[Added]:
    """The caller must put every result in a row of `holder`."""
    packed = texts.pack(db, holder, owned)
    insert = "INSERT INTO bodies (rest, refs) VALUES ... RETURNING id"
    ids = sorted(sql.run_for_all(db, insert, [each[:2] for each in packed]))  # They rise with the rows.
    return [Added(its_id, each.size) for (its_id,), each in zip(ids, packed, strict=True)]


def load(db: Connection, ids: Sequence[int]) -> list[Json]:
    """Whole, and in the order given. The ids must come from the same transaction."""
    rows = {row[0]: row[1:] for row in sql.run_for_all(db, _ROWS, ids)}
    return texts.unpack(db, [rows[each] for each in ids])


def replace(db: Connection, holder: Table, changed: dict[int, Owned]) -> None:
    old = [refs for _, _, refs in sql.run_for_all(db, _ROWS, changed)]
    packed = zip(changed, texts.pack(db, holder, list(changed.values())), strict=True)
    rows = [(each.rest, each.refs, its_id) for its_id, each in packed]
    sql.run_for_each(db, "UPDATE bodies SET rest = ?, refs = ? WHERE id = ?", rows)
    texts.release(db, old)


def remove(db: Connection, holder: Table, which: ColumnElement[bool], *columns: Any) -> Sequence[Any]:
    """Delete rows of `holder`, with their bodies and the texts that only those held. Gives `columns`."""
    rows = db.execute(delete(holder).where(which).returning(*columns, holder.c.body)).all()
    held = [row.body for row in rows if row.body]
    gone = sql.run_for_all(db, "DELETE FROM bodies WHERE id IN (...) RETURNING refs", held)
    texts.release(db, [refs for (refs,) in gone])
    return rows


def in_portions(db: Connection, rows: Sequence[Any], most: int = _BYTES_AT_ONCE) -> Iterator[list[Any]]:
    """Stretches of a holder's rows, whose bodies are small enough to load at once."""
    for batch in batches(rows):
        found = sql.run_for_all(db, _SIZES, [row.body for row in batch])
        sizes = {its_id: texts.Refs.of(refs).whole_size or size for its_id, refs, size in found}
        portion, total = [], 0
        for row in batch:
            portion.append(row)
            if (total := total + sizes[row.body]) >= most:
                yield portion
                portion, total = [], 0
        if portion:
            yield portion
