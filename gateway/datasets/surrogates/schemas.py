"""What a tool's JSON schema asks of the value at some place in a call's arguments."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from gateway.core.values import Json
from gateway.judging import patterns
from gateway.wire.jsonio import listed, obj, objects, string
from redaction import PLACEHOLDER

#: The schemas of which a value must fit one. With none, anything goes.
Options = list[Json]

_FORMATS = {
    "date": r"\d{4}-\d\d-\d\d",
    "date-time": r"\d{4}-\d\d-\d\dT.+",
    "email": r"[^@\s]+@[^@\s]+",
    "uuid": r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
    "uri": r"\w+:\S+",
    "ipv4": r"[\d.]+",
    "ipv6": r"[\da-f]*:[\da-f:]+",
}
_NUMERAL = re.compile(r"[+(]?\d[\d ().-]*", re.ASCII)
_MOST_OPTIONS = 64
_LONGEST_VALUE = 1000


def rewritten(arguments: Any, schema: Json, change: Callable[[str, Options], Any]) -> Any:
    """A copy of `arguments` with each string passed through `change`, which is told its schemas."""

    def walk(value: Any, schemas: list[Any]) -> Any:
        options = _options(schemas, schema)
        if isinstance(value, dict):
            return {change(key, []): walk(value[key], [_of_key(e, key) for e in options]) for key in value}
        if isinstance(value, list):
            return [walk(item, [_of_item(each, at) for each in options]) for at, item in enumerate(value)]
        return change(value, options) if isinstance(value, str) else value

    return walk(arguments, [schema])


def wants_number(options: Options, *, was_one: bool) -> bool:
    types = {kind for option in options for kind in _types(option)}
    if types.isdisjoint(("integer", "number")):
        return was_one and "string" not in types
    return was_one or "string" not in types


def as_number(value: str) -> int:
    return int(re.sub(r"[^0-9]", "", value)[:_LONGEST_VALUE] or 0)


def fits(value: str, options: Options, *, number: bool) -> bool:
    if number and not _NUMERAL.fullmatch(value):
        return False
    given = as_number(value) if number else value
    return any(_fits(given, each) for each in of_type(options, number))


def choices(options: Options, random: Random) -> Iterator[str]:
    """One from each list of the values that are allowed."""
    lists = ([str(each) for each in _choices(option) if isinstance(each, str | int)] for option in options)
    return map(random.choice, filter(None, lists))


def _fits(value: str | int, option: Json) -> bool:
    if choices := _choices(option):
        # A choice that was redacted gets the same surrogate as the call.
        return value in choices or any(PLACEHOLDER.search(string(each)) for each in choices)
    if isinstance(value, int):
        low, high = bounds(option)
        return low <= value <= high
    pattern = compiled(string(option.get("pattern")))
    return bool(
        limit(option, "minLength", 1) <= len(value) <= limit(option, "maxLength", math.inf)
        and re.fullmatch(_FORMATS.get(string(option.get("format")), ".*"), value)
        and (not pattern or pattern.search(value))
    )


def of_type(options: Options, number: bool) -> Options:
    wanted = {"integer", "number"} if number else {"string"}
    return [each for each in options if not _types(each) or wanted.intersection(_types(each))] or [{}]


def _options(schemas: list[Any], root: Json) -> Options:
    """With references followed and unions spread out."""
    waiting, options = [each for each in schemas if isinstance(each, dict)], []
    for _ in range(_MOST_OPTIONS):
        if not waiting:
            break
        schema = dict(waiting.pop(0))
        if reference := string(schema.pop("$ref", None)):
            target = root
            for part in reference.split("/")[1:]:
                target = obj(target.get(part))
            waiting.append(target | schema)
        elif parts := objects(schema.pop("allOf", None)):
            properties = {k: v for each in (schema, *parts) for k, v in obj(each.get("properties")).items()}
            waiting.append({k: v for each in (schema, *parts) for k, v in each.items()})
            waiting[-1].update({"properties": properties} if properties else {})
        elif branches := objects(schema.pop("anyOf", None) or schema.pop("oneOf", None)):
            waiting += [schema | branch for branch in branches]
        else:
            options.append(schema)
    return options


def _of_key(schema: Json, key: str) -> Any:
    return obj(schema.get("properties")).get(key, schema.get("additionalProperties"))


def _of_item(schema: Json, at: int) -> Any:
    leading = schema.get("prefixItems", schema.get("items"))
    return leading[at] if isinstance(leading, list) and at < len(leading) else schema.get("items")


def _types(option: Json) -> Sequence[str]:
    return [each.lower() for each in listed(option.get("type")) if isinstance(each, str)]


def _choices(option: Json) -> list[Any]:
    choices = [option["const"]] if "const" in option else option.get("enum")
    return choices if isinstance(choices, list) else []


def bounds(option: Json) -> tuple[float, float]:
    low = max(limit(option, "minimum", -math.inf), limit(option, "exclusiveMinimum", -math.inf) + 1)
    return low, min(limit(option, "maximum", math.inf), limit(option, "exclusiveMaximum", math.inf) - 1)


def limit(option: Json, name: str, otherwise: float) -> float:
    value = option.get(name)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else otherwise


def compiled(pattern: str) -> Any:
    """The expression is a caller's, so it runs in RE2's linear time or not at all."""
    with suppress(ValueError):
        return patterns.compiled(pattern, True) if pattern else None
