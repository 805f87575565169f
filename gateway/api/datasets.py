"""The routes for saved and built datasets, and for importing rows."""

import secrets
from collections import Counter
from collections.abc import Generator, Iterator
from functools import partial
from itertools import count, islice
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

from gateway import wire
from gateway.api import bodies
from gateway.api.serving import ApiCall
from gateway.core.errors import Refusal, StoreUnavailable
from gateway.core.labels import MAX_LABELS, SOURCE_RULE, source_name
from gateway.core.values import Json
from gateway.datasets import built, shapes
from gateway.datasets.exporting import watched
from gateway.datasets.importing.faults import Fault, listing
from gateway.datasets.importing.importer import Importer
from gateway.datasets.importing.outcomes import IMPORTED, PRESENT, Outcome
from gateway.datasets.importing.records import Record
from gateway.datasets.importing.rows import row_of
from gateway.datasets.options import CHOICES, Options
from gateway.datasets.serving import elsewhere
from gateway.delivery import feedback
from gateway.loop.embedded.datasets import LONGEST_NAME
from gateway.loop.embedded.filters import whole
from gateway.loop.embedded.values import invalid
from gateway.store import audit
from gateway.store.database import batches

_MOST_ROWS = 5000
_LINES_AT_ONCE = 20
_FILTERS = ("deployment_id", "label", "model", "origin", "from", "to")
_up_to_date = partial(built.up_to_date, in_a_server=True)

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
Id = Annotated[str, Field(min_length=1, max_length=256)]
Word = Literal["good", "corrected", "bad", "unreviewed"]


class Conditions(bodies.Body):
    keeps_nulls = True

    tags: bodies.Tags | None = None
    match: Literal["any", "all"] | None = None
    feedback: Annotated[list[Word], AfterValidator(lambda words: list(dict.fromkeys(words)))] | None = None
    origin: Literal["captured", "imported"] | None = None
    model: Id | None = None
    start: Id | None = Field(None, alias="from")
    to: Id | None = None


class Dataset(Conditions):
    """With a `method` it is built, and takes the fields below. Without one it is saved."""

    name: Name
    method: str | None = None
    shape: str | None = None
    values: str | None = None
    rows: str | None = None
    trust: str | None = None
    sample: Annotated[int, Field(ge=1, le=10**9)] | None = None
    holdout_percent: Annotated[float, Field(ge=0, le=50)] | None = None
    deployment_id: Id | None = None
    label: Id | None = None
    attributes: Annotated[dict[str, str], Field(max_length=MAX_LABELS)] | None = None
    unlabelled: bool | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = {name for name, value in self if value is not None}
        if not self.method and (extra := given - {"name", *Conditions.model_fields}):
            raise ValueError(f"`{min(extra)}` is for a built set, so give a `method` too")
        if self.method and (extra := given & {"tags", "match", "feedback"}):
            raise ValueError(f"`{min(extra)}` is for a saved set. With a `method`, select by `label`")
        return self


class DatasetChange(Conditions):
    name: Name | None = None
    expected_revision: int | None = None


class Preview(Conditions):
    datasets: Annotated[list[Id], Field(max_length=MAX_LABELS)] | None = None


class Import(bodies.Body):
    most_values = _MOST_ROWS * 400
    most_bytes = None

    source: str
    rows: Annotated[list[Any], Field(min_length=1, max_length=_MOST_ROWS)]
    model: Id | None = None
    labels: bodies.Labels | None = None
    attributes: Annotated[dict[str, str], Field(max_length=MAX_LABELS)] | None = None
    #: Whose verdicts and corrections the rows hold.
    verdict_source: Literal["import", "judge"] | None = None
    import_id: Id | None = None
    row_offset: bodies.Count | None = None
    row_ids: list[Id] | None = None

    @model_validator(mode="after")
    def _names_each_row_once(self) -> Self:
        if self.row_ids and not len(self.rows) == len(self.row_ids) == len(set(self.row_ids)):
            raise ValueError("give a different id in `row_ids` for each row, or none at all")
        return self


def list_datasets(call: ApiCall) -> Json:
    found = call.backend.embedded().datasets.page(call.query)
    return found | {"datasets": [_up_to_date(call.backend, each) for each in found["datasets"]]}


def get(call: ApiCall) -> Json:
    return _up_to_date(call.backend, call.backend.embedded().datasets.get(call.id))


def create(call: ApiCall) -> Json:
    fields = {name: value for name, value in call.body.items() if value is not None}
    if "method" not in fields:
        return call.backend.embedded().datasets.create(fields, call.caller.name)
    return elsewhere(built.build, call.backend, fields["name"], _options(fields), call.caller.name)


def change(call: ApiCall) -> Json:
    changes = _conditions(call.body)
    revision = changes.pop("expected_revision", None)
    return call.backend.embedded().datasets.change(call.id, changes, revision)


def delete(call: ApiCall) -> Json:
    return call.backend.embedded().datasets.delete(call.id)


def preview(call: ApiCall) -> Json:
    conditions = _conditions(call.body)
    saved = conditions.pop("datasets", [])
    return call.backend.embedded().datasets.preview(conditions, saved)


def export(call: ApiCall) -> Response:
    limit = whole(call.query, "limit") or None
    if call.query.get("format", "jsonl") != "jsonl":
        raise invalid("format: write jsonl.")
    if (split := call.query.get("split", "train")) not in ("train", "holdout"):
        raise invalid("split: write train or holdout.")
    watch = audit.Watch(call.store)
    if "method" in (dataset := get(call)):
        rows = built.BuiltRows(call.backend, dataset, watch).lines(held=split == "holdout")
    elif split == "holdout":
        raise invalid("split: only a built set has a holdout.")
    else:
        traces = call.backend.embedded().in_dataset(dataset["id"])
        rows = watched(((each["id"], shapes.line(row_of(each))) for each in traces), watch)

    def chunks() -> Generator[bytes, None, None]:
        facts = {"format": dataset.get("method", "dataset"), "dataset": dataset["id"]}
        with audit.recording(call.store, call.caller.name, "export", **facts) as counts:
            counts["rows"] = 0
            yield b""  # From here on, a failure cuts the answer short.
            for some in batches(islice(rows, limit), _LINES_AT_ONCE):
                yield b"".join(line for _, line in some)
                counts["rows"] += len(some)

    next(body := chunks())
    headers, kind = {"X-Loop-Stored-Elsewhere": "0"}, "application/x-ndjson; charset=utf-8"
    return StreamingResponse(body, headers=headers, media_type=kind, background=BackgroundTask(body.close))


def import_rows(call: ApiCall) -> Json | Response:
    if not (source := source_name(call.body["source"])):
        raise invalid(f"source: {SOURCE_RULE}.")
    token = call.body.get("import_id") or f"imp_{secrets.token_hex(12)}"
    outcomes: list[Outcome] = []
    failure = None
    try:
        outcomes.extend(_import(call, source, token))
    except StoreUnavailable as error:
        failure = str(error)
    answer = _account(outcomes, len(call.body["rows"])) | {"import_id": token, "source": source}
    if not answer["not_saved"]:
        return answer
    cause = failure or next(str(each.result) for each in outcomes if isinstance(each.result, Refusal))
    message = f"Some rows were not saved. {cause} Send the same rows again, with this `import_id`."
    answer["error"] = {"code": "IMPORT_INCOMPLETE", "message": message}
    return Response(wire.dumps(answer), 503, media_type="application/json")


def _import(call: ApiCall, source: str, token: str) -> Iterator[Outcome]:
    given = call.body
    about = {name: given.get(name) for name in ("model", "labels", "verdict_source")}
    if attributes := {"attributes": given["attributes"]} if given.get("attributes") else {}:
        about |= feedback.with_texts(attributes, call.redact(attributes, source, ""))
    first, ids = given.get("row_offset", 0), given.get("row_ids")
    identities = (("id", ids[at]) if ids else (token, str(first + at)) for at in count())
    rows = (
        Record(str(place), row, identity=next(identities), by_text=not ids)
        for place, row in enumerate(given["rows"], 1)
    )
    return Importer(call.backend, call.pipeline, source, about).run(rows)


def _options(fields: Json) -> Options:
    filters = {name: fields[name] for name in _FILTERS if name in fields}
    if fields.get("unlabelled"):
        filters["unlabelled"] = "true"
    if fields.get("attributes"):
        filters["attr"] = list(map(":".join, fields["attributes"].items()))
    chosen = {name: fields[name] for name in (*CHOICES, "sample") if name in fields}
    return Options(filters=filters, holdout=round(fields.get("holdout_percent", 0) / 100, 9), **chosen)


def _conditions(fields: Json) -> Json:
    """A null clears a condition."""
    cleared = {"tags": [], "feedback": [], "match": "any"}
    given = {name: cleared.get(name) if value is None else value for name, value in fields.items()}
    return {name: value for name, value in given.items() if value or name not in ("name", "datasets")}


def _account(outcomes: list[Outcome], rows: int) -> Json:
    """What became of a call's rows, in the fields that the SDK documents."""
    outcomes.sort(key=lambda each: int(each.record.place))
    made = [each for each in outcomes if each.result == IMPORTED]
    by_shape = Counter(each.entry.shape for each in made if each.entry)
    reviewed = by_shape["correction"] + by_shape["thumbs"]
    refused = Counter(each.result for each in outcomes if isinstance(each.result, Fault))
    unread = sorted({name for each in made for name in each.unread})
    settled = {int(each.record.place) for each in outcomes if not isinstance(each.result, Refusal)}
    not_saved = [place for place in range(1, rows + 1) if place not in settled]
    notes = {
        "correction": "came with a correction, which is what is learned from",
        "thumbs": "came with a yes or a no",
        "answered": "wait for review",
        "unanswered": "wait for an answer",
    }
    return {
        "imported": len(made),
        "trace_ids": [each.trace_id for each in made],
        "already_present": sum(each.result == PRESENT for each in outcomes),
        "reviewed": reviewed,
        "needs_review": len(made) - reviewed,
        "refused": refused.total(),
        "refused_why": [why.code for why in refused],
        "refused_reasons": [
            {"code": why.code, "count": n, "sentence": why.value} for why, n in refused.items()
        ],
        "not_saved": len(not_saved),
        "not_saved_rows": not_saved,
        # A verdict is written in one transaction with its conversation.
        "verdicts_not_saved": 0,
        "verdicts_not_saved_rows": [],
        "by_shape": dict(by_shape),
        "notes": [f"Rows that {notes[shape]}: {n:,}." for shape, n in by_shape.items()]
        + [f"Not read: {listing(unread)}."] * bool(unread),
    }
