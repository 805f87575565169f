"""The forms of JSON and of time that every room uses."""

from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

DAY = 24 * 3600


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
