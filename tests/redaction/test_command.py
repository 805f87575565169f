import argparse
import codecs
import json
import subprocess
import sys

import pytest

from gateway.cli import redact
from gateway.core.errors import UserError
from tests.redaction.helpers import plain

TEXT = "café\r\nmail ana@example.org\r\n"


@pytest.fixture
def run(tmp_path, capsysbinary, monkeypatch):
    monkeypatch.setattr(redact, "_redactor", lambda _: plain())

    def run(data, *flags, as_json=False):
        (tmp_path / "input").write_bytes(data)
        parser = argparse.ArgumentParser()
        redact.add_arguments(parser)
        args = parser.parse_args([str(tmp_path / "input"), *flags], argparse.Namespace(json=as_json))
        redact.run(args)
        return capsysbinary.readouterr().out

    return run


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (b"", "latin-1"),
    ],
)
def test_a_file_comes_back_in_its_own_encoding_and_line_endings(run, mark, encoding):
    assert run(mark + TEXT.encode(encoding)) == mark + plain().redact(TEXT).text.encode(encoding)


def test_a_byte_order_mark_settles_the_order_of_bytes(run):
    assert run(codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be")).decode("utf-16") == plain().redact(TEXT).text


@pytest.mark.parametrize("data", [f"Почта {TEXT}".encode("utf-16-le"), TEXT.encode("utf-16")[:-1]])
def test_text_that_cannot_be_read_is_refused_rather_than_passed_on(run, data):
    with pytest.raises(UserError, match="Convert it to UTF-8"):
        run(data)


def test_empty_input_gives_empty_output(run):
    assert run(b"") == run(b"", "--jsonl") == b""


def test_json_prints_the_text_and_its_spans(run):
    printed = json.loads(run(TEXT.encode(), as_json=True))
    [span] = printed.pop("spans")
    assert printed == {"text": plain().redact(TEXT).text}
    assert span.pop("rule") and 0.5 <= span.pop("score") <= 1
    assert span == {"start": 11, "end": 26, "kind": "email"}


def test_jsonl_writes_a_row_for_each_row(run):
    data = '{"text": "a\u2028b \\ud800"}\r\n\r\n{"text": "ana@example.org", "id": 1}'.encode("utf-16")
    first, second = map(json.loads, run(data, "--jsonl").splitlines())
    assert first == {"text": "a\u2028b \ud800", "spans": []}
    assert [(span["start"], span["end"]) for span in second["spans"]] == [(0, 15)]


@pytest.mark.parametrize("row", [b"ana@example.org", b'{"body": "ana@example.org"}', b"[1]"])
def test_a_bad_row_is_named_by_its_line_and_not_quoted(run, row):
    with pytest.raises(UserError, match=r"^Line 2 ") as caught:
        run(b'{"text": "ok"}\n' + row, "--jsonl")
    assert "ana" not in str(caught.value)


def test_a_missing_file_is_reported_before_the_model_loads(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        redact.run(argparse.Namespace(file=str(tmp_path / "absent")))


def test_long_work_shows_progress_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(redact, "_QUIET_SECONDS", 0)
    assert len(list(redact._rows(["\n"] * 4 + ['{"text": ""}'], ""))) == 1
    assert capsys.readouterr() == ("", "Redacting: line 5\n")


def test_a_closed_pipe_is_quiet(tmp_path):
    code = "import sys; from gateway.cli import main; sys.exit(main())"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", code, "redact", "--no-names"], cwd=tmp_path, **pipes
    ) as process:
        process.stdout.close()
        process.stdin.write(TEXT.encode())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def labelled(text, *values):
    spans = [{"start": text.index(v), "end": text.index(v) + len(v), "kind": kind} for v, kind in values]
    return json.dumps({"text": text, "spans": spans})


ROWS = [
    labelled("é mail ana@example.org", ("ana@example.org", "email")),
    "",
    labelled("write to bo at home, or cy@example.org", ("bo at home", "email")),
    labelled("from 203.0.113.7", ("203.0.113.7", "other")),
    labelled("ana@example.org and more", ("ana@example.org and", "EMAIL")),
]


def test_a_score_counts_whole_values_and_lists_the_misses(run):
    score = json.loads(run("\r\n".join(ROWS).encode("utf-8-sig"), "--score", as_json=True))
    assert score["kinds"] == {"email": {"labelled": 3, "recall": 1 / 3, "findings": 3, "precision": 2 / 3}}
    assert [(miss["line"], miss["text"]) for miss in score["misses"]] == [
        (3, "bo at home"),
        (5, "ana@example.org and"),
    ]
    assert [each["text"] for each in score["false_findings"]] == ["cy@example.org"]


def test_a_score_is_printed_as_tables_that_cannot_drive_the_terminal(run):
    printed = run(labelled("a \x1b[2Jsecret", ("\x1b[2Jsecret", "credential")).encode(), "--score").decode()
    assert "\x1b" not in printed
    assert [line.split() for line in printed.splitlines()][2:] == [
        ["1", "credential", "2-12", "\\x1b[2Jsecret"],
        [],
        ["kind", "labelled", "recall", "findings", "precision"],
        ["credential", "1", "0.000", "0", "-"],
        ["all", "kinds", "1", "0.000", "0", "-"],
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("", "no rows"),
        ('{"text": "hi"}', 'Line 1 has no list under "spans"'),
        ('{"text": "hi", "spans": [[0, 2, "person"]]}', "span 1 needs a start"),
        ('{"text": "hi", "spans": [{"start": 0.5, "end": 2, "kind": "person"}]}', "span 1 needs a start"),
        ('{"text": "hi", "spans": [{"start": 0, "end": 3, "kind": "person"}]}', "outside its text"),
    ],
)
def test_a_row_that_cannot_be_scored_is_named(run, row, cause):
    with pytest.raises(UserError, match=cause):
        run(row.encode(), "--score")
