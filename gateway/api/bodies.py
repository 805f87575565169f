"""The bodies that the routes take. An error names the field and its rule, and never quotes a value."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from starlette.requests import Request

from gateway.config.section import lowered
from gateway.core.errors import Refusal
from gateway.core.labels import MAX_LABELS
from gateway.core.values import Json
from gateway.judging.specs import JsonText, Label, Spec, checked, explained, present
from gateway.loop.embedded.values import invalid
from gateway.loop.ranks import SCORED, stored_verdict
from gateway.wire import jsonio


def _few(labels: list[str]) -> list[str]:
    if len({label.strip().lower() for label in labels}) > MAX_LABELS:
        raise ValueError(f"give at most {MAX_LABELS}")
    return list(dict.fromkeys(labels))


Count = Annotated[int, Field(ge=0, lt=2**31)]
Labels = Annotated[list[str], AfterValidator(_few)]
Tags = Annotated[list[Label], AfterValidator(_few)]
Verdict = Literal["accepted", "rejected", "edited", "gold", "good", "bad", "corrected", "scored", "withdrawn"]
Source = Literal["human", "import", "verifier", "judge", "behavioural"]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    #: Whether a null says something, as "clear this" does.
    keeps_nulls: ClassVar[bool] = False
    most_values: ClassVar[int] = jsonio.MOST_VALUES
    #: None leaves it to `limits.exchange_bytes`.
    most_bytes: ClassVar[int | None] = 2 << 20


Model = type[Body] | type[Spec]


class Open(BaseModel):
    """Other keys are kept, and redacted like the rest."""

    model_config = ConfigDict(strict=True, extra="allow")


class ConsentChange(Body):
    enabled: bool | None = None
    retention_days: Annotated[int, Field(ge=1, le=3650)] | None = None
    sample_rate: Annotated[float, Field(ge=0, le=1)] | None = None
    tags: Tags | None = None
    #: The `updated_at` of the record that the caller edited; empty if there was none.
    if_updated_at: str | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"if_updated_at"}):
            raise ValueError("give `enabled`, as true or false")
        return self


class Description(Body):
    labels: Labels | None = None
    attributes: Annotated[dict[str, str], Field(max_length=MAX_LABELS)] | None = None
    parent: str | None = None

    @model_validator(mode="after")
    def _parent_has_children(self) -> Self:
        if self.parent and not self.labels:
            raise ValueError("`parent` groups `labels`, so give some")
        return self


class Function(Open):
    name: str
    arguments: JsonText


class ToolCall(Open):
    function: Function


class Feedback(Description):
    verdict: Annotated[Verdict, BeforeValidator(lowered)]
    source: Annotated[Source | None, BeforeValidator(lowered)] = None
    score: Annotated[float, Field(ge=0, le=1)] | None = None
    scope: Annotated[Literal["conversation"] | None, BeforeValidator(lowered)] = None
    correction: str | None = None
    tool_calls: list[ToolCall] | None = None
    ground_truth: str | None = None
    reason: str | None = None
    author: str | None = None
    metadata: Json | None = None

    @model_validator(mode="after")
    def _corrects(self) -> Self:
        corrects = self.verdict in ("edited", "corrected", "gold")
        if corrects and not ((self.correction or "").strip() or self.tool_calls):
            raise ValueError("this verdict needs the right answer in `correction`, or in `tool_calls`")
        if self.tool_calls and not corrects:
            raise ValueError("`tool_calls` are a correction, so give the verdict `corrected`")
        if (self.verdict == SCORED) != (self.score is not None):
            raise ValueError("the verdict `scored` and a `score`, from 0 to 1, go together")
        if self.scope and corrects:
            raise ValueError("a correction is of one answer, so leave `scope` out")
        return self


class Message(Open):
    role: Annotated[str, Field(min_length=1)]
    tool_calls: list[ToolCall] | None = None


class Trace(Body):
    most_bytes = None

    deployment_id: Annotated[str, Field(min_length=1)]
    model: Annotated[str, Field(min_length=1)]
    messages: Annotated[list[Message], Field(min_length=1)]
    completion: str
    tool_calls: list[ToolCall] | None = None
    tools: Any = None
    model_version: str | None = None
    conversation_id: str | None = None
    request_id: str | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    latency_ms: Count | Annotated[float, Field(ge=0, lt=2**31)] | None = None
    metadata: Json | None = None
    labels: Labels | None = None
    feedback: Feedback | None = None


async def receive(request: Request, most: int) -> bytes:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > most:
            raise Refusal(413, "TOO_LARGE", f"This route takes at most {most:,} bytes. Send less.")
    return bytes(data)


def parse(data: bytes, model: Model, depth: int) -> Json:
    """Of a `Body`, the fields that were given and not null. A `Spec` has its defaults, as from a file."""
    if issubclass(model, Spec):
        return checked(model, _object(data or b"{}", depth, jsonio.MOST_VALUES))
    try:
        valid = model.model_validate(_object(data, depth, model.most_values))
    except ValidationError as error:
        raise invalid(explained(error, model)) from None
    fields = valid.model_dump(exclude_unset=True, by_alias=True)
    if model.keeps_nulls:
        return fields
    fields = present(fields)
    if "feedback" in fields:
        fields["feedback"] = present(fields["feedback"])
    if "verdict" in fields:  # Not inside a trace, where a hosted loop takes only the plain words.
        fields["verdict"] = stored_verdict(fields["verdict"])
    return fields


def _object(data: bytes, depth: int, most_values: int) -> Json:
    try:
        value = jsonio.parse(data, depth, repair=True, strict=True, most=most_values)
    except ValueError as error:
        raise invalid(f"The body can't be read: {error}. Send one JSON object.") from None
    if not isinstance(value, dict):
        raise invalid("The body must be a JSON object.")
    return value
