"""Whatever is made from traces and holds their text: built sets, candidates, judges' reasons, benchmarks.

Erasure, access, rescan and retention reach this table, so nothing else may keep such text. Each row has the
text that an item took from one trace, under a trace's field names, with its placeholders.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, tuple_, update

from gateway import wire
from gateway.core.keyed import USER_LABEL, Keyed
from gateway.core.values import Json
from gateway.store import schema
from gateway.store.database import batches
from gateway.store.texts import fields_of

table = schema.derived

_AT_ONCE = 50


class Item(NamedTuple):
    #: What `access` calls it, such as `dataset` or `candidate`.
    kind: str
    #: The id of its set or run, and its number there.
    owner: str
    place: int
    #: Each trace that it was made from, as a loop gave it, with the redacted text to keep.
    #: An erasure that takes one takes the whole item.
    parts: Sequence[tuple[Json, Json]]
    #: Anything rendered from that text. It is set to null when the text changes.
    made: bytes | None = None


def add(db: Connection, keyed: Keyed, items: Iterable[Item], *, outlive_retention: bool = False) -> None:
    """If the traces were read before this transaction, first check an `audit.Watch` in it."""
    rows = (
        {"kind": item.kind, "owner": item.owner, "place": item.place, "made": None if at else item.made}
        | _origin(keyed, trace)
        | {"goes_with": None if outlive_retention else trace["id"], "body": wire.dumps(body)}
        for item in items
        for at, (trace, body) in enumerate(item.parts)
    )
    for some in batches(rows):
        db.execute(insert(table), some)


def remove(db: Connection, which: ColumnElement[bool]) -> int:
    """Delete each item that has such a row, and give their number."""
    items = db.execute(select(table.c.owner, table.c.place).where(which).distinct()).all()
    for some in batches(items):
        db.execute(delete(table).where(_among(some)))
    return len(items)


def rewrite(db: Connection, which: ColumnElement[bool], change: Callable[[Json], Json]) -> set[str]:
    """`change` gives back the very body that it leaves alone. Gives the traces whose rows changed."""
    changed = set()
    for some in batches(db.scalars(select(table.c.seq).where(which)).all(), _AT_ONCE):
        for row in db.execute(select(table).where(table.c.seq.in_(some))).all():
            if (new := change(old := fields_of(row.body))) is not old:
                db.execute(update(table).filter_by(seq=row.seq).values(body=wire.dumps(new)))
                db.execute(update(table).filter_by(owner=row.owner, place=row.place).values(made=None))
                changed.add(row.trace_id)
    return changed


def _among(items: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
    """Selects the rows of each (owner, place). Without the first two, SQLite would read the whole table."""
    owners, places = map(set, zip(*items, strict=True))
    exactly = tuple_(table.c.owner, table.c.place).in_(list(map(tuple, items)))
    return table.c.owner.in_(owners) & table.c.place.in_(places) & exactly


def _origin(keyed: Keyed, trace: Json) -> Json:
    labels = (each.get("label") if isinstance(each, dict) else each for each in trace.get("labels") or ())
    return {
        "trace_id": trace["id"],
        "source": trace["deployment_id"],
        "conversation": keyed.conversation(str(trace.get("conversation_id") or trace["id"])),
        "user_label": next(filter(USER_LABEL.fullmatch, map(str, labels)), None),
        "created_at": datetime.fromisoformat(at).timestamp() if (at := trace.get("created_at")) else 0,
    }
