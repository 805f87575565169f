"""The forms of JSON and of time that every room uses."""

from collections.abc import Callable, Container
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

DAY = 24 * 3600


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def map_texts(change: Callable[[str], str], value: Any, but: Container[str] = ()) -> Any:
    """A copy of some JSON with each string changed, except keys and what lies under the keys in `but`."""
    if isinstance(value, dict):
        return {key: item if key in but else map_texts(change, item, but) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(change, item, but) for item in value]
    return change(value) if isinstance(value, str) else value
