"""The stored graders and judges. Adding one under a name that is taken replaces the earlier one."""

import secrets
import time
from collections.abc import Callable
from typing import Literal

from sqlalchemy import Connection, insert, select, update

from gateway import wire
from gateway.core.errors import Refusal
from gateway.core.values import Json, iso
from gateway.judging import rubrics
from gateway.loop.embedded.tables import definitions
from gateway.loop.embedded.values import folded, invalid, storable
from gateway.store.database import Store

Kind = Literal["grader", "judge"]
#: Takes texts by field, a source and a conversation's key, and gives the texts redacted.
Redact = Callable[[Json, str, str], Json]

_MOST = 100
_SOUGHT = ("expected", "required", "forbidden")


def redacted(kind: Kind, spec: Json, redact: Redact) -> Json:
    """`spec` has been checked. Raises Refusal."""
    return (_redacted_grader if kind == "grader" else _redacted_judge)(spec, redact)


def _redacted_grader(grader: Json, redact: Redact) -> Json:
    texts = {name: it for name, it in grader["config"].items() if name in _SOUGHT}
    for name, clean in redact(texts, grader["deployment_id"] or "", "graders").items():
        if clean != texts.get(name, clean):
            cause = "it holds a value that redaction removes, so no stored answer could show it"
            raise invalid(f"config.{name}: {cause}. Leave that out, or add it to `redaction.allow`.")
    return grader


def _redacted_judge(judge: Json, redact: Redact) -> Json:
    said = [judge["instructions"], *(each["description"] for each in judge["dimensions"])]
    source = judge["selection"]["deployment_id"] or ""
    instructions, *described = redact({"texts": said}, source, "judges")["texts"]
    dimensions = [each | {"description": it} for each, it in zip(judge["dimensions"], described, strict=True)]
    return judge | {"instructions": instructions, "dimensions": dimensions}


def add(store: Store, kind: Kind, spec: Json) -> Json:
    """`spec` is `redacted`. A judge whose rubric is as it was keeps its id, and so its record of trust."""
    now, same = time.time(), rubrics.FIELDS if kind == "judge" else spec
    with store.write(alone=True) as db:
        active = {folded(each["name"]): each for each in listed(db, kind)}
        earlier = active.get(folded(spec["name"]))
        if earlier and all(earlier[name] == spec[name] for name in same):
            record = earlier | spec
            db.execute(update(definitions).filter_by(id=record["id"]).values(record=wire.dumps(record)))
            return record
        if earlier:
            db.execute(update(definitions).filter_by(id=earlier["id"]).values(retired_at=now))
        elif len(active) >= _MOST:
            raise invalid(f"There are {_MOST} {kind}s, which is the most. Retire one first.")
        record = {"id": f"{kind}_{secrets.token_hex(8)}", **spec, "created_at": iso(now)}
        row = {"id": record["id"], "kind": kind, "name": folded(spec["name"]), "created_at": now}
        db.execute(insert(definitions).values(**row, record=wire.dumps(record)))
    return record


def listed(db: Connection, kind: Kind, *, retired_too: bool = False) -> list[Json]:
    query = select(definitions.c.record).filter_by(kind=kind).order_by(definitions.c.created_at)
    return list(map(wire.loads, db.scalars(query if retired_too else query.filter_by(retired_at=None))))


def find(db: Connection, kind: Kind, name_or_id: str, *, retired_too: bool = False) -> Json:
    its = definitions.c
    named = (its.id == storable(name_or_id)) | (its.name == folded(name_or_id))
    query = select(its.record).where(named).filter_by(kind=kind)
    if not (found := db.scalar(query if retired_too else query.filter_by(retired_at=None))):
        advice = f"There is no such {kind}. `loop-gateway {kind} list` shows them."
        raise Refusal(404, f"{kind.upper()}_NOT_FOUND", advice)
    record: Json = wire.loads(found)
    return record


def retire(store: Store, kind: Kind, name_or_id: str) -> Json:
    with store.write(alone=True) as db:
        record = find(db, kind, name_or_id)
        db.execute(update(definitions).filter_by(id=record["id"]).values(retired_at=time.time()))
    return record
