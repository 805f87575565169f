"""`loop-gateway export`."""

import json
import tracemalloc
from contextlib import redirect_stdout

import pytest

from gateway import wire
from tests.datasets.support import BAD, GOOD, corrected, judge, says, user
from tests.loop.support import age, command, fields, post

ANSWER, FIXED, CORRECTED = says("It ships on Monday."), says("Tuesday."), corrected("Tuesday.")
CUT = {"metadata": {"finish_reason": "length"}}


def judged(backend, question, *signals, **more):
    return judge(backend, post(backend.loop, question, **more), *signals)


@pytest.fixture
def reviewed(any_backend):
    judged(any_backend, "good\u2028", BAD, GOOD)
    judged(any_backend, "bad", GOOD, BAD)
    judged(any_backend, "corrected", CORRECTED, **CUT)
    judged(any_backend, "same", {"verdict": "gold", "correction": ANSWER["content"]})
    judged(any_backend, "unreviewed")
    judged(any_backend, "cut", **CUT)
    return any_backend


def test_each_format_takes_the_verdicts_that_it_can_use(reviewed, export):
    rows, report = export(reviewed, "sft")
    expected = [("good\u2028", ANSWER), ("corrected", FIXED), ("same", ANSWER)]
    assert rows == [{"prompt": [user(question)], "completion": [answer]} for question, answer in expected]
    assert report == {"traces": 6, "rows": 3, "held_out": 0, "left_out": {"rejected": 1, "unreviewed": 2}}
    rows, report = export(reviewed, "sft", "--include-unreviewed")
    assert rows[3:] == [{"prompt": [user("unreviewed")], "completion": [ANSWER]}]
    assert report["left_out"] == {"rejected": 1, "truncated": 1}

    rows, report = export(reviewed, "dpo")
    assert rows == [{"prompt": [user("corrected")], "chosen": [FIXED], "rejected": [ANSWER]}]
    assert report["left_out"] == {"no_correction": 2, "same_as_answer": 1, "unreviewed": 2}
    rows, _ = export(reviewed, "dpo", "--shape", "openai")
    outputs = {"preferred_output": [FIXED], "non_preferred_output": [ANSWER]}
    assert rows == [{"input": {"messages": [user("corrected")]}, **outputs}]

    rows, _ = export(reviewed, "kto")
    assert [(row["prompt"][0]["content"], *row["completion"], row["label"]) for row in rows] == [
        ("good\u2028", ANSWER, True),
        ("bad", ANSWER, False),
        ("corrected", ANSWER, False),
        ("corrected", FIXED, True),
        ("same", ANSWER, True),
    ]


def test_a_repeated_question_folds_into_its_newest_reviewed_row(backend, export):
    judged(backend, "Mail [redacted:email:aaaa]", GOOD)
    judged(backend, "Mail  [redacted:email:bbbb]", CORRECTED)
    judged(backend, "Mail [redacted:email:cccc]")
    rows, report = export(backend, "sft", "--include-unreviewed")
    assert [row["completion"][0] for row in rows] == [FIXED]
    assert report["left_out"] == {"duplicate": 2}


def test_filters_choose_by_source_label_model_and_date(open_backend, store_settings, export):
    backend = open_backend(**store_settings)
    judged(backend, "candidate", GOOD, model="large-2")
    judged(backend, "sales", GOOD, deployment_id="sales")
    judged(backend, "labelled", GOOD, labels=["vip"])
    old = judged(backend, "old", GOOD)
    age(backend, old, 5)
    day = backend.loop.trace(old)["created_at"][:10]
    for words, question in [
        ("--source sales", "sales"),
        ("--label vip", "labelled"),
        ("--model large-2", "candidate"),
        (f"--from {day} --to {day}", "old"),
    ]:
        rows, _ = export(backend, "sft", *words.split())
        assert [row["prompt"][0]["content"] for row in rows] == [question]


def test_with_no_flags_it_writes_surrogates_and_only_the_judged_answer_carries_loss(backend, tmp_path):
    earlier = [user("I am [redacted:person:abcd]"), says("Unjudged."), user("When?")]
    trace_id = judged(backend, "", GOOD, messages=earlier)
    path = tmp_path / "sft.jsonl"
    assert command(backend, "export", "-o", path, "--ids") == 0
    row = json.loads(path.read_text())
    assert (row["completion"], row["trace_id"]) == ([ANSWER], trace_id) and "[redacted" not in str(row)
    assert path.stat().st_mode & 0o777 == 0o600


def test_traces_are_listed_as_one_array_across_pages(any_backend, capsys):
    assert command(any_backend, "traces", "list", "--json") == 0
    assert json.loads(capsys.readouterr().out) == []
    any_backend.loop.post([wire.dumps(fields(f"No. {number}")) for number in range(210)])
    for flags, count in (((), 210), (("--limit", 3), 3)):
        assert command(any_backend, "traces", "list", "--json", *flags) == 0
        listed = json.loads(capsys.readouterr().out)
        assert len({trace["id"] for trace in listed}) == len(listed) == count


@pytest.mark.parametrize(
    "words",
    [
        "kto --shape openai",
        "dpo --rows conversation",
        "dpo --include-unreviewed",
        "sft --holdout 0.1",
        "sft --from soon",
        "sft -o no/such/file",
        "sft -o rows.csv",
        "sft -o ftp://127.0.0.1/rows.jsonl",
        "sft -o s3://bucket",
        "sft --dataset absent",
    ],
)
def test_flags_that_cannot_work_get_one_line(backend, capsys, words):
    assert command(backend, "export", "--format", *words.split()) == 2
    shown = capsys.readouterr()
    assert not shown.out and shown.err.count("\n") == 1


@pytest.mark.parametrize("words", ["export --include-unreviewed", "traces list --json"])
def test_rows_are_not_gathered_in_memory(backend, tmp_path, words):
    command(backend, *words.split())
    backend.loop.post([wire.dumps(fields(f"{number} {'x' * 100_000}")) for number in range(250)])
    with (path := tmp_path / "out").open("w") as file, redirect_stdout(file):
        tracemalloc.start()
        command(backend, *words.split())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3
