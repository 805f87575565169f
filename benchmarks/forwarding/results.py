"""Every repeat's figures, kept as they were measured."""

import json
import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Missing(LookupError):
    """That was not measured in this run."""


def if_measured(function: Callable[..., T]) -> Callable[..., T | None]:
    """It then gives None where the run left out something that it needs."""

    def tried(*arguments: Any, **options: Any) -> T | None:
        with suppress(Missing):
            return function(*arguments, **options)

    return tried


class Results:
    def __init__(self, about: dict[str, str], rows: list[dict[str, Any]] | None = None) -> None:
        self.about = about
        self.rows = rows or []

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self), indent=1))

    def add(self, case: str, who: str, figures: Mapping[str, float | None]) -> None:
        self.rows.append({"case": case, "who": who, **figures})

    def entrants(self, case: str) -> list[str]:
        return list(dict.fromkeys(row["who"] for row in self.rows if row["case"] == case))

    def values(self, case: str, who: str, figure: str) -> list[float]:
        found = [row.get(figure) for row in self.rows if (row["case"], row["who"]) == (case, who)]
        if not found or None in found:
            raise Missing
        return found

    def median(self, case: str, who: str, figure: str) -> float:
        return statistics.median(self.values(case, who, figure))

    def captured(self, case: str, who: str) -> float:
        """The share of all the repeats' exchanges that reached the loop."""
        calls = self.values(case, who, "calls")
        shares = self.values(case, who, "captured")
        return sum(share * count for share, count in zip(shares, calls, strict=True)) / sum(calls)

    def wrong(self, case: str, who: str) -> int:
        return int(sum(row.get("wrong", 0) for row in self.rows if (row["case"], row["who"]) == (case, who)))
