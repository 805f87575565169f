"""The one table of bodies. A row of the embedded loop, the outbox or stitched history holds a `body` here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, func, insert, select, update

from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.store import schema, texts
from gateway.store.database import batches
from gateway.store.schema import bodies

#: Each has the columns `source`, `conversation` and `body`.
HOLDERS = (schema.outbox, schema.history, schema.traces)

_BYTES_AT_ONCE = 1 << 20
_AMONG = bodies.c.id.in_(bindparam("ids"))
_ADD = insert(bodies).returning(bodies.c.id, sort_by_parameter_order=True)
_ROWS = select(bodies).where(_AMONG)
_SIZES = select(bodies.c.id, bodies.c.refs, func.length(bodies.c.rest)).where(_AMONG)

#: (source, conversation, body)
Owned = tuple[str, str, Redacted]


class Added(NamedTuple):
    body: int
    #: The bytes that it adds to what its holder had of the conversation.
    size: int


def add(db: Connection, holder: Table, owned: Sequence[Owned]) -> list[Added]:
    """The caller must put every result in a row of `holder`."""
    packed = texts.pack(db, holder, owned)
    ids = db.scalars(_ADD, [{"rest": each.rest, "refs": each.refs} for each in packed])
    return [Added(its_id, each.size) for its_id, each in zip(ids, packed, strict=True)]


def load(db: Connection, ids: Sequence[int]) -> list[Json]:
    """Whole, and in the order given. The ids must come from the same transaction."""
    rows = {row.id: row for some in batches(ids) for row in db.execute(_ROWS, {"ids": some})}
    return texts.unpack(db, [rows[each] for each in ids])


def replace(db: Connection, holder: Table, changed: dict[int, Owned]) -> None:
    old = [row.refs for row in db.execute(_ROWS, {"ids": list(changed)})]
    packed = zip(changed, texts.pack(db, holder, list(changed.values())), strict=True)
    rows = [{"its_id": its_id, "rest": each.rest, "refs": each.refs} for its_id, each in packed]
    db.execute(update(bodies).where(bodies.c.id == bindparam("its_id")), rows)
    texts.release(db, old)


def remove(db: Connection, holder: Table, which: ColumnElement[bool], *columns: Any) -> Sequence[Any]:
    """Delete rows of `holder`, with their bodies and the texts that only those held. Gives `columns`."""
    rows = db.execute(delete(holder).where(which).returning(*columns, holder.c.body)).all()
    gone = delete(bodies).where(_AMONG).returning(bodies.c.refs)
    held = batches(row.body for row in rows if row.body)
    texts.release(db, [refs for some in held for refs in db.scalars(gone, {"ids": some})])
    return rows


def in_portions(db: Connection, rows: Sequence[Any], most: int = _BYTES_AT_ONCE) -> Iterator[list[Any]]:
    """Stretches of a holder's rows, whose bodies are small enough to load at once."""
    for batch in batches(rows):
        found = db.execute(_SIZES, {"ids": [row.body for row in batch]})
        sizes = {its_id: texts.Refs.of(refs).whole_size or size for its_id, refs, size in found}
        portion, total = [], 0
        for row in batch:
            portion.append(row)
            if (total := total + sizes[row.body]) >= most:
                yield portion
                portion, total = [], 0
        if portion:
            yield portion
