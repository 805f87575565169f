"""A row's tools, mended so that they declare what its messages call."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gateway import wire
from gateway.core.values import Json
from gateway.datasets.messages import Said, tools_in
from gateway.wire.jsonio import obj, parsed, string

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64


def calls_are_valid(answer: Said, tools: Said) -> bool:
    """Where a trace has no tools at all, they were not recorded, and `declared` makes up for it."""
    offered = tools_in(tools.text) if answer.calls else {}
    for call in (each["function"] for each in answer.calls if offered):
        function = offered.get(call["name"])
        if not function or ("parameters" in function and not isinstance(parsed(call["arguments"]), dict)):
            return False
    return True


def as_object(arguments: str) -> Json:
    """A custom tool's input need not be an object, or JSON at all."""
    value = parsed(arguments)
    return value if isinstance(value, dict) else {"input": arguments}


def declared(tools: str, calls: Iterable[Json], *, for_openai: bool) -> list[Json]:
    """What is offered, and what is called but came without a schema: a custom tool, or one of a toolset."""
    offered, used = tools_in(tools), dict[str, Json]()
    for call in calls:
        if "parameters" not in offered.get(call["name"], ()):
            used.setdefault(call["name"], {}).update(as_object(call["arguments"]))
    if not used:
        return _as_offered(tools, for_openai)
    functions = offered | {
        name: offered.get(name, {"name": name}) | {"parameters": _schema_of(arguments)}
        for name, arguments in used.items()
    }
    return [_tool(function, for_openai) for function in functions.values()]


def openai_name(name: str, longest: int = _LONGEST_NAME) -> str:
    """As OpenAI takes it: of letters, digits, underscores and dashes. Two names stay two."""
    plain = _NOT_IN_A_NAME.sub("_", name)
    if plain == name and 0 < len(name) <= longest:
        return name
    return f"{plain[: longest - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


@lru_cache(16)
def _as_offered(tools: str, for_openai: bool) -> list[Json]:
    return [_tool(function, for_openai) for function in tools_in(tools).values()]


def _tool(function: Json, for_openai: bool) -> Json:
    name, parameters = function["name"], function.get("parameters") or _schema_of({})
    if not for_openai and (properties := obj(parameters.get("properties"))):
        parameters = parameters | {"properties": {k: _with_text_default(v) for k, v in properties.items()}}
    mended = {
        "name": openai_name(name) if for_openai else name,
        "description": function.get("description") or name.replace("_", " "),  # Some templates need one.
        "parameters": parameters,
    }
    return {"type": "function", "function": function | mended}


def _schema_of(arguments: Json) -> Json:
    def of(value: Any) -> Json:
        if isinstance(value, list):
            return {"type": "array", "items": of(value[0]) if value else {"type": "string"}}
        return {"type": _JSON_TYPES.get(type(value), "null")}

    return {"type": "object", "properties": {key: of(value) for key, value in arguments.items()}}


def _with_text_default(schema: Any) -> Any:
    """gpt-oss's template takes the default of a choice for a string, so another goes in the description."""
    if not {"enum", "oneOf"} & obj(schema).keys() or isinstance(schema.get("default", ""), str):
        return schema
    description = f"{string(schema.get('description'))} (default: {wire.dumps(schema['default']).decode()})"
    return {key: schema[key] for key in schema if key != "default"} | {"description": description.lstrip()}
