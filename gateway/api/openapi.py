"""The OpenAPI document of /api/loop, from the table of operations and the models that check the bodies."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from gateway.api.operations import OPERATIONS
from gateway.api.serving import Operation
from gateway.core.values import Json
from gateway.judging import specs
from gateway.judging.graders import KINDS
from gateway.judging.quality import GROUPINGS
from gateway.server.callers import Open


def _text(description: str, *choices: str) -> Json:
    return {"type": "string", "description": description} | ({"enum": list(choices)} if choices else {})


PARAMETERS: dict[str, Json] = {
    "deployment_id": _text("The source"),
    "conversation_id": _text("As the app sent it, or as its traces show it"),
    "w3c_trace_id": _text("The trace id of the call's `traceparent`"),
    "model": _text("The model that was asked for"),
    "label": _text("A label, or a group of them"),
    "attr": {"type": "array", "items": {"type": "string"}, "description": "Attributes, each as KEY:VALUE"},
    "unlabelled": {"type": "boolean", "description": "Only traces without labels"},
    "from": _text("A date or a time, in UTC unless it has a zone"),
    "to": _text("As `from`. A date takes in its whole day"),
    "origin": _text("How the trace came in", "captured", "imported"),
    "q": _text('Words or "quoted phrases", all of which must be found'),
    "signal": _text("What the deciding signal says", "good", "bad", "corrected"),
    "signalled": {"type": "boolean", "description": "Only traces with feedback"},
    "unsignalled": {"type": "boolean", "description": "Only traces without feedback"},
    "author": _text("The author of one of its signals"),
    "dataset": _text("A set's id"),
    "limit": {"type": "integer", "minimum": 1, "description": "At most this many"},
    "offset": {"type": "integer", "minimum": 0, "description": "How many to skip"},
    "before": _text("The `next` of the page before"),
    "retention_days": {"type": "integer", "description": "Count what this retention would delete"},
    "key": _text("For an attribute, its name. `label` is then its value"),
    "seat": _text("Tells apart the people who share a key"),
    "by": _text("Give the figures for each group too", *GROUPINGS),
    "split": _text("Of a built set", "train", "holdout"),
    "status": _text("Of a benchmark, or of a run's row", "active", "retired", "scored", "failed"),
    "winner": _text("The side that won the row. `serving` is the incumbent", "candidate", "serving", "tie"),
    "candidate_passed": {"type": "boolean", "description": "Whether its answer scored 0.7 or more"},
    "incumbent_passed": {"type": "boolean", "description": "Whether its answer scored 0.7 or more"},
    "has_reference": {"type": "boolean", "description": "Whether the row has a right answer"},
    "sort": _text("The candidate's largest gain first", "score_change"),
}
_KEYS = {
    Open.NOBODY: "Needs the admin key.",
    Open.REVIEWERS: "Needs a reviewer's key or the admin key.",
    Open.APPS: "Open to apps, with their source's key where sources have keys.",
}
_ERROR = {"type": "object", "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}


@cache
def document() -> Json:
    paths: dict[str, Json] = {}
    for operation in OPERATIONS:
        method, path = operation.route.split()
        paths.setdefault(path, {})[method.lower()] = _described(operation)
    return {
        "openapi": "3.1.0",
        "info": {"title": "loop-gateway", "version": version("loop-gateway")},
        "servers": [{"url": "/api/loop"}],
        "security": [{"key": []}, {"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
                "bearer": {"type": "http", "scheme": "bearer"},
            },
            "responses": {"Error": _answer("It names the cause, and quotes nothing", {"error": _ERROR})},
        },
    }


def path_names(route: str) -> list[str]:
    return re.findall(r"\{(\w+)\}", route)


def schema_of(model: type[BaseModel]) -> Json:
    """With no references, which many clients of a tool can't follow."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("$ref"), str):
            return plain(definitions[value["$ref"].rpartition("/")[2]])
        return {
            key: plain(each) for key, each in value.items() if key != "title" or not isinstance(each, str)
        }

    inlined: Json = plain(schema)
    if model is specs.Grader:  # Its `config` is checked by its kind's own model.
        kinds = [schema_of(rule) | {"description": f"For {kind}"} for kind, rule in KINDS.items()]
        inlined["properties"]["kind"]["enum"] = list(KINDS)
        inlined["properties"]["config"] = {"type": "object", "anyOf": kinds}
    return inlined


def _described(operation: Operation) -> Json:
    in_path = {"in": "path", "required": True, "schema": {"type": "string"}}
    lines = {"description": "A row on each line", "content": {"application/x-ndjson": {}}}
    gives = _answer("Done", {name: {} for name in operation.gives.split()}) if operation.gives else lines
    described = {
        "operationId": "_".join(re.findall(r"\w+", operation.route.lower())),
        "summary": operation.summary,
        "description": _KEYS[operation.open_to],
        "parameters": [
            *({"name": name, **in_path} for name in path_names(operation.route)),
            *({"name": name, "in": "query", "schema": PARAMETERS[name]} for name in operation.query),
        ],
        "responses": {"200": gives, "default": {"$ref": "#/components/responses/Error"}},
    }
    if operation.body:
        content = {"application/json": {"schema": schema_of(operation.body)}}
        return described | {"requestBody": {"required": True, "content": content}}
    return described


def _answer(description: str, properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
