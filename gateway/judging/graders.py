"""Graders: rules that check an answer with no model. Each kind is its `config` and one method."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import takewhile
from typing import Annotated, Any, NamedTuple, Self

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gateway import wire
from gateway.core.logs import log_fault
from gateway.core.values import Json
from gateway.judging.case import Case
from gateway.judging.matching import folded, number_in, plain
from gateway.judging.patterns import compiled
from gateway.wire.jsonio import objects, string
from redaction import PLACEHOLDER


class DoesNotApply(Exception):
    pass


def _compiles(pattern: str) -> str:
    compiled(pattern, True)
    return pattern


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


Word = Annotated[str, BeforeValidator(_as_text), Field(pattern=r"\S", max_length=10_000)]
Words = Annotated[
    list[Word], BeforeValidator(lambda it: it if isinstance(it, list) else [it]), Field(max_length=1000)
]


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    case_sensitive: bool = False

    def fault(self, case: Case) -> str | None:
        """Why the answer fails, in words that quote none of it. Raises DoesNotApply."""
        raise NotImplementedError

    def _plain(self, text: str) -> str:
        return text.strip() if self.case_sensitive else folded(text)

    @staticmethod
    def _text(case: Case) -> str:
        text: str = case.answer["content"].strip()
        if case.calls and not text:
            raise DoesNotApply
        return text


class ExactMatch(Rule):
    expected: Word | None = None

    def fault(self, case: Case) -> str | None:
        if not (expected := self.expected or case.ground_truth):
            raise DoesNotApply
        is_same = self._plain(self._text(case)) == self._plain(expected)
        return None if is_same else "It is not the expected text."


class Contains(Rule):
    required: Words = []
    forbidden: Words = []

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.required and not self.forbidden:
            raise ValueError("give `required` or `forbidden`")
        return self

    def fault(self, case: Case) -> str | None:
        if not (text := self._plain(self._text(case))):
            return "It is empty."
        words = self.required + self.forbidden
        found = {word for word in words if self._plain(word) in _searched(text, word)}
        if missing := [word for word in self.required if word not in found]:
            return f"It lacks {_listed(missing)}."
        held = [word for word in self.forbidden if word in found]
        return f"It holds {_listed(held)}." if held else None


class Regex(Rule):
    pattern: Annotated[Word, AfterValidator(_compiles)]

    def fault(self, case: Case) -> str | None:
        text, pattern = _searched(self._text(case), self.pattern), compiled(self.pattern, self.case_sensitive)
        matches = pattern.search(text) or (not self.case_sensitive and pattern.search(plain(text)))
        return None if matches else "It does not match the pattern."


class JsonValid(Rule):
    keys: Words = []

    def fault(self, case: Case) -> str | None:
        try:
            value = orjson.loads(self._text(case))
        except ValueError:
            return "It is not JSON."
        held = set(map(self._plain, value)) if isinstance(value, dict) else ()
        missing = [key for key in self.keys if self._plain(key) not in held]
        return f"It lacks the key {_listed(missing)}." if missing else None


class Numeric(Rule):
    expected: float | None = None
    tolerance: Annotated[float, Field(ge=0)] = 0

    def fault(self, case: Case) -> str | None:
        wanted = number_in(case.ground_truth or "") if self.expected is None else Decimal(str(self.expected))
        if wanted is None:
            raise DoesNotApply
        if (number := number_in(self._text(case))) is None:
            return "It holds no number."
        return None if abs(number - wanted) <= Decimal(str(self.tolerance)) else "Its number is too far off."


class ToolCalled(Rule):
    function: Word

    def fault(self, case: Case) -> str | None:
        # The words that close a turn don't repeat the call which led to them.
        steps = takewhile(lambda message: message["role"] != "user", reversed(case.prompt))
        called = (call["name"] for step in (case.answer, *steps) for call in Case(step).calls)
        found = self._plain(self.function) in map(self._plain, called)
        return None if found else f"It does not call {_listed([self.function])}."


class ToolValid(Rule):
    def fault(self, case: Case) -> str | None:
        if not case.calls:
            raise DoesNotApply
        from gateway.judging.arguments import misfit  # jsonschema is slow to import.

        functions = objects([tool.get("function", tool) for tool in objects(list(case.tools))])
        offered = {string(each.get("name")): each for each in functions}
        for number, call in enumerate(case.calls, 1):
            if not (tool := offered.get(call["name"])):
                return f"Call {number} names a tool that was not offered."
            if not isinstance(schema := tool.get("parameters"), dict):
                continue
            try:
                given = call["arguments"] or "{}"
                arguments = wire.loads(given) if isinstance(given, str) else given
            except ValueError:
                return f"The arguments of call {number} are not JSON."
            try:
                if rule := misfit(schema, arguments):
                    return f"The arguments of call {number} break the schema at {rule}."
            except Exception:  # A schema that is none can raise anything, and says nothing of the answer.
                raise DoesNotApply from None
        return None


KINDS: dict[str, type[Rule]] = {
    "exact_match": ExactMatch,
    "contains": Contains,
    "regex": Regex,
    "json_valid": JsonValid,
    "numeric": Numeric,
    "tool_called": ToolCalled,
    "tool_valid": ToolValid,
}


class Grader:
    def __init__(self, record: Json) -> None:
        self.record = record
        self.rule = KINDS[record["kind"]].model_validate(record.get("config") or {})


class Grade(NamedTuple):
    #: The weighted share of the rules that passed. None if none applied.
    score: float | None
    results: list[Json]

    def as_json(self) -> Json:
        return {"applied": len(self.results), **self._asdict()}


def grade(graders: Iterable[Grader], case: Case) -> Grade:
    results = list(_results(graders, case))
    weight = sum(result["weight"] for result in results)
    passed = sum(result["weight"] for result in results if result["passed"])
    return Grade(round(passed / weight, 6) if results else None, results)


def _results(graders: Iterable[Grader], case: Case) -> Iterator[Json]:
    for grader in graders:
        try:
            fault = grader.rule.fault(case)
        except DoesNotApply:
            continue
        except Exception as error:  # Or one odd trace would hold up all that wait behind it.
            log_fault("running a grader", error)
            continue
        name, weight = grader.record["name"], grader.record.get("weight", 1)
        yield {"name": name, "passed": not fault, "detail": fault or "It passes.", "weight": weight}


def _searched(text: str, sought: str) -> str:
    """The "email" in [redacted:email:kqzx] is no word of the answer's, unless a placeholder is sought."""
    return text if "redacted" in sought.lower() else PLACEHOLDER.sub("[…]", text)


def _listed(words: list[str]) -> str:
    return ", ".join(f"“{word[:60]}”" for word in words[:3]) + " and more" * (len(words) > 3)
