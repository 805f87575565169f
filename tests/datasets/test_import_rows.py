"""Reading a file of old logs, and each of its rows."""

import io
import json
import random
import tracemalloc

import pytest

from gateway import wire
from gateway.core.reasons import Skip
from gateway.datasets.importing import files, json_rows, outcomes
from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.records import Record
from tests.datasets.support import says, system, user
from tests.wire.support import NATIVE, QUIRKS, RECORDED, answer, call, prompt, rows

BOUNDS = wire.Bounds(1 << 20, 32, 1 << 20)
ROWS = [{"messages": [user(f'Grüße "{n}" ]}},\u2028\n' * n), says("ok")], "n": n * 1.5} for n in range(1, 30)]
VERCEL = {"toolCallId": "t"}
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


def read(data, most=1 << 20):
    data = data.encode() if isinstance(data, str) else data
    found = files.records_in(io.BytesIO(data), most, lambda cells: False)
    return [(int(place[5:]), row) for place, row in found]


def said(role, *parts):
    return {"role": role, "content": list(parts)}


def in_parts(role, *parts):
    return {"role": role, "parts": list(parts)}


def entry(row, bounds=BOUNDS):
    [outcome] = outcomes.read([Record("", row)], bounds, retention_days=10**5)
    return outcome.entry or outcome.result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\r\n\r\n".join(LINES) + "\r\n",
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2, ensure_ascii=False),
        "\n".join(json.dumps(row, indent="\t") for row in ROWS),
    ],
    ids=["jsonl", "windows", "array", "indented array", "indented rows"],
)
def test_a_file_gives_the_same_rows_however_it_was_saved_and_read(monkeypatch, text, encoding):
    for chunk in (1, 7, 1 << 16):
        monkeypatch.setattr(json_rows, "_CHUNK", chunk)
        assert [row for _, row in read(text.encode(encoding))] == ROWS


def test_a_line_cut_anywhere_is_named_and_costs_no_other(monkeypatch):
    rng = random.Random(3)
    monkeypatch.setattr(json_rows, "_CHUNK", 50)
    for _ in range(300):
        lines, cut = LINES[:6], rng.sample(range(6), 2)
        for at in cut:
            lines[at] = lines[at][: rng.randrange(1, len(lines[at]))]
        assert read("\n".join(lines)) == [
            (at + 1, Fault.NOT_JSON if at in cut else ROWS[at]) for at in range(6)
        ]


def test_a_bad_row_of_an_indented_array_is_named_by_its_first_line():
    text = json.dumps([{"a": 1}, {"a": [{"b": 2}]}, {"a": 3}], indent=2).replace('"b"', "b")
    assert read(text) == [(2, {"a": 1}), (5, Fault.NOT_JSON), (12, {"a": 3})]
    assert read('[{"a": 1},\n{"a": 2}') == [(1, {"a": 1}), (2, {"a": 2}), (2, Fault.CUT_SHORT)]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (b'{"a": "caf\xe9"}', Fault.NOT_UTF8),
        (b'{"a":' * 100_000, Fault.TOO_LARGE),
        (b'{"a": "' + b"x" * 3_000_000 + b'"}', Fault.TOO_LARGE),
        (b'"text"', Fault.NOT_AN_OBJECT),
        (b"2026-01-31 started", Fault.NOT_AN_OBJECT),
        (b"[INFO] started", Fault.NOT_JSON),
        (b'[{"role": "user"}, {"role": "assistant"}]', [{"role": "user"}, {"role": "assistant"}]),
    ],
    ids=range(7),
)
def test_a_line_that_is_no_row_is_one_fault(line, fault):
    assert read(b"{}\n" + line + b"\n{}") == [(1, {}), (2, fault), (3, {})]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda rows: {"object": "list", "data": rows, "has_more": False},
        lambda rows: {"meta": {"page": 1}, "total": 9, "data": rows},
        lambda rows: {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": rows, "schemaUrl": ""}]}]},
    ],
)
def test_rows_on_one_line_are_not_held_in_memory(wrap):
    text = json.dumps(wrap(ROWS * 300)).encode()
    data = io.BufferedReader(io.BytesIO(text))
    tracemalloc.start()
    count = sum(1 for _ in files.records_in(data, 1 << 20, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 * len(ROWS) and peak < len(text) / 3


@pytest.mark.parametrize(
    ("row", "feedback"),
    [
        ({"messages": [user("Q"), says("A")]}, {}),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": "Q"}]}, says("A")]}, {}),
        ({"conversations": [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]}, {}),
        ({"question": "Q", "answer": "A", "label": None}, {}),
        ({"User Message": "Q", "Bot response": "A", "Feedback": "Thumbs up"}, {"verdict": "good"}),
        ({"user": "Q", "assistant": "A", "rating": 1}, {}),
        ({"contents": [in_parts("user", {"text": "Q"}), in_parts("model", {"text": "A"})]}, {}),
        ({"messages": json.dumps([user("Q"), says("A")])}, {}),
        ({"messages": repr([user("Q"), says("A")]), "response": "A"}, {}),
        ({"input": json.dumps([user("Q")]), "output": json.dumps(says("A"))}, {}),
        ({"input": {"question": "Q"}, "output": json.dumps([{"type": "text", "text": "A"}])}, {}),
        ({"messages": [user("Q"), says("A")], "kto_tag": False}, {"verdict": "bad"}),
        ({"messages": [user("Q"), says("A") | {"weight": 0}], "label": True}, {"verdict": "bad"}),
        ({"messages": [user("Q"), says("A") | {"weight": 1}]}, {}),
        ({"instruction": "Q", "input": "", "output": "A"}, {}),
        ({"prompt": [user("Q")], "completion": [says("A")], "label": False}, {"verdict": "bad"}),
        ({"prompt": "Q", "completion": "A", "label": 1}, {"verdict": "good"}),
        *(
            (row, {"verdict": "corrected", "correction": "B"})
            for row in (
                {"prompt": "Q", "chosen": "B", "rejected": "A"},
                {"chosen": [user("Q"), says("B")], "rejected": [user("Q"), says("A")]},
                {"prompt": "Q", "chosen": [user("Q"), says("B")], "rejected": [user("Q"), says("A")]},
                {
                    "input": {"messages": [user("Q")]},
                    "preferred_output": [says("B")],
                    "non_preferred_output": [says("A")],
                },
                {"messages": [user("Q"), says("A")], "label": False, "correction": "B"},
            )
        ),
    ],
)
def test_each_usual_form_reads_alike(row, feedback):
    assert entry(row)[:4] == ([user("Q")], says("A"), [], feedback)


def test_sharegpts_tools_and_calls_become_real_ones():
    turns = [
        ("human", "Q"),
        ("function_call", '{"name": "find", "arguments": {"n": 7}}'),
        ("observation", "ok"),
    ]
    conversations = [{"from": who, "value": text} for who, text in [*turns, ("gpt", "A")]]
    found = entry({"system": "S", "tools": '[{"name": "find"}]', "conversations": conversations})
    first, _, call, result = found.messages
    assert first == system("S") and found.tools == [{"type": "function", "function": {"name": "find"}}]
    assert call["tool_calls"][0]["function"] == {"name": "find", "arguments": '{"n":7}'}
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]


@pytest.mark.parametrize(
    "turns",
    [
        [
            said("assistant", {"type": "tool_use", "id": "t", "name": "find", "input": {"n": 7}}),
            said("user", {"type": "tool_result", "tool_use_id": "t", "content": "ok"}),
        ],
        [
            in_parts("assistant", {"type": "tool_call", "id": "t", "name": "find", "arguments": {"n": 7}}),
            in_parts("tool", {"type": "tool_call_response", "id": "t", "response": "ok"}),
        ],
        [
            said("assistant", VERCEL | {"type": "tool-call", "toolName": "find", "input": {"n": 7}}),
            said("tool", VERCEL | {"type": "tool-result", "output": {"type": "text", "value": "ok"}}),
        ],
        [
            said("assistant", {"toolUse": {"toolUseId": "t", "name": "find", "input": {"n": 7}}}),
            said("user", {"toolResult": {"toolUseId": "t", "content": [{"text": "ok"}]}}),
        ],
        [
            {"type": "function_call", "call_id": "t", "name": "find", "arguments": '{"n":7}'},
            {"type": "function_call_output", "call_id": "t", "output": "ok"},
        ],
        [
            {"type": "ai", "content": "", "tool_calls": [{"id": "t", "name": "find", "args": {"n": 7}}]},
            {"type": "tool", "content": "ok", "tool_call_id": "t"},
        ],
    ],
    ids=["anthropic", "opentelemetry", "vercel", "bedrock", "responses", "langchain"],
)
def test_tool_calls_and_their_results_are_read_in_any_shape(turns):
    found = entry(
        {"messages": [said("user", {"type": "text", "text": "Q"}), *turns, said("assistant", {"text": "A"})]}
    )
    called = {"role": "assistant", "content": "", "tool_calls": [call("t", "find", '{"n":7}')]}
    assert found.messages == [user("Q"), called, {"role": "tool", "content": "ok", "tool_call_id": "t"}]
    assert (found.answer, found.unread) == (says("A"), set())


def test_an_earlier_answer_that_is_not_to_be_trained_on_still_says_so():
    turns = [user("Q"), says("Wrong") | {"weight": 0}, user("No"), says("Fine") | {"weight": 1}, user("And?")]
    found = entry({"messages": [*turns, says("A")], "label": True})
    assert [each.get("weight") for each in found.messages] == [None, 0, None, None, None]
    assert found.feedback == {"verdict": "good"}


def test_alpacas_history_and_input_and_a_context_come_along():
    found = entry({"system": "S", "history": [["1", "2"]], "instruction": "Q", "input": "I", "output": "A"})
    assert found.messages == [system("S"), user("1"), says("2"), user("Q\n\nI")]
    assert entry({"question": "Q", "context": "C", "answer": "A"}).messages == [user("Q\n\nC")]


@pytest.mark.parametrize(
    "text",
    [
        '{"role": "admin"}',
        '[{"type": "text", "label": "Name"}]',
        '{"type": "api_call"}',
        '{"type": "user", "value": 1}',
        '[{"q": "?", "choices": ["a"]}]',
        '{"status": 404}',
        '{"error": {"message": "No"}}',
        "[1]",
    ],
)
def test_an_answer_that_is_json_and_no_message_is_kept_as_its_words(text):
    assert entry({"input": "Q", "output": text}).answer == says(text)


@pytest.mark.parametrize(
    "named",
    [{"userId": 7}, {"user_id": "7"}, {"end_user": 7.0}, {"User ID": " 7"}, {"metadata": {"user_id": "7"}}],
)
def test_the_user_is_read_under_any_usual_name(named):
    found = entry({"prompt": "Q", "sessionId": "s"} | named)
    assert (found.user, found.conversation_id, found.unread) == ("7", "s", set())


def test_whatever_is_not_read_is_named():
    thinking = said("assistant", {"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "A"})
    row = {
        "messages": [user("Q") | {"name": "Ana"}, thinking],
        "topic": "x",
        "metadata": {"plan": 1},
        "none": None,
    }
    assert entry(row).unread == {"topic", "metadata.plan", "message.name", "message.thinking"}


@pytest.mark.parametrize("row", [each for each in rows(RECORDED) + rows(NATIVE) + QUIRKS if "body" in each])
def test_a_logged_call_reads_as_it_would_have_in_passing(row):
    passed = answer(row["api"], row["body"].encode(), to=row["request"])
    found = entry({"request": row["request"], "response": row["body"]}, wire.Bounds())
    if isinstance(found, Fault):
        assert isinstance(passed, Skip) or passed.postponed or found is Fault.MISSING_HISTORY
    else:
        history, calls = wire.pair_tool_calls(prompt(row["api"], row["request"]).messages, passed.tool_calls)
        assert (found.messages, found.tools) == (history, prompt(row["api"], row["request"]).tools)
        assert (found.answer["content"], found.answer.get("tool_calls", [])) == (passed.completion, calls)


@pytest.mark.parametrize(
    "given",
    [
        "31.01.2026 09:30",
        "1/31/2026 9:30 AM",
        "1769851800000000000",
        "2026-01-31T09:30:00Z",
        "2026-01-31 10:30:00+01:00",
        1769851800,
        1769851800000,
        "1769851800.0",
    ],
)
def test_a_time_may_be_written_in_any_usual_way(given):
    assert entry({"prompt": "Q", "created_at": given}).created_at == 1769851800


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"text": "A paragraph of prose."}, Fault.NOT_A_CONVERSATION),
        ({"messages": []}, Fault.NOT_A_CONVERSATION),
        ({"messages": "Q"}, Fault.NOT_A_CONVERSATION),
        ({"messages": [says("A")]}, Fault.NO_QUESTION),
        ({"messages": [{"content": "Q"}]}, Fault.BAD_MESSAGE),
        ({"messages": [user("Q"), 7]}, Fault.BAD_MESSAGE),
        ({"prompt": "Q", "chosen": "A"}, Fault.BAD_VERDICT),
        ({"prompt": "Q", "completion": "A", "label": "billing"}, Fault.BAD_VERDICT),
        ({"prompt": "Q", "created_at": "01/02/2026"}, Fault.BAD_TIME),
        ({"prompt": "Q", "user": {"id": 7}}, Fault.BAD_ID),
    ],
)
def test_a_row_that_cannot_be_read_says_why(row, fault):
    assert entry(row) is fault
