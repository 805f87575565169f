"""Each tool is one route. Its arguments are that route's fields, with `source` for `deployment_id`."""

from typing import Any, NamedTuple
from urllib.parse import quote

from jsonschema import Draft202012Validator

from gateway import wire
from gateway.api.openapi import PARAMETERS, path_names, schema_of
from gateway.api.operations import OPERATIONS
from gateway.core.errors import UserError
from gateway.core.values import Json

_BY_ROUTE = {each.route: each for each in OPERATIONS}
_ROWS = "GET /datasets/{dataset_id}/export"
_LISTED, _MOST_LISTED = 10, 50


class Call(NamedTuple):
    method: str
    path: str
    query: Json
    body: Json | None


class Tool(NamedTuple):
    route: str
    #: What an agent should know besides the route's summary.
    advice: str = ""
    #: The field that says whose verdict it is. The agent has no say in it.
    said_by: str = ""
    destroys: bool = False

    @property
    def writes(self) -> bool:
        return not self.route.startswith("GET") and not self.route.endswith("/preview")

    @property
    def description(self) -> str:
        effect = "It writes." if self.writes else "It only reads."
        parts = (f"{_BY_ROUTE[self.route].summary}.", self.advice, self.said_by and _AS_JUDGE, effect)
        return " ".join(filter(None, parts))

    @property
    def schema(self) -> Json:
        operation, in_path = _BY_ROUTE[self.route], path_names(self.route)
        body = schema_of(operation.body) if operation.body else {}
        fields: Json = {name: {"type": "string"} for name in in_path}
        fields |= {name: PARAMETERS[name] for name in operation.query}
        fields |= {name: its for name, its in body.get("properties", {}).items() if name != self.said_by}
        if self.route.endswith("/preview"):
            fields["dataset_id"] = {"type": "string"}
            fields |= {name: PARAMETERS[name] for name in _BY_ROUTE[_ROWS].query}
        if "selection" in fields:
            fields["selection"]["properties"] = _renamed(fields["selection"]["properties"], *_OUTWARDS)
        required = list(_renamed(dict.fromkeys([*in_path, *body.get("required", ())]), *_OUTWARDS))
        fields = _renamed(fields, *_OUTWARDS)
        return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


_OUTWARDS, _INWARDS = ("deployment_id", "source"), ("source", "deployment_id")
_AS_JUDGE = "Your verdict ranks as a judge's: people and graders outrank it."

TOOLS = {
    "loop_set_capture": Tool(
        "PUT /configs/{source}",
        "Unless the server was started with --allow-consent, it can only switch recording off.",
        destroys=True,
    ),
    "loop_capture_trace": Tool("POST /traces"),
    "loop_import_rows": Tool(
        "POST /import", "A row has `messages`, or a `prompt` and its `completion`.", "verdict_source"
    ),
    "loop_list_traces": Tool("GET /traces", f"It gives {_LISTED}, and at most {_MOST_LISTED}."),
    "loop_get_trace": Tool("GET /traces/{trace_id}"),
    "loop_add_signal": Tool("POST /traces/{trace_id}/signals", said_by="source"),
    "loop_add_candidate": Tool("POST /traces/{trace_id}/candidates", said_by="score_source"),
    "loop_list_candidates": Tool("GET /traces/{trace_id}/candidates"),
    "loop_label_trace": Tool("POST /traces/{trace_id}/labels"),
    "loop_remove_label": Tool("DELETE /traces/{trace_id}/labels/{label}", destroys=True),
    "loop_list_labels": Tool("GET /labels"),
    "loop_create_judge": Tool("POST /judges", "To apply it yourself, start a run."),
    "loop_list_judges": Tool("GET /judges"),
    "loop_start_judge_run": Tool("POST /judges/{judge_id}/runs", "Then take its work, and post verdicts."),
    "loop_take_judge_work": Tool(
        "GET /runs/{run_id}/work", "If a prompt was cut, post an `error` for it rather than scores."
    ),
    "loop_post_judge_verdicts": Tool("POST /runs/{run_id}/verdicts"),
    "loop_create_grader": Tool("POST /graders"),
    "loop_list_graders": Tool("GET /graders"),
    "loop_grade_trace": Tool("POST /traces/{trace_id}/grade"),
    "loop_build_dataset": Tool("POST /datasets", "`method` is sft (the default), dpo, kto or grpo."),
    "loop_list_datasets": Tool("GET /datasets"),
    "loop_preview_dataset": Tool("POST /datasets/preview", "With `dataset_id`, give that set's first rows."),
    "loop_stats": Tool("GET /stats"),
}


def call_of(name: str, arguments: Json, *, allow_consent: bool) -> Call:
    """Raises UserError. The route itself checks the values."""
    if name not in TOOLS:
        raise UserError("There is no such tool. List the tools.")
    tool = TOOLS[name]
    given = {key: value for key, value in arguments.items() if value is not None and key != tool.said_by}
    if not given.keys() <= (known := tool.schema["properties"]).keys():
        raise UserError(f"An argument is unknown. Give only: {', '.join(known) or 'nothing'}.")
    for key in given.keys() & {*_BY_ROUTE[tool.route].query, "limit"}:
        if not Draft202012Validator(known[key]).is_valid(given[key]):  # In a query, anything would be text.
            raise UserError(f"{key}: give what its schema says, {wire.dumps(known[key]).decode()}.")
    route = _ROWS if "dataset_id" in given else tool.route
    ids = {each: _segment(each, given.pop(each, None)) for each in path_names(route)}
    if name == "loop_set_capture" and not allow_consent and given != {"enabled": False}:
        # A stored conversation can talk an agent into things, and a shorter retention deletes traces.
        fix = "Ask your user to run `loop-gateway consent`, or to start this server with --allow-consent."
        raise UserError(f"Only a person may switch recording on or change its terms. {fix}")
    given = _filled_in(name, given if name == "loop_import_rows" else _renamed(given, *_INWARDS), route)
    given |= {tool.said_by: "judge"} if tool.said_by else {}
    operation, (method, path) = _BY_ROUTE[route], route.format_map(ids).split()
    query = {key: given.pop(key) for key in operation.query if key in given}
    if given and not operation.body:
        raise UserError(f"With `dataset_id`, give only: {', '.join(operation.query)}.")
    return Call(method, path, query, given if operation.body else None)


def _filled_in(name: str, given: Json, route: str) -> Json:
    match name:
        case "loop_capture_trace" if isinstance(given.get("feedback"), dict):
            return given | {"feedback": given["feedback"] | {"source": "judge"}}
        case "loop_create_judge" if isinstance(given.get("selection"), dict):
            return given | {"selection": _renamed(given["selection"], *_INWARDS)}
        case "loop_build_dataset":
            return {"method": "sft"} | given
    if "limit" in _BY_ROUTE[route].query:
        return given | {"limit": min(int(given.get("limit", _LISTED)), _MOST_LISTED)}
    return given


def _segment(name: str, value: Any) -> str:
    """A slash or a dot segment would lead to another route."""
    if not isinstance(value, str) or not value.strip(". ") or "/" in value:
        raise UserError(f"{name}: give it as text, without a slash.")
    return quote(value, safe="", errors="replace")


def _renamed(fields: Json, old: str, new: str) -> Json:
    return {new if name == old else name: value for name, value in fields.items()}
