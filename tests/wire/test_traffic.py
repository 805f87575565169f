import json

import pytest

from gateway.core.reasons import Skip
from gateway.masking.request import Request
from gateway.wire import Answer, dumps, pair_tool_calls, recognise
from tests.wire.support import BOUNDS, QUIRKS2, RECORDED, TRAFFIC, answer, body_of, encoded, prompt

ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="../shared/traffic is absent"))
ALL = TRAFFIC + [{**row, **each} for row in QUIRKS2 if row["name"] == "pause-turn" for each in row["earlier"]]
# References are resolved from the store, which tests/capturing covers.
ROWS = [
    pytest.param(row, id=row["name"]) for row in ALL if row["status"] < 300 and "item-ref" not in row["name"]
]
ROWS += [] if RECORDED.exists() else [ABSENT]
MARKERS = ("[image]", "[file]", "[audio]", "[video]", "[compacted history]")


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def calls_of(calls):
    return [{**call["function"], "arguments": parsed(call["function"]["arguments"])} for call in calls]


def assert_fits(got, expected):
    """A key that is left out of what is expected may have any value."""
    assert [{key: mine.get(key) for key in its} for mine, its in zip(got, expected, strict=True)] == expected


@pytest.mark.parametrize("row", ROWS)
def test_traffic_reads_as_expected(row):
    asked = prompt(row["api"], row["request"])
    got = answer(row["api"], body_of(row), content_type=row["content_type"], to=row["request"])
    if "path" in row:
        assert recognise("POST", row["path"].partition("?")[0]).route == row["api"]
    if row["expect"] is None:
        got = getattr(got, "postponed", got)  # It leaves no trace either.
        assert isinstance(got, Skip)
        assert got is not Skip.UNREADABLE
        return
    assert isinstance(got, Answer)
    assert got.completion == row["expect"]["completion"]
    assert_fits(calls_of(got.tool_calls), row["expect"]["tool_calls"])
    for name, tokens in row.get("expect_usage", {}).items():
        assert name == "total_tokens" or getattr(got, name) == tokens
    messages, _ = pair_tool_calls(asked.messages, got.tool_calls)
    functions = [tool["function"] for tool in asked.tools]
    if "expect_messages" in row:
        shaped = [{**each, "tool_calls": calls_of(each.get("tool_calls", ()))} for each in messages]
        assert_fits(shaped, row["expect_messages"])
    if "expect_tools" in row:
        assert_fits(functions, row["expect_tools"])
    if "expect_called" in row:
        described = {function["name"]: function["description"] for function in functions}
        assert [described[call["function"]["name"]] for call in got.tool_calls] == row["expect_called"]
    if row.get("expect_paired"):
        ids = [call["id"] for each in messages for call in each.get("tool_calls", ())]
        assert ids == [each["tool_call_id"] for each in messages if each["role"] == "tool"]
    assert asked.conversation_id == row.get("expect_conversation", asked.conversation_id)
    shown = {"messages": dumps(messages).decode(), "metadata": dumps(asked.response_format).decode()}
    assert all(text in shown[field] for field, texts in row.get("must_show", {}).items() for text in texts)
    if row in QUIRKS2:  # The other rows' strings are for the redactor to remove.
        assert not any(text in shown["messages"] + got.completion for text in row.get("must_not_leak", ()))


@pytest.mark.parametrize("row", ROWS)
def test_requests_come_out_in_the_chat_shape(row):
    got = prompt(row["api"], row["request"])
    assert got.messages
    for message in got.messages:
        assert message["role"] in ("system", "user", "assistant", "tool")
        assert isinstance(message["content"], str)
        assert set(message) <= {"role", "content", "tool_calls", "tool_call_id", "is_error"}
    assert b";base64," not in dumps(got.messages)
    assert bool(got.previous_response_id or got.provider_conversation) == bool(row.get("needs_history"))


@pytest.mark.parametrize("row", ROWS)
def test_masking_sees_all_the_text_that_a_trace_holds(row):
    offered = "\n".join(each.text for each in Request(row["api"], encoded(row["request"]), "", BOUNDS).texts)
    for message in prompt(row["api"], row["request"]).messages:
        if message["role"] in ("system", "user"):
            for line in message["content"].splitlines():
                assert line in offered or line in MARKERS
