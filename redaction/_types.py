"""The values that pass between the library's parts and out to its callers."""

import math
import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from redaction._errors import RedactionTimeout

# Where two findings cover the same text, the earlier kind names it.
KINDS = (
    "credential",
    "email",
    "iban",
    "card",
    "ssn",
    "national_id",
    "ip",
    "device",
    "vehicle",
    "location",
    "phone",
    "address",
    "user_id",
    "person",
)


# Scores are on Presidio's scale, from 0 to 1.
WEAK = 0.3  # A shape that other things have too, with nothing around it to tell.
GOES = 0.5  # From here on, a value goes.
LIKELY = 0.6  # A telling shape, or a label that has other meanings.
STRONG = 0.85  # Labelled, asked for, or in a place that holds nothing else.
CERTAIN = 1.0  # A check digit, an issuer's format, or the user's own rule.


class _Span(NamedTuple):
    start: int
    end: int
    kind: str


class Span(_Span):
    """A finding: `text[start:end]` held a value of this kind. It unpacks as those three."""

    #: What found it, and how sure that was, from 0.5 to 1.
    rule = ""
    score = 0.0

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"rule": self.rule, "score": self.score}

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, rule={self.rule!r}, score={self.score})"


class Candidate(NamedTuple):
    """That `text[start:end]` is a value of a kind. By default, one that is known from elsewhere."""

    start: int
    end: int
    kind: str
    rule: str = "known"
    score: float = STRONG
    #: Which sort of its kind, as a card's "expiry". A first name or a town, which others share, is a "part".
    form: str = ""
    signs: int = 0  # Of whose it is.

    def at(self, start: int, end: int) -> "Candidate":
        return Candidate(start, end, *self[2:])


class Entity(NamedTuple):
    """A value or a person, as first written, with the evidence of all its mentions."""

    kind: str
    value: str
    form: str = ""
    score: float = 0.0
    signs: int = 0
    owner: str = ""  # What it is a part of, such as the card of a security code.


class Covers:
    """Stretches of a text, which may overlap."""

    def __init__(self, stretches: Iterable[Sequence[Any]]) -> None:
        ordered = sorted((each[0], each[1]) for each in stretches)
        self._starts = [start for start, _ in ordered]
        self._ends = [0, *accumulate((end for _, end in ordered), max)]

    def hold(self, inner: Sequence[Any]) -> bool:
        return bool(self._ends[bisect_right(self._starts, inner[0])] >= inner[1])


def shifted(score: float, weight: float) -> float:
    """A score with a weight of evidence added to its log-odds, which are at most 6 before."""
    odds = min(score / (1.0001 - score), 400) * math.exp(weight)
    return odds / (1 + odds) if weight else score


@dataclass(frozen=True, slots=True)
class Text:
    """A string of a conversation, with its place in it."""

    text: str
    #: A message's role, "call" for a tool call's arguments, or "id" for an id or a tool's name.
    role: str = ""
    #: The id of the tool call that these are the arguments or the result of.
    call: str = ""


class Edit(NamedTuple):
    """A span, with what it takes to replace it and keep the JSON around it whole."""

    start: int
    end: int
    kind: str
    quote: str = ""  # Goes around the placeholder, where that replaces a JSON number.
    key_of: int = -1  # In a JSON key: a number that stands for the key's object.


class Found(NamedTuple):
    """A text, after the hook, with what must go from it."""

    text: str
    role: str
    edits: Sequence[Edit]

    def replaced(self, replacements: Iterable[str]) -> str:
        """With one replacement for each edit."""
        return splice(self.text, self.edits, replacements)


def splice(text: str, edits: Sequence[Edit], replacements: Iterable[str]) -> str:
    pieces: list[str] = []
    done = 0
    for edit, replacement in zip(edits, replacements, strict=True):
        pieces += text[done : edit.start], replacement
        done = edit.end
    pieces.append(text[done:])
    return "".join(pieces)


@dataclass(frozen=True, slots=True)
class RedactedMessages:
    messages: list[dict[str, Any]]
    beside: Any
    counts: dict[str, int]


@dataclass(frozen=True, slots=True)
class RedactedText:
    text: str
    spans: list[Span]
    counts: dict[str, int]


@dataclass(frozen=True, slots=True)
class RedactedJson:
    value: Any
    counts: dict[str, int]


def check(deadline: float | None) -> None:
    if deadline is not None and time.monotonic() >= deadline:
        raise RedactionTimeout("Redaction ran past its timeout.")
