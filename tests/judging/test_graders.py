import json

import pytest

from gateway.core.errors import Refusal
from gateway.judging import matching, specs
from gateway.judging.case import Case
from gateway.judging.graders import Grader, grade
from tests.judging.support import RUBRIC, call, said

HIDDEN = "[redacted:email:abcdefgh]"
SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "required": ["to"],
    "additionalProperties": False,
    "properties": {
        "to": {"type": "string", "pattern": "^(a+)+@x$"},
        "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "box": {"type": "object"},
    },
}


def grader(kind, weight=1, **config):
    return Grader({"name": kind, "kind": kind, "config": config, "weight": weight})


def answer(text="", *calls, schema=SCHEMA, **more):
    tools = [{"type": "function", "function": {"name": "send", "parameters": schema}}]
    return Case({"role": "assistant", "content": text, "tool_calls": list(calls)}, tools=tools, **more)


@pytest.mark.parametrize(
    ("rule", "case", "score"),
    [
        (grader("exact_match", expected="Ships  Monday"), answer(" ships\nmonday"), 1),
        (grader("exact_match", expected="Monday", case_sensitive=True), answer("monday"), 0),
        (grader("exact_match"), answer("4", ground_truth="4"), 1),
        (grader("exact_match"), answer("4"), None),
        (grader("contains", required=["ships", "monday"]), answer("It ships on Monday."), 1),
        (grader("contains", required=["ships", "friday"]), answer("It ships on Monday."), 0),
        (grader("contains", forbidden="as an AI"), answer("As an\nAI, no."), 0),
        (grader("contains", forbidden="sorry"), answer(" "), 0),
        (grader("contains", required="ships"), answer("", call("send")), None),
        (grader("contains", forbidden="I can't"), answer("I can’t do that."), 0),
        (grader("exact_match", expected="A-1 café"), answer("A‑1 cafe\u0301"), 1),
        (grader("regex", pattern="can't"), answer("I can’t."), 1),
        (grader("contains", required="email"), answer(f"Ask {HIDDEN}."), 0),
        (grader("regex", pattern="email"), answer(f"Ask {HIDDEN}."), 0),
        (grader("contains", forbidden="[redacted:email"), answer(f"Ask {HIDDEN}."), 0),
        (grader("regex", pattern=r"order \d+"), answer("Your ORDER 12."), 1),
        (grader("regex", pattern=r"^(a+)+$"), answer("a" * 5000 + "!"), 0),
        (grader("json_valid", keys=["a"]), answer('{"a": null}'), 1),
        (grader("json_valid", keys=["a"]), answer('["a"]'), 0),
        (grader("json_valid"), answer("NaN"), 0),
        (grader("numeric", expected=1234.5), answer("2 of them cost $1,234.50."), 1),
        (grader("numeric", expected=0.3, tolerance=0.1), answer("About 0.4"), 1),
        (grader("numeric", expected=0), answer("0"), 1),
        (grader("numeric", expected=5), answer("It is -5."), 0),
        (grader("numeric", expected=5), answer("In 3-5"), 1),
        (grader("numeric", expected=2.5), answer("2,5 Euro"), 1),
        (grader("numeric", expected=1234.56), answer("Es sind 1.234,56 €"), 1),
        (grader("numeric", expected=0.125), answer("0,125, so an eighth"), 1),
        (grader("numeric", expected=3.1416), answer("3,1416"), 1),
        (grader("numeric", expected=1234567), answer("1,234,567, at last"), 1),
        (grader("numeric", expected=3), answer("1,2,3"), 1),
        (grader("numeric"), answer("Nothing", ground_truth="7"), 0),
        (grader("tool_called", function="send"), answer("", call("send")), 1),
        (grader("tool_called", function="send"), answer("I can't."), 0),
        (
            grader("tool_called", function="send"),
            answer("Sent.", prompt=[*said("Go"), answer("", call("send"))[0]]),
            1,
        ),
        (
            grader("tool_called", function="send"),
            answer("No.", prompt=[answer("", call("send"))[0], *said("Go")]),
            0,
        ),
        (grader("tool_valid"), answer("No call."), None),
        (grader("tool_valid"), answer("", call("send", to="aa@x", count=2)), 1),
        (grader("tool_valid"), answer("", call("send", to=HIDDEN, count=HIDDEN)), 1),
        (grader("tool_valid"), answer("", call("send", to=HIDDEN, box=HIDDEN)), 0),
        (grader("tool_valid"), answer("", call("send", to=HIDDEN, more=1)), 0),
        (grader("tool_valid"), answer("", call("send", to="a" * 200)), 0),
        (grader("tool_valid"), answer("", call("send")), 0),
        (grader("tool_valid"), answer("", call("send"), schema={"required": True}), None),
        (grader("tool_valid"), answer("", call("send"))._replace(tools=["send", {"function": 1}]), 0),
        (grader("tool_valid"), answer("", call("send", to="a@x"), call("post")), 0),
        (grader("tool_valid"), answer("", call("send", n=1), schema={"type": "OBJECT"}), 1),
        (grader("tool_valid"), answer("", call("send"), schema={"anyOf": [{"$ref": "#"}] * 2}), None),
    ],
)
def test_a_rule_passes_fails_or_does_not_apply(rule, case, score, caplog):
    assert (grade([rule], case).score, caplog.text) == (score, "")


def test_a_schemas_reference_is_never_fetched(provider):
    case = answer("", call("send"), schema={"$ref": f"{provider.url}/schema"})
    assert grade([grader("tool_valid")], case).score is None
    assert not provider.requests


def test_the_score_is_the_weighted_mean_of_the_rules_that_applied():
    rules = [grader("contains", 3, required="a"), grader("json_valid"), grader("tool_valid", 50)]
    graded = grade(rules, answer("a secret"))
    assert (graded.score, [each["passed"] for each in graded.results]) == (0.75, [True, False])
    assert "secret" not in json.dumps(graded.results)


@pytest.mark.parametrize(
    ("spec", "given", "message"),
    [
        (specs.Grader, {"kind": "regexp"}, "kind: write one of exact_match"),
        (specs.Grader, {"kind": "regex"}, "config.pattern: it is missing"),
        (specs.Grader, {"kind": "regex", "config": {"pattern": "(?=a)"}}, "config.pattern: write it in RE2"),
        (specs.Grader, {"kind": "contains", "config": {}}, "config: give `required` or `forbidden`"),
        (
            specs.Grader,
            {"kind": "numeric", "config": {"expect": 1}},
            "config: .* only case_sensitive, expected",
        ),
        (specs.Grader, {"kind": "tool_valid", "weight": 0}, "weight: input should be greater than 0"),
        (specs.Judge, RUBRIC | {"dimensions": []}, "dimensions: list should have at least 1"),
        (specs.Judge, RUBRIC | {"dimensions": [{"key": "a"}] * 2}, "dimensions: two have the same key"),
        (
            specs.Judge,
            RUBRIC | {"dimensions": [{"key": "a", "about": ""}]},
            "dimensions.0: .* only key, desc",
        ),
        (specs.Judge, RUBRIC | {"instructions": " "}, "instructions: it is empty"),
        (specs.Judge, RUBRIC | {"selection": {"label": "a b"}}, "selection.label: a label is 1 to 64"),
    ],
)
def test_a_wrong_definition_is_refused_with_the_field_and_the_fix(spec, given, message):
    with pytest.raises(Refusal, match=message):
        specs.checked(spec, {"name": "n"} | given)


@pytest.mark.parametrize(
    ("right", "given", "same"),
    [
        (answer("$20"), answer("20.0"), True),
        (answer("$20"), answer("20%"), False),
        (answer("Yes  please"), answer("yes please"), True),
        (answer("Yes"), answer("Yes", call("a")), False),
        (answer("", call("a", x=1, y=2), call("b")), answer("Sure", call("b"), call("a", y=2.0, x=1)), True),
        (answer("", call("a", x=1)), answer("", call("a", x=True)), False),
        (answer("", call("a")), answer("", call("a"), call("a")), False),
    ],
)
def test_two_answers_are_compared_as_values(right, given, same):
    assert (matching.difference(right.answer, given.answer) is None) == same
