"""`loop-gateway import`."""

import json
import time

import pytest

from gateway.core.values import DAY, iso
from tests.datasets.support import says, user
from tests.loop.support import command

ADDRESS = "ana.lima@fastmail.com"


def row(question, **more):
    return {"messages": [user(question), says("Noted.")], **more}


@pytest.fixture
def bring(tmp_path, capsys):
    def run(backend, *rows, source="support", code=0):
        path = tmp_path / "logs.jsonl"
        path.write_text("".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in rows))
        capsys.readouterr()
        assert command(backend, "import", path, "--source", source, "--json") == code
        shown = capsys.readouterr()
        return json.loads(shown.out or "null"), shown.err

    return run


def questions(backend):
    return sorted(trace["messages"][0]["content"] for trace in backend.loop.walk({}))


def test_good_rows_arrive_redacted_and_once_and_bad_ones_are_named(open_backend, store_settings, bring):
    backend, then = open_backend(redaction={"names": False}, **store_settings), iso(time.time() - 3 * DAY)
    rows = [
        row(f"Write to {ADDRESS}", conversation_id="t-1", user=ADDRESS, created_at=then, label=True),
        f'{{"messages": "{ADDRESS}',
        row("Too old", created_at=iso(time.time() - 31 * DAY)),
        {"conversations": [{"from": "human", "value": "Hello"}, {"from": "gpt", "value": "Hi"}]},
    ]
    report, said = bring(backend, *rows, code=1)
    left_out = {"past_retention": 1}
    totals = {"rows": 4, "imported": 2, "already_present": 0, "bad_rows": 1, "left_out": left_out}
    assert report == totals | {"recognised": {"rows": 3}, "not_read": {}}
    assert "line 2: It is not valid JSON" in said and "Warning: 1 left out" in said and "ana" not in said
    [trace] = backend.loop.walk({"conversation_id": "t-1"})
    assert (trace["origin"], trace["signals"][0]["source"]) == ("imported", "import")
    assert trace["labels"] == [backend.store.keyed.user_label(ADDRESS)]
    assert trace["created_at"] == then and "fastmail" not in json.dumps(trace)
    report, _ = bring(backend, *reversed(rows), code=1)
    assert (report["imported"], report["already_present"], len(questions(backend))) == (0, 2, 2)


def test_a_source_without_consent_takes_nothing(backend, bring):
    _, said = bring(backend, row("Hello"), source="hr", code=2)
    assert "consent on hr" in said and questions(backend) == []


def test_nothing_that_was_erased_comes_back(backend, bring):
    rows = [row("by id", conversation_id="t-1"), row("by user", user="ana"), row("by trace"), row("stays")]
    bring(backend, *rows)
    [trace] = backend.loop.traces({"q": '"by trace"'})["traces"]
    for flag in (("--conversation", "t-1"), ("--user", "ana"), ("--trace", trace["id"])):
        assert command(backend, "erase", *flag, "--yes") == 0
    unseen = [row("hers, never imported", user="ana"), row("hers, since", user="ana", created_at=time.time())]
    report, _ = bring(backend, *rows, *unseen)
    assert report["left_out"] == {"erased": 4} and questions(backend) == ["hers, since", "stays"]


def test_a_log_cannot_bring_back_a_call_that_opted_out_or_was_erased(start_gateway, tmp_path):
    gateway = start_gateway().consent()
    gateway.chat("private", headers={"X-Loop-Capture": "off"})
    gateway.wait_count("skipped_total", 1, reason="opted_out")
    gateway.admin("DELETE", f"/traces/{gateway.trace(gateway.chat('erased'))['id']}").raise_for_status()
    logs = [
        {"messages": [user(each), says("It ships on Monday.")]}
        for each in ("private", "erased", "one", "two")
    ]
    done = gateway.run("import", "-", "--source", "default", "--json", input=json.dumps(logs))
    assert json.loads(done.stdout)["left_out"] == {"opted_out": 1, "erased": 1}
    traces = gateway.admin("GET", "/traces").json()["traces"]
    assert [trace["messages"] for trace in traces] == [[user("two")], [user("one")]]


def test_a_hosted_loop_gets_each_row_redacted_and_once(open_backend, hosted, bring):
    backend = open_backend(loop=hosted.settings, redaction={"names": False})
    for _ in range(2):
        bring(backend, row(f"Write to {ADDRESS}", label=True))
    [trace] = hosted.traces.values()
    assert ADDRESS not in json.dumps(trace) and trace["feedback"] == {"verdict": "good"}


def test_rows_are_not_stored_when_the_redactor_cannot_start(open_backend, bring, tmp_path):
    backend = open_backend(redaction={"names": True, "model": str(tmp_path / "no-such-model")})
    _, said = bring(backend, row("I am Jane Doe"), code=2)
    assert "Line 1 could not be redacted" in said and questions(backend) == []


def test_another_tools_log_arrives_with_its_details_and_the_rest_is_named(backend, bring):
    reply = {
        "choices": [{"message": says("Noted."), "finish_reason": "length"}],
        "usage": {"prompt_tokens": 3},
    }
    turns = [user("Hi") | {"name": "bo"}, says("No") | {"weight": 0}, user("Well?")]
    log = {"call_type": "completion", "model": "m", "end_user": "ana", "messages": turns, "response": reply}
    report, said = bring(backend, log | {"cost": 0.1, ADDRESS: 1}, log | {"status": "failure"})
    assert (report["recognised"], report["left_out"]) == ({"LiteLLM's logs": 2}, {"failed_call": 1})
    assert report["not_read"].keys() == {"cost", "message.name", "(some text)"} and "cost (1)" in said
    [trace] = backend.loop.walk({})
    assert (trace["model"], trace["prompt_tokens"], trace["messages"][1]["weight"]) == ("m", 3, 0)
    assert (trace["metadata"]["finish_reason"], trace["metadata"]["other_speakers"]) == ("length", [0])
    assert command(backend, "erase", "--user", "ana", "--yes") == 0 and questions(backend) == []


def test_a_dry_run_shows_a_redacted_row_and_stores_nothing_even_without_consent(backend, tmp_path, capsys):
    (sheet := tmp_path / "faq.csv").write_text(
        f"Frage,Answer,user\nI am {ADDRESS},Noted.,{ADDRESS}\nHi,Hello,\n"
    )
    assert command(backend, "import", sheet, "--source", "hr", "--dry-run", "--column", "question=Frage") == 0
    shown = capsys.readouterr()
    assert "Would import: 2." in shown.out and "I am [redacted:email:" in shown.out
    assert "consent on hr" in shown.err
    assert ADDRESS not in shown.out + shown.err and questions(backend) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"level": "info", "msg": "started"}, "no conversation. Its fields are: level, msg. Say which"),
        (
            {"custom_id": "a", "response": {"status_code": 200}},
            "looks like a batch, but no row can be imported",
        ),
        ("{not json}", "no row of it is a valid JSON object"),
    ],
)
def test_a_file_that_is_not_understood_gets_one_message(backend, bring, line, message):
    _, said = bring(backend, *[line] * 300, code=2)
    assert message in said and len(said.splitlines()) == 1
