"""Stored traces, as those who judge them need them."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, select

from gateway.delivery.backend import Backend
from gateway.loop.embedded import reading
from gateway.loop.embedded.filters import Condition
from gateway.loop.embedded.tables import traces

_AT_ONCE = 200


def selected(backend: Backend, db: Connection, query: Mapping[str, Any]) -> list[Condition]:
    """`query` holds the list's filters."""
    return [*backend.embedded().selection(query).from_traces(), *reading.unexpired(db)]


def newest(backend: Backend, query: Mapping[str, Any]) -> Iterator[dict[int, str]]:
    """The ids of the traces that the filters select, by number, in portions that are small enough to load."""
    below: list[Condition] = []
    while True:
        with backend.store.read() as db:
            its = select(traces.c.seq, traces.c.id).where(*selected(backend, db, query), *below)
            ids = dict(db.execute(its.order_by(traces.c.seq.desc()).limit(_AT_ONCE)).all())
            portions = list(reading.in_portions(db, list(ids)))
        if not ids:
            return
        yield from ({seq: ids[seq] for seq in portion} for portion in portions)
        below = [traces.c.seq < min(ids)]
