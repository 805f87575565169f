"""The parameters of `GET /api/loop/traces`, checked and turned into conditions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, false, select

from gateway.core.keyed import Keyed
from gateway.core.values import DAY
from gateway.loop.embedded.tables import labels, signals, traces
from gateway.loop.embedded.values import TAG, author_digest, digest, folded, invalid, storable
from gateway.loop.ranks import DECIDED, WORDS

MAX_PAGE = 200
_LARGEST = 2**53
_MAX_ATTRIBUTES = 32
SELECTING = (
    *("deployment_id", "conversation_id", "w3c_trace_id", "model", "label", "attr", "unlabelled", "origin"),
    *("from", "to", "q", "signal", "signalled", "unsignalled", "author", "dataset"),
)
PAGING = ("limit", "offset", "before")
_CURSOR = re.compile(r"(-?[0-9]{1,12}\.[0-9]{1,20})_([0-9]{1,18})")
_HOSTED_ONLY = ("pipeline", "attempt", "split", "judge")

Condition = ColumnElement[bool]


@dataclass
class Filters:
    keyed: Keyed
    limit: int
    offset: int
    text: str | None
    #: The time and number of the last trace on the page before.
    before: tuple[float, int] | None
    on_traces: list[Condition] = field(default_factory=list)
    #: For each of these, one of a trace's labels must meet it.
    on_labels: list[Condition] = field(default_factory=list)

    def from_labels(self) -> list[Condition]:
        """The conditions, in a form that is quick when few traces carry the labels."""
        return [*self.on_traces, *(traces.c.seq.in_(carriers(each)) for each in self.on_labels)]

    def from_traces(self) -> list[Condition]:
        """The same, in a form that is quick when few traces have to be looked at."""
        carried = (exists().where(labels.c.trace == traces.c.seq, each) for each in self.on_labels)
        return [*self.on_traces, *carried]


def carriers(condition: Condition) -> Select[Any]:
    return select(labels.c.trace).where(condition)


def in_conversation(keys: list[str]) -> Condition:
    # As a subquery, so that SQLite starts from it whatever else is asked.
    inner = traces.alias()
    return traces.c.seq.in_(select(inner.c.seq).where(inner.c.conversation.in_(keys)))


def tagged(label: str) -> Condition:
    return (labels.c.key == TAG) & (labels.c.label == folded(label))


def in_group(label: str) -> Condition:
    return tagged(label) | (labels.c.parent == folded(label))


def refuse_unknown(query: Mapping[str, Any], *, paged: bool = True) -> None:
    """For either loop, since an ignored filter would select every trace."""
    names = SELECTING + PAGING * paged
    if not query.keys() <= {*names, *_HOSTED_ONLY}:
        raise invalid(f"The query has an unknown filter. Use only: {', '.join(names)}.")


def parse(keyed: Keyed, query: Mapping[str, Any]) -> Filters:
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    for name in _HOSTED_ONLY:
        if name in given:
            raise invalid(f"`{name}` belongs to the hosted loop's pipelines. Leave it out.")
    text = given.get("q")
    # In many scripts one character is a word.
    if text is not None and (len(text) > 200 or len(storable(text).strip().encode()) < 2):
        raise invalid("q: write 2 to 200 characters.")
    found = Filters(keyed, *paging(given), text, _before(given), _on_traces(keyed, given))
    if "label" in given:
        found.on_labels.append(in_group(given["label"]))
    attributes = given.get("attr", [])
    for attribute in [attributes] if isinstance(attributes, str) else attributes:
        key, _, value = map(folded, attribute.partition(":"))
        if not key or not value or len(found.on_labels) > _MAX_ATTRIBUTES:
            raise invalid(f"attr: write KEY:VALUE, at most {_MAX_ATTRIBUTES} times.")
        found.on_labels.append((labels.c.key == key) & (labels.c.label == value))
    return found


def paging(query: Mapping[str, Any]) -> tuple[int, int]:
    """The limit and the offset."""
    return min(whole(query, "limit") or 50, MAX_PAGE), whole(query, "offset")


def moment(text: str, *, end: bool = False) -> float:
    """A time without a zone is in UTC. As an `end`, a bare date takes in its whole day. Raises ValueError."""
    try:
        day = date.fromisoformat(text)
    except ValueError:
        # An unescaped plus sign arrives from a query string as a space.
        at = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)
        return at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() + (DAY - 1e-6 if end else 0)


def _on_traces(keyed: Keyed, given: Mapping[str, Any]) -> list[Condition]:
    conditions = []
    if "deployment_id" in given:
        conditions.append(traces.c.source == folded(given["deployment_id"]))
    if "conversation_id" in given:
        conditions.append(in_conversation(keyed.conversations(given["conversation_id"])))
    if "model" in given:
        conditions.append(traces.c.model == digest(given["model"]))
    if "w3c_trace_id" in given:
        conditions.append(traces.c.w3c_trace_id == folded(given["w3c_trace_id"]))
    if "author" in given:
        theirs = select(signals.c.trace).where(signals.c.author == author_digest(given["author"]))
        conditions.append(traces.c.seq.in_(theirs))
    # Times are shown to the microsecond, and a trace's own must select it.
    if "from" in given:
        conditions.append(traces.c.created_at >= _time(given, "from") - 6e-7)
    if "to" in given:
        conditions.append(traces.c.created_at <= _time(given, "to") + 6e-7)
    if _flag(given, "signalled"):
        conditions.append(traces.c.verdict.in_(DECIDED))
    if _flag(given, "unsignalled"):
        conditions.append(traces.c.verdict.is_(None))
    if _flag(given, "unlabelled"):
        conditions.append(traces.c.labelled == false())
    if "signal" in given:
        word = folded(given["signal"])
        if not (verdicts := [verdict for verdict, its in WORDS.items() if word in (verdict, its)]):
            raise invalid("signal: write good, bad or corrected.")
        conditions.append(traces.c.verdict.in_(verdicts))
    if "origin" in given:
        if (origin := folded(given["origin"])) not in ("captured", "imported"):
            raise invalid("origin: write captured or imported.")
        conditions.append(traces.c.imported == (origin == "imported"))
    return conditions


def cursor(created_at: float, seq: int) -> str:
    return f"{created_at!r}_{seq}"


def _before(given: Mapping[str, Any]) -> tuple[float, int] | None:
    if "before" not in given:
        return None
    if not (match := _CURSOR.fullmatch(given["before"])):
        raise invalid("before: give the `next` of the page before.")
    return float(match[1]), int(match[2])


def _time(given: Mapping[str, Any], name: str) -> float:
    try:
        return moment(given[name], end=name == "to")
    except (ValueError, OverflowError):
        raise invalid(f"{name}: write a date or a time, as in 2026-01-31 or 2026-01-31T09:30:00Z.") from None


def whole(query: Mapping[str, Any], name: str, *, least: int = 0) -> int:
    """0 if it is not given."""
    if not (digits := str(query.get(name) or "")):
        return 0
    if not (digits.isascii() and digits.isdecimal()) or float(digits) < least:
        raise invalid(f"{name}: write a whole number, {least} or more.")
    return int(min(float(digits), _LARGEST))


def _flag(given: Mapping[str, Any], name: str) -> bool:
    word = str(given.get(name, False)).lower()
    if word not in ("true", "false", "1", "0"):
        raise invalid(f"{name}: write true or false.")
    return word in ("true", "1")
