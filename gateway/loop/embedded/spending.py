"""Tokens and money by model. Calls that have one price are summed in the store, and priced together."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, Connection, cast, func, select

from gateway.core.prices import TOKENS, Prices
from gateway.core.values import Json
from gateway.loop.embedded.filters import Condition
from gateway.store import bodies
from gateway.store.schema import traces

#: A price may step with the size of the prompt, and with the day or its time. These are the steps' units.
_PROMPT_STEP, _SECONDS_STEP = 4000, 1800
_MOST_MODELS = 100
_COUNTS = ("traces", "unpriced_traces", *TOKENS)


def spending(db: Connection, prices: Prices, selections: Sequence[Sequence[Condition]]) -> Json:
    """`cost` leaves out the `unpriced_traces`, and is None if no trace has a price."""
    its = traces.c
    seconds = its.created_at if db.dialect.name == "sqlite" else func.floor(its.created_at)  # It would round.
    alike = (its.model, its.version, its.completion_tokens.is_(None))
    steps = ((its.prompt_tokens - 1) // _PROMPT_STEP, cast(seconds, BigInteger) // _SECONDS_STEP)
    sums = (func.sum(its[name]).label(name) for name in TOKENS)
    named = (
        func.max(its.body).label("body"),
        func.max(its.created_at).label("at"),
        func.count().label("calls"),
    )
    query = select(its.model, its.version, *named, *sums).group_by(*alike, *steps)
    names: dict[Any, tuple[str, str | None]] = {}
    models: dict[str, Json] = {}
    for group in (row for conditions in selections for row in db.execute(query.where(*conditions)).all()):
        if group[:2] not in names:  # The columns hold digests.
            [body] = bodies.load(db, [group.body])
            names[group[:2]] = body["model"], body.get("model_version")
        model, version = names[group[:2]]
        counts = {name: group._mapping[name] for name in TOKENS}
        prompt, completion, cached, written = (
            None if n is None else int(n) / group.calls for n in counts.values()
        )
        at = datetime.fromtimestamp(group.at, UTC)
        each = prices.cost(model, prompt, completion, cached, written, version=version, at=at)
        row = models.setdefault(model, {"model": model, "cost": None} | dict.fromkeys(_COUNTS, 0))
        row["traces"] += group.calls
        for name, count in counts.items():
            row[name] += int(count or 0)
        if each is None:
            row["unpriced_traces"] += group.calls
        else:
            row["cost"] = round((row["cost"] or 0) + each * group.calls, 12)
    rows = sorted(models.values(), key=lambda row: (-row["traces"], row["model"]))
    known = [row["cost"] for row in rows if row["cost"] is not None]
    return {
        "cost": round(sum(known), 12) if known else None,
        **{name: sum(row[name] for row in rows) for name in _COUNTS[1:]},
        "by_model": rows[:_MOST_MODELS],
    }
