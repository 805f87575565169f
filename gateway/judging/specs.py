"""How graders, judges and candidates are given. A refusal names the field and the fix, never a value."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from gateway import wire
from gateway.config.values import source
from gateway.core.labels import LABEL_RULE, is_label
from gateway.core.values import Json
from gateway.judging.graders import KINDS
from gateway.loop.embedded.values import invalid


def _name(text: str) -> str:
    if not 0 < len(text := text.strip()) <= 100 or not text.isprintable():
        raise ValueError("write 1 to 100 characters on one line")
    return text


def _label(text: str) -> str:
    if not is_label(text):
        raise ValueError(LABEL_RULE)
    return text.strip().lower()


def _kind(text: str) -> str:
    if text.strip().lower() not in KINDS:
        raise ValueError(f"write one of {', '.join(KINDS)}")
    return text.strip().lower()


def _worded(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; write some text")
    return text


def _json_text(value: Any) -> Any:
    return wire.dumps(value).decode() if isinstance(value, dict | list) else value


Name = Annotated[str, AfterValidator(_name)]
SourceName = Annotated[str, AfterValidator(source)]
Label = Annotated[str, AfterValidator(_label)]
JsonText = Annotated[str, BeforeValidator(_json_text)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    #: In a request's body.
    most_bytes: ClassVar[int] = 16 << 20


class Grader(Spec):
    name: Name
    kind: Annotated[str, AfterValidator(_kind)]
    config: Json = {}
    weight: Annotated[float, Field(gt=0, le=1e6)] = 1
    deployment_id: SourceName | None = None
    label: Label | None = None


class Dimension(Spec):
    key: Name
    description: Annotated[str, Field(max_length=2000)] = ""


class Selection(Spec):
    label: Label | None = None
    deployment_id: SourceName | None = None
    #: That many answers or, below 1, that share of them.
    sample: Annotated[float, Field(gt=0, le=1e9)] | None = None
    #: Leave out what this rubric has scored already.
    only_unscored: bool = True


class Judge(Spec):
    name: Name
    instructions: Annotated[str, Field(max_length=20_000), AfterValidator(_worded)]
    dimensions: Annotated[list[Dimension], Field(min_length=1, max_length=12)]
    model: Name | None = None
    write_gold: bool = False
    selection: Selection = Selection()

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if len({each.key for each in self.dimensions}) < len(self.dimensions):
            raise ValueError("dimensions: two have the same key; rename one")
        return self


class Run(Spec):
    limit: Annotated[int, Field(ge=1, le=10**9)] | None = None


class Verdicts(Spec):
    #: Each is `{trace_id, scores, overall, reason, gold, error}`, and is accepted or refused by itself.
    verdicts: Annotated[list[Json], Field(max_length=1000)] = []
    finish: bool = False


class Function(BaseModel):
    name: Name
    arguments: JsonText = "{}"


class ToolCall(BaseModel):
    id: str | None = None
    type: Literal["function"] = "function"
    function: Function


class Candidate(Spec):
    completion: str = ""
    tool_calls: list[ToolCall] = []
    model: Name | None = None
    score: Score | None = None
    score_source: Literal["human", "verifier", "judge", "behavioural"] | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.completion.strip() and not self.tool_calls:
            raise ValueError("give the answer in `completion` or `tool_calls`")
        if self.score is not None and not self.score_source:
            raise ValueError("score_source: say who gave the score: human, verifier, judge or behavioural")
        return self


def checked(model: type[BaseModel], given: Json, *within: str) -> Json:
    """With its defaults filled in. Raises Refusal."""
    try:
        fields = model.model_validate(present(given)).model_dump()
    except ValidationError as error:
        raise invalid(explained(error, model, *within)) from None
    if model is Grader:
        fields["config"] = checked(KINDS[fields["kind"]], fields["config"], "config")
    return fields


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def explained(error: ValidationError, model: type[BaseModel], *within: str) -> str:
    """The first fault. Its place holds only our own fields' names, since a caller's keys are text too."""
    first = error.errors(include_input=False, include_url=False)[0]
    place, fields = list(within), _fields_in(model)
    for part in first["loc"]:
        if isinstance(part, int) or part in fields:
            place.append(str(part))
            fields = fields if isinstance(part, int) else _fields_in(fields[part])
    rule = {
        "extra_forbidden": f"there is an unknown field; give only {', '.join(fields)}",
        "missing": "it is missing; add it",
        "model_type": f"give an object, with {', '.join(fields)}" if fields else "give an object",
    }.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    return f"{'.'.join(place)}{': ' * bool(place)}{rule[:1].lower()}{rule[1:]}."


def _fields_in(kind: Any) -> Json:
    """The types of the fields of a model, which may be optional or in a list."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return next(filter(None, map(_fields_in, get_args(kind))), {})
