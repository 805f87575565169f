"""Keeping an answer small enough for an agent's context, and saying what was left out."""

from itertools import islice
from typing import Any

from gateway import wire
from gateway.core.values import Json

MOST_BYTES = 40_000

#: Tried in turn: the most characters in a text, and items in a list or an object.
_LIMITS = ((MOST_BYTES - 2000, 1000), (8000, 200), (2000, 40), (400, 20), (100, 20))
_CUT = "It was too large, so parts are cut where it says so. Ask for fewer items, or for one, to see more."
_FEWER = "Only the first {} of `{}` fit. Ask for fewer, or for the rest once these are done."


def bounded(answer: Json, *, whole_items: bool = False) -> Json:
    """With `whole_items`, a list loses items before any is cut."""
    listed = max(answer, key=lambda name: _size(answer[name]) * isinstance(answer[name], list), default="")
    if whole_items:
        answer = _fewer(answer, listed)
    if _size(answer) <= MOST_BYTES:
        return answer
    for characters, items in _LIMITS:
        # The answer's own list keeps its length for now, or paging would skip items.
        cut = {name: _cut(value, characters, items, own=name == listed) for name, value in answer.items()}
        if _size(cut := cut | {"shortened": _CUT}) <= MOST_BYTES:
            return cut
    if _size(cut := _fewer(cut, listed)) <= MOST_BYTES:
        return cut
    return {"shortened": _CUT, "start": wire.dumps(cut)[: MOST_BYTES // 4].decode(errors="ignore")}


def _fewer(answer: Json, listed: str) -> Json:
    while isinstance(items := answer.get(listed), list) and len(items) > 1 and _size(answer) > MOST_BYTES:
        kept = items[: len(items) * 3 // 4]
        answer = answer | {listed: kept, "left_out": _FEWER.format(len(kept), listed)}
        answer.pop("next", None)
    return answer


def _cut(value: Any, characters: int, items: int, *, own: bool = False) -> Any:
    if isinstance(value, str) and len(value) > characters:
        half = characters // 2
        return f"{value[:half]} [{len(value) - characters:,} characters cut] {value[-half:]}"
    if isinstance(value, list):
        if len(value) > items and not own:  # A conversation's end is what its answer is about.
            value = [value[0], f"[{len(value) - items:,} items cut]", *value[1 - items :]]
        return [_cut(each, characters, items) for each in value]
    if isinstance(value, dict):
        kept = {name: _cut(each, characters, items) for name, each in islice(value.items(), 2 * items)}
        return kept | ({"cut": f"{len(value) - len(kept):,} keys"} if len(kept) < len(value) else {})
    return value


def _size(value: Any) -> int:
    return len(wire.dumps(value))
