"""Benchmarks and their runs at rest. A record holds no conversation's text: that is all in `derived`."""

import hashlib
import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, insert, select, update

from gateway import wire
from gateway.core.errors import Refusal
from gateway.core.values import Json, iso
from gateway.loop.embedded.tables import definitions
from gateway.loop.embedded.values import folded, storable
from gateway.store import derived
from gateway.store.database import Store

#: The kinds of record. `derived` calls their rows the same.
BENCHMARK, RUN = "benchmark", "benchmark_run"
#: There is no workspace here, but the SDK's shapes name one.
WORKSPACE = "embedded"

_ITS, _ROWS = definitions.c, derived.table.c


def add(db: Connection, kind: str, name: str, record: Json) -> Json:
    """A run is filed under its benchmark's id, as its `name`."""
    now = time.time()
    record = record | {"workspace_id": WORKSPACE, "created_at": iso(now)}
    row = {"id": record["id"], "kind": kind, "name": folded(name), "created_at": now}
    db.execute(insert(definitions).values(**row, record=wire.dumps(record)))
    return record


def amend(db: Connection, record: Json, **changes: Any) -> Json:
    db.execute(update(definitions).filter_by(id=record["id"]).values(record=wire.dumps(record | changes)))
    return record | changes


def listed(db: Connection, kind: str, name: str | None = None) -> list[Json]:
    """Newest first."""
    query = select(_ITS.record).filter_by(kind=kind, **{"name": folded(name)} if name else {})
    return list(map(wire.loads, db.scalars(query.order_by(_ITS.created_at.desc()))))


def find(db: Connection, kind: str, name_or_id: str) -> Json:
    """A name is that of the newest benchmark to have had it."""
    named = (_ITS.id == storable(name_or_id)) | ((_ITS.name == folded(name_or_id)) & (_ITS.kind == BENCHMARK))
    newest = select(_ITS.record).where(named, _ITS.kind == kind).order_by(_ITS.created_at.desc())
    if not (found := db.scalar(newest)):
        what, fix = kind.replace("_", " "), "`loop-gateway benchmark list` shows what there is."
        raise Refusal(404, f"{kind.upper()}_NOT_FOUND", f"There is no such {what}. {fix}")
    record: Json = wire.loads(found)
    return record


def retire(store: Store, name_or_id: str, by: str) -> Json:
    """It frees its name and its conversations. What was measured stays."""
    with store.write(alone=True) as db:
        record, now = find(db, BENCHMARK, name_or_id), time.time()
        if record["status"] == "active":
            db.execute(update(definitions).filter_by(id=record["id"]).values(retired_at=now))
            record = amend(db, record, status="retired", retired_at=iso(now), retired_by=by)
        return shown(db, record)


def shown(db: Connection, benchmark: Json) -> Json:
    """With what it holds now, which an erasure or a rescan may have changed."""
    found = items(db, benchmark["id"])
    count, text = len(found), b"".join(part.body for _, stored in found for part in stored)
    where, digest = "your_storage" if count else None, hashlib.sha256(text).hexdigest()
    storage = {"bytes": len(text), "objects": count, "where": where, "billed": False}
    return benchmark | {"item_count": count, "items_digest": digest, "storage": storage}


def items(db: Connection, owner: str) -> list[tuple[int, Sequence[Any]]]:
    """Of a benchmark or a run, in order: each one's ordinal, and its rows in `derived`."""
    rows = db.execute(select(derived.table).filter_by(owner=owner).order_by(_ROWS.place, _ROWS.seq))
    return [(place, list(its)) for place, its in groupby(rows, lambda row: row.place)]
