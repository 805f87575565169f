"""Consent records, the trail of their changes, and the retention that they set."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, exists, insert, or_, select

from gateway import wire
from gateway.core.values import DAY, Json, iso
from gateway.loop.embedded.tables import consent_changes, consents, traces
from gateway.loop.embedded.values import folded, storable
from gateway.loop.interface import Consent, refuse_if_stale
from gateway.store import sql
from gateway.store.database import upsert

_NEVER_DECIDED = {
    "enabled": False,
    "retention_days": 30,
    "sample_rate": 1.0,
    "tags": "",
    "enabled_at": None,
    "updated_at": None,
    "updated_by": None,
}
_COLUMNS = ("source", *_NEVER_DECIDED)
_ALL = f"SELECT {', '.join(_COLUMNS)} FROM loop_consents"
_CUTOFF = bindparam("now", type_=traces.c.created_at.type) - consents.c.retention_days * DAY
_OVERDUE = select(consents.c.source, _CUTOFF).where(
    exists().where(traces.c.source == consents.c.source, traces.c.created_at < _CUTOFF)
)


def read_all(db: Connection) -> list[Consent]:
    return [_consent(_named(row)) for row in sql.run(db, _ALL + " ORDER BY source")]


def read(db: Connection, source: str) -> Consent:
    return _consent(_row(db, source))


def change(db: Connection, source: str, changes: Json, by: str) -> Consent:
    before, now = _row(db, source), time.time()
    refuse_if_stale(_consent(before), changes)
    row = before | {"updated_at": now, "updated_by": storable(by)}
    for name in ("enabled", "retention_days", "sample_rate", "tags"):
        if changes.get(name) is not None:
            row[name] = ",".join(changes[name]) if name == "tags" else changes[name]
    if row["enabled"] and not before["enabled"]:
        row["enabled_at"] = now
    db.execute(upsert(db, consents).values(row).on_conflict_do_update(index_elements=["source"], set_=row))
    consent = _consent(row)
    db.execute(insert(consent_changes).values(source=consent.source, record=wire.dumps(consent.record)))
    return consent


def trail(db: Connection, source: str) -> list[Json]:
    """Oldest first."""
    query = select(consent_changes.c.record).where(consent_changes.c.source == folded(source))
    return [wire.loads(record) for record in db.scalars(query.order_by(consent_changes.c.seq))]


def expired(db: Connection) -> ColumnElement[bool] | None:
    """What selects the traces that are past their retention, or None if there are none."""
    overdue = db.execute(_OVERDUE, {"now": time.time()}).all()
    each = [(traces.c.source == source) & (traces.c.created_at < cutoff) for source, cutoff in overdue]
    return or_(*each) if each else None


def _row(db: Connection, source: str) -> Json:
    rows = sql.run(db, _ALL + " WHERE source = ?", folded(source))
    return _named(rows[0]) if rows else {"source": folded(source), **_NEVER_DECIDED}


def _named(row: Any) -> Json:
    return dict(zip(_COLUMNS, row, strict=True)) | {"enabled": bool(row[1])}


def _consent(row: Mapping[str, Any]) -> Consent:
    record = {
        **row,
        "deployment_id": row["source"],
        "tags": row["tags"].split(",") if row["tags"] else [],
        "enabled_at": row["enabled_at"] and iso(row["enabled_at"]),
        "updated_at": row["updated_at"] and iso(row["updated_at"]),
    }
    days, rate, since = row["retention_days"], row["sample_rate"], row["enabled_at"]
    return Consent(row["source"], row["enabled"], days, rate, since, record, exact=True)
