"""Whether a tool call's arguments fit the tool's schema. Schemas come with traffic, so none is trusted."""

import json
import threading
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from gateway import wire
from gateway.judging.patterns import compiled
from redaction import PLACEHOLDER

#: A schema that refers to itself in several branches takes time exponential in its size.
_MOST_STEPS = 20_000
_steps = threading.local()

_Keyword = Callable[[Any, Any, Any, Any], Iterable[ValidationError] | None]


class TooIntricate(Exception):
    pass


def misfit(schema: Any, arguments: Any) -> str | None:
    """The first rule of the schema that the arguments break. It quotes none of them."""
    _steps.left = _MOST_STEPS
    error = next(_validator(wire.dumps(schema)).iter_errors(arguments), None)
    return "/".join(map(str, error.absolute_schema_path)) or "false" if error else None


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> Validator:
    draft = validator_for(wire.loads(schema), default=Draft202012Validator)
    # An empty registry, so that a `$ref` is never fetched.
    return _guarded(draft)(json.loads(schema, object_hook=_plain), registry=Registry())


def _plain(part: dict[str, Any]) -> dict[str, Any]:
    if isinstance(part.get("$schema"), str):  # It would switch to an unguarded validator.
        del part["$schema"]
    if part.pop("patternProperties", None):  # jsonschema runs these on an engine that backtracks.
        part.pop("additionalProperties", None)
        part.pop("unevaluatedProperties", None)
    if isinstance(kind := part.get("type"), str):  # Gemini's schemas are OpenAPI's, in capitals.
        part["type"] = [kind.lower(), "null"] if part.get("nullable") is True else kind.lower()
    return part


@cache
def _guarded(draft: type[Validator]) -> type[Validator]:
    keywords = {**draft.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique}
    guarded: type[Validator] = extend(draft, {name: _guard(name, it) for name, it in keywords.items()})  # type: ignore[no-untyped-call]
    return guarded


def _guard(name: str, keyword: _Keyword) -> _Keyword:
    def guarded(validator: Any, rule: Any, value: Any, schema: Any) -> Iterable[ValidationError] | None:
        _steps.left -= 1
        if _steps.left < 0:
            raise TooIntricate
        hidden = isinstance(value, str) and PLACEHOLDER.search(value)
        if hidden and (name != "type" or rule not in ("object", "array", "boolean")):
            return None  # It stands for a string or a number that we can't see.
        return keyword(validator, rule, value, schema)

    return guarded


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterable[ValidationError]:
    try:
        if isinstance(value, str) and not compiled(pattern, True).search(value):
            yield ValidationError("pattern")
    except ValueError:  # Look-arounds can't be checked in linear time.
        return


def _unique(_: Any, unique: bool, value: Any, __: Any) -> Iterable[ValidationError]:
    """jsonschema compares every pair of objects."""
    items = value if unique and isinstance(value, list) else ()
    if len({json.dumps(it, sort_keys=True) for it in items}) < len(items):
        yield ValidationError("uniqueItems")
