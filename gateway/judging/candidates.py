"""Other answers to a trace's question, each with a score from every source that has given one."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, func, select, update

from gateway import wire
from gateway.core.keyed import Keyed
from gateway.core.values import Json, iso
from gateway.judging.definitions import Redact
from gateway.loop.embedded.values import invalid
from gateway.loop.ranks import SOURCES
from gateway.store import derived

#: The second is for the answer that a judge wrote itself, which no judge scores again.
KIND, GOLD = "candidate", "gold"
MOST = 64
_ROWS = derived.table.c


def redacted(given: Json, redact: Redact, source: str, conversation: str) -> Json:
    """`given` fits `specs.Candidate`."""
    calls = [{**call, "id": call.get("id") or f"call_{secrets.token_hex(6)}"} for call in given["tool_calls"]]
    texts = {"correction": given["completion"], "tool_calls": calls, "reason": given.get("reason")}
    clean = redact({name: text for name, text in texts.items() if text}, source, conversation)
    scores = {given["score_source"]: given["score"]} if given.get("score") is not None else {}
    return {"completion": clean.pop("correction", ""), **clean, "model": given.get("model"), "scores": scores}


def add(db: Connection, keyed: Keyed, trace: Json, candidate: Json, kind: str = KIND) -> int:
    """Gives its number. `candidate` is redacted, and the caller holds the trace's row locked."""
    number = 1 + (db.scalar(select(func.max(_ROWS.place)).where(_ROWS.owner == trace["id"])) or 0)
    if number > MOST:
        raise invalid(f"A trace takes at most {MOST} candidates.")
    body = {"id": f"cand_{secrets.token_hex(8)}", **candidate, "created_at": iso(time.time())}
    derived.add(db, keyed, [derived.Item(kind, trace["id"], number, [(trace, body)])])
    return number


def of(db: Connection, trace_ids: Collection[str], number: int | None = None) -> dict[str, list[Json]]:
    """By trace, oldest first. `score` is that of the highest source in `scores`."""
    found = defaultdict(list)
    query = select(_ROWS.owner, _ROWS.place, _ROWS.body).where(_ROWS.owner.in_(trace_ids))
    for row in db.execute(query.filter_by(place=number) if number else query.order_by(_ROWS.place)):
        found[row.owner].append(_shown(row.owner, row.place, wire.loads(row.body)))
    return found


def score(db: Connection, trace_id: str, number: int, source: str, given: float | None, **more: Any) -> None:
    """None takes the score away. The caller holds the trace's row locked."""
    its = (_ROWS.owner == trace_id) & (_ROWS.place == number)
    if stored := db.scalar(select(_ROWS.body).where(its)):
        body = wire.loads(stored) | more
        scores = body["scores"] | {source: given}
        body["scores"] = {name: each for name, each in scores.items() if each is not None}
        db.execute(update(derived.table).where(its).values(body=wire.dumps(body)))


def _shown(trace_id: str, number: int, body: Json) -> Json:
    source = min(body["scores"], key=SOURCES.__getitem__, default=None)
    highest = {"score": body["scores"].get(source), "score_source": source}
    return {"tool_calls": None, "reason": None, **body, "trace_id": trace_id, "number": number, **highest}
