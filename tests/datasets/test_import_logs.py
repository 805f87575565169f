"""Other tools' logs and people's sheets, from the file to the row."""

import csv
import gzip
import io
import json
import random
from itertools import permutations

import pyarrow
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pyarrow import parquet

from gateway import wire
from gateway.core.errors import UserError
from gateway.datasets.importing import outcomes
from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.reading import Reading
from gateway.datasets.importing.records import Groups, Record
from tests.datasets.support import says, system, user
from tests.wire.support import call
from tests.wire.test_fuzz import mutated

WHEN, SECONDS = "2026-01-31T09:30:00Z", 1769851800
TOOL = {"type": "function", "function": {"name": "find"}}
CALLED = {"role": "assistant", "content": "", "tool_calls": [call("t", "find", '{"n":7}')]}


def jsonl(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def as_csv(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(
        {k: json.dumps(v) if type(v) in (list, dict) else v for k, v in row.items()} for row in rows
    )
    return text.getvalue().encode()


def as_parquet(*rows):
    data = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(list(rows)), data)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    """Gives each row of the files as an Entry, or its Fault."""

    def entry(outcome):
        return outcome.entry._replace(unread=outcome.unread) if outcome.entry else outcome.result

    def run(*files, **columns):
        paths = [tmp_path / f"file-{number}" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        records = Reading(list(map(str, paths)), columns, wire.Bounds()).rows()
        return list(map(entry, outcomes.read(records, wire.Bounds(), 30)))

    return run


def about(found):
    return found.model, found.conversation_id, found.user, found.created_at


def completion(message, **more):
    return {"object": "chat.completion", "model": "m", "choices": [{"message": message}], **more}


SHEET = 'Question,Answer,Label\n"Größe, bitte?","Say ""M""\nor L",TRUE\nPrice?,007,\n'


@pytest.mark.parametrize(
    "data",
    [
        SHEET,
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r"),
        SHEET.replace(",", "\t").replace("\t b", ", b").encode("utf-16"),
        "sep=;\n" + SHEET.replace(",", ";").replace("; b", ", b"),
        "Questions, answered,,\n,,\n" + SHEET.replace("Question,Answer", " prompt , RESPONSE") + ",,\n\n",
        gzip.compress(SHEET.encode()),
    ],
    ids=range(7),
)
def test_a_sheet_reads_alike_however_it_was_saved(read, data):
    assert [(each.messages, each.answer, each.feedback) for each in read(data)] == [
        ([user("Größe, bitte?")], says('Say "M"\nor L'), {"verdict": "good"}),
        ([user("Price?")], says("007"), {}),
    ]


def test_a_sheets_dates_are_read_where_any_of_them_shows_which_is_the_day(read):
    for dates in (("31/01/2026 09:30", "01/02/2026 09:30"), ("1/31/26 9:30 AM", "2/1/26 9:30 AM")):
        found = read("Question,Date\n" + "".join(f"Hi,{each}\n" for each in dates))
        assert [each.created_at for each in found] == [SECONDS, SECONDS + 86400]
    assert read("Question,Date\nHi,01/02/2026\n") == [Fault.BAD_TIME]


def test_a_sheets_ambiguous_rows_are_faults(read):
    found = read(b'question,answer\nHi, you,there\ncaf\xe9,x\n"Hi" you,x\nHi,there\n"Hi,there\nyou,there\n')
    assert found.pop(3).answer == says("there")
    assert found == [Fault.MORE_CELLS, Fault.NOT_UTF8, Fault.BAD_QUOTES, Fault.BAD_QUOTES]


@pytest.mark.parametrize("write", [jsonl, as_csv, as_parquet, lambda *rows: gzip.compress(as_parquet(*rows))])
def test_nested_rows_read_alike_in_every_kind_of_file(read, write):
    turns = [user("Q"), CALLED, {"role": "tool", "content": "ok", "tool_call_id": "t"}]
    [found] = read(write({"messages": [*turns, says("A")], "tools": [TOOL], "user_id": 7, "timestamp": WHEN}))
    assert (found.messages, found.tools, found.unread) == (turns, [TOOL], set())
    assert (found.user, found.created_at) == ("7", SECONDS)


@pytest.mark.parametrize("write", [jsonl, as_csv, as_parquet])
def test_a_named_column_outranks_the_usual_names(read, write):
    data = write({"Frage": "Q", "prompt": "S", "Antwort": "A", "date": "1/2/26", "more": {"who": "ana"}})
    [found] = read(data, question="frage", answer="Antwort", system="prompt", created_at="", user="more.who")
    assert (found.messages, found.answer, found.user) == ([system("S"), user("Q")], says("A"), "ana")
    with pytest.raises(UserError, match=r"no column 'Reply'\. It has: Frage, prompt, Antwort, date, more"):
        read(data, answer="Reply")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Frage;Antwort\nWer?;Ich\n", "a table, with the columns: Frage, Antwort. Say which"),
        ("Write to ana@example.org,Done\n", r"columns: \(some text\), Done"),
        ("question,answer,Answer\n", "two columns of one name"),
        ("[INFO] started\n[INFO] stopped\n", "plain text"),
        ("<html></html>", "HTML"),
        (b"PK\x03\x04\0\0", "save the sheet as CSV"),
        (gzip.compress(SHEET.encode())[:-9], "cut short"),
        (b"PAR1" + bytes(99), "cut short"),
    ],
    ids=range(8),
)
def test_a_file_that_is_not_understood_is_described(read, data, message):
    with pytest.raises(UserError, match=message):
        read(data)


LITELLM = {
    "call_type": "acompletion",
    "trace_id": "s",
    "status": "success",
    "model": "m",
    "startTime": SECONDS + 0.0,
    "end_user": "ana",
    "metadata": {"user_api_key_user_id": "the app"},
    "messages": [user("Q")],
    "model_parameters": {"tools": [TOOL]},
    "response": completion(CALLED, usage={"prompt_tokens": 3}),
}


def test_litellms_payload_brings_its_call_and_passes_over_the_rest(read):
    others = [{"status": "failure"}, {"call_type": "aembedding"}, {"messages": [user("redacted-by-litellm")]}]
    found, *faults = read(jsonl(LITELLM, *(LITELLM | each for each in others)))
    assert (*found[:3], found.counts) == ([user("Q")], CALLED, [TOOL], {"prompt_tokens": 3})
    assert about(found) == ("m", "s", "ana", SECONDS)
    assert faults == [Fault.FAILED_CALL, Fault.NOT_A_CHAT, Fault.NO_CONTENT]


TRACE = {
    "id": "tr",
    "timestamp": WHEN,
    "userId": "ana",
    "sessionId": "s",
    "input": "Q",
    "output": "A",
    "public": False,
}


def generation(name, output, **more):
    given = {"id": name, "traceId": "tr", "type": "GENERATION", "startTime": WHEN, "model": "m"}
    return given | {"input": {"messages": [user("Q")], "tools": [TOOL]}, "output": output} | more


def score(name, value, **more):
    return {"traceId": "tr", "name": name, "value": value, "source": "API"} | more


GENERATIONS = [generation("g1", CALLED), generation("g2", says("A")), generation("title", "On Q")]
SCORES = [
    score("user-feedback", 1, comment="Nice"),
    score("correctness", 0, observationId="g1"),
    score("toxicity", 0),
]


def in_blob_storage(row):
    names = {"traceId": "trace_id", "startTime": "start_time", "userId": "user_id"}
    names["model"] = "provided_model_name"
    return {names.get(k, k): json.dumps(v) if k in ("input", "output") else v for k, v in row.items()}


@pytest.mark.parametrize("by_api", [True, False])
def test_langfuses_generations_get_their_traces_user_and_their_own_scores(read, by_api):
    page = {"data": [TRACE | {"observations": GENERATIONS, "scores": SCORES}], "meta": {"page": 1}}
    blobs = as_csv(*SCORES), as_parquet(*map(in_blob_storage, GENERATIONS)), jsonl(in_blob_storage(TRACE))
    first, outcome, title = read(json.dumps(page)) if by_api else read(*blobs)
    assert first[:4] == ([user("Q")], CALLED, [TOOL], {"verdict": "bad"})
    assert about(first) == ("m", "s", "ana", SECONDS)
    assert (outcome.feedback, title.feedback) == ({"verdict": "good", "reason": "Nice"}, {})
    assert {"score toxicity", "trace.public"} <= outcome.unread


def test_a_traces_score_goes_to_its_last_generation_where_it_has_no_output(read):
    calls = [generation("g1", CALLED | {"content": None}), generation("g2", says("A"))]
    found = read(jsonl(TRACE | {"output": None, "observations": calls, "scores": {"thumbs": [1]}}))
    assert [each.feedback for each in found] == [{}, {"verdict": "good"}]


@pytest.mark.parametrize("write", [jsonl, as_csv])
@pytest.mark.parametrize(
    ("name", "values", "verdicts"),
    [
        ("thumbs", [1, 0], ["good", "bad"]),
        ("quality", [0.9, 0.5], ["good", None]),
        ("quality", [1, 5], [None, None]),
        ("user_feedback", ["positive", "thumbs_down"], ["good", "bad"]),
        *(
            (name, [1, 0], [None, None])
            for name in ("hallucination", "incorrect", "not_helpful", "thumbs_down")
        ),
    ],
)
def test_a_score_is_a_verdict_only_where_its_direction_and_scale_are_plain(
    read, write, name, values, verdicts
):
    found = read(write(*(TRACE | {"id": str(at), name: [value]} for at, value in enumerate(values))))
    assert [each.feedback.get("verdict") for each in found] == verdicts
    assert [f"score {name}" in each.unread for each in found] == [not each for each in verdicts]


def test_a_score_can_be_chosen_by_name(read):
    [found] = read(jsonl(TRACE | {"on_brand": [0], "thumbs": [1]}), label="on_brand")
    assert found.feedback == {"verdict": "bad"}


def asking(name, text):
    body = {"model": "m", "messages": [user(text)]}
    return {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}


def answering(name, text, status=200):
    response = {"status_code": status, "body": completion(says(text))}
    return {"custom_id": name, "response": response, "error": None}


def test_a_batchs_answers_find_their_requests_in_any_order(read):
    answers = jsonl(answering("b", "B"), answering("c", "", 429), answering("a", "A"), answering("z", "Z"))
    found = read(jsonl(*(asking(name, f"{name}?") for name in "abcd")), gzip.compress(answers))
    assert [each if isinstance(each, Fault) else each[:2] for each in found] == [
        ([user("a?")], says("A")),
        ([user("b?")], says("B")),
        Fault.FAILED_CALL,
        ([user("d?")], None),
        Fault.NO_REQUEST,
    ]
    assert read(jsonl(asking("a", "1"), asking("a", "2"), answering("a", "A"))) == [Fault.REPEATED_ID] * 2


def test_a_stored_completion_is_read_with_its_messages_beside_it_or_apart(read):
    stored = completion(says("A"), id="chatcmpl-x", created=SECONDS, metadata={"user_id": "ana"})
    asked = {"object": "list", "data": [{"id": "chatcmpl-x-0", **user("Q"), "content_parts": None}]}
    for files in (
        [jsonl(stored | {"messages": asked})],
        [jsonl({"object": "list", "data": [stored]}), jsonl(asked)],
    ):
        [found] = read(*files)
        assert (*found[:2], about(found)) == ([user("Q")], says("A"), ("m", "", "ana", SECONDS))
    assert read(jsonl(stored)) == [Fault.NO_REQUEST]


def node(parent, role, text, kind="text", **more):
    message = {
        "author": {"role": role},
        "content": {"content_type": kind, "parts": [text]},
        "create_time": SECONDS,
    }
    return {"parent": parent, "message": message | {"metadata": {"model_slug": "m"}} | more}


CHATGPT = {
    "id": "c",
    "title": "On Q",
    "mapping": {
        "root": {"message": None},
        "hidden": node("root", "system", ""),
        "q": node("hidden", "user", "Q"),
        "first": node("q", "assistant", "First"),
        "thought": node("q", "assistant", "Hm", "thoughts"),
        "again": node("thought", "assistant", "Again"),
        "more": node("again", "user", "More"),
        "code": node("more", "assistant", "1+1", recipient="python"),
        "ran": node("code", "tool", "2"),
        "last": node("ran", "assistant", "Two"),
    },
}


def test_each_answer_of_a_chatgpt_tree_comes_with_its_own_branch(read):
    first, again, last = read(json.dumps([CHATGPT]))
    assert (first[:2], again[:2]) == (([user("Q")], says("First")), ([user("Q")], says("Again")))
    assert [each["content"] for each in last.messages] == ["Q", "Again", "More", "", "2"]
    assert last.answer == says("Two")
    assert last.messages[3]["tool_calls"][0]["function"] == {"name": "python", "arguments": '{"input":"1+1"}'}
    assert (about(last), last.unread) == (("m", "c", "", SECONDS), {"title", "message.thoughts"})


def otlp(attributes, *events):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer, given = provider.get_tracer("app"), {"gen_ai.request.model": "m", "gen_ai.conversation.id": "s"}
    given |= {f"gen_ai.{name}": value for name, value in attributes.items()}
    with tracer.start_as_current_span("GET /", attributes={"user.id": "ana"}):
        span = tracer.start_span("chat", attributes=given, start_time=SECONDS * 10**9)
        for event in events:
            span.add_event(*event)
        span.end()
    return MessageToDict(encode_spans(exporter.get_finished_spans()))


def in_parts(role, **part):
    return json.dumps([{"role": role, "parts": [part]}])


BY_ATTRIBUTES = {
    "operation.name": "chat",
    "system_instructions": json.dumps([{"type": "text", "content": "S"}]),
    "input.messages": in_parts("user", type="text", content="Q"),
    "output.messages": in_parts("assistant", type="tool_call", id="t", name="find", arguments={"n": 7}),
}
NUMBERED = {
    **{f"prompt.{at}.{key}": each[key] for at, each in enumerate([system("S"), user("Q")]) for key in each},
    **{f"completion.0.tool_calls.0.{key}": it for key, it in CALLED["tool_calls"][0]["function"].items()},
    "completion.0.tool_calls.0.id": "t",
}
EVENTS = [
    ("gen_ai.system.message", {"content": "S"}),
    ("gen_ai.user.message", {"content": "Q"}),
    ("gen_ai.choice", {"message": json.dumps(CALLED)}),
]
SPANS = [otlp(BY_ATTRIBUTES), otlp(NUMBERED), otlp({}, *EVENTS)]


@pytest.mark.parametrize("spans", SPANS, ids=["attributes", "numbered", "events"])
def test_a_genai_span_is_read_with_the_user_of_its_trace(read, spans):
    for text in (json.dumps(spans), json.dumps(spans, indent=2)):
        passed_over, found = read(text)
        assert (passed_over, *found[:2]) == (Fault.NOT_A_CHAT, [system("S"), user("Q")], CALLED)
        assert about(found) == ("m", "s", "ana", SECONDS)


def responded(number, given, *output, **request):
    request |= {"model": "m", "input": given, "instructions": f"Rule {number}"}
    response = {"id": f"resp_{number}", "object": "response", "status": "completed", "output": list(output)}
    return {"request": request, "response": response}


def text_item(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_turn_gets_the_history_that_its_previous_response_id_names_in_any_order(read, order):
    finding = {"type": "function_call", "call_id": "t", "name": "find", "arguments": '{"n":7}'}
    found = [{"type": "function_call_output", "call_id": "t", "output": "Leeds"}]
    turns = [
        responded(1, "Where?", finding, user="ana"),
        responded(2, found, text_item("In Leeds."), previous_response_id="resp_1"),
        responded(3, "When?", text_item("Monday."), previous_response_id="resp_2"),
    ]
    orphan = responded(4, "Why?", text_item("Rain."), previous_response_id="resp_4")
    *entries, last, lost = read(jsonl(orphan, *(turns[at] for at in order)))
    result = {"role": "tool", "tool_call_id": "t", "content": "Leeds"}
    history = [user("Where?"), CALLED, result, says("In Leeds."), user("When?")]
    assert last.messages == [system("Rule 3"), *history]
    assert (last.answer, last.user, last.unread) == (says("Monday."), "ana", set())
    assert len(entries) == 2 and lost is Fault.MISSING_HISTORY


def test_a_sheet_may_chain_its_turns_by_their_responses_ids(read):
    sheet = "id,previous_response_id,input,output\nresp_b,resp_a,When?,Monday.\nresp_a,,Where?,Leeds.\n"
    assert read(sheet)[1].messages == [user("Where?"), says("Leeds."), user("When?")]


def test_records_that_wait_for_others_are_not_written_down_in_clear():
    groups, record = Groups(), Record("line 1", {"text": "ana@example.org"})
    groups.add(record, "ana@example.org", "request")
    assert [list(group.part("request")) for group in groups] == [[record]]
    assert b"ana@example.org".hex() not in "".join(groups.db.iterdump()).lower()
    groups.db.close()


def test_fields_of_the_wrong_type_give_a_fault_and_never_raise(read):
    rng = random.Random(5)
    plain = {
        "history": [["1", "2"]],
        "messages": [user("Q"), CALLED],
        "chosen": [CALLED],
        "rejected": "A",
        "label": 1,
    }
    samples = [LITELLM, TRACE | {"observations": GENERATIONS, "scores": SCORES}, CHATGPT, *SPANS, plain]
    samples += [asking("a", "Q") | answering("a", "A"), completion(CALLED, messages=[user("Q")])]
    found = read(jsonl(*(mutated(each, rng, 0.05) for each in samples * 150)))
    assert all(isinstance(each, Fault) or wire.dumps(each[:5]) for each in found)
    assert len(found) > 1000
