import gzip
import json
import shutil
import socket

import pytest

from tests.support import wait_for
from tests.support.gateway import Gateway, run_command
from tests.support.provider import Say


def test_a_new_user_is_told_how_to_give_consent_and_then_sees_the_trace(tmp_path, provider):
    gateway = Gateway(tmp_path, provider.url).start()
    try:
        assert "No source has consent" in gateway.log
        assert "loop-gateway consent on default --config" in gateway.log
        assert gateway.admin_key not in gateway.log
        gateway.chat()
        wait_for(lambda: "skipped: no_consent" in gateway.run("status").stdout)
        assert "kept for 7 days" in gateway.run("consent", "on", "default", "--retention-days", "7").stdout
        wait_for(lambda: gateway.count("consent", source="default"))
        provider.script = lambda _: Say("\x1b[2JWritten to ana@example.org")
        sample_id = gateway.chat().headers["x-loop-sample-id"]
    finally:
        gateway.stop()
    assert gateway.process.returncode == 0
    assert [trace["id"] for trace in gateway.json("traces", "list")] == [sample_id]
    assert gateway.json("traces", "list", "--source", "other") == []
    assert gateway.json("traces", "show", sample_id)["redaction_report"] == {"email": 1}
    for words in (("list",), ("show", sample_id)):
        assert "\\x1b[2JWritten to [redacted:email:" in gateway.run("traces", *words).stdout
    status = gateway.json("status")
    assert (status["processes"], status["sources"][0]["skipped"]) == ([], {"no_consent": 1})
    assert (status["sources"][0]["captured"], status["sources"][0]["delivered"]) == (1, 1)


def test_consent_works_with_no_server_and_status_shows_the_product_of_the_rates(tmp_path, provider):
    gateway = Gateway(tmp_path, provider.url, sources={"support": {"sample_rate": 0.5}})
    assert gateway.json("consent", "list") == []
    gateway.json("consent", "on", "Support", "--sample-rate", "0.2")
    assert [(each["source"], each["enabled"]) for each in gateway.json("consent", "list")] == [
        ("support", True)
    ]
    assert "0.1 (0.5 here x 0.2 in the loop)" in gateway.run("status").stdout
    assert gateway.json("consent", "off", "support")["enabled"] is False


def test_shared_flags_may_stand_anywhere(tmp_path):
    for words in (["--data-dir", tmp_path, "consent", "list"], ["consent", "--data-dir", tmp_path, "list"]):
        assert json.loads(run_command(*words, "--json").stdout) == []
    assert (tmp_path / "gateway.db").exists()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["consent", "on", "a", "--sample-rate", "1.5"], "from 0 to 1"),
        (["consent", "on", "a", "--retention-days", "0"], "from 1 to 3650"),
        (["consent", "on", "../a"], "not a source name"),
        (["traces", "show", "nothing"], "trace"),
        (["outbox", "retry", "nothing"], "Nothing is set aside"),
        (["status", "--config", "absent.yaml"], "absent.yaml: can't be read"),
        (["serve", "--upstream", "localhost:11434"], "base_url: write a full http"),
        (["serve", "--workers", "0"], "--workers"),
        (["frobnicate"], "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_no_traceback(tmp_path, words, expected):
    done = run_command(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert expected in done.stderr


def test_a_packed_file_is_not_passed_off_as_redacted(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"password: hunter22"))
    for path in (tmp_path / "log.gz", shutil.make_archive(tmp_path / "book", "zip", tmp_path, "log.gz")):
        done = run_command("redact", path, "--no-names")
        assert (done.returncode, done.stdout, "Save it as text" in done.stderr) == (2, "", True)


def test_a_busy_port_is_named(tmp_path, provider):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = Gateway(tmp_path, provider.url).run("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "choose another with --port" in done.stderr


@pytest.mark.parametrize(
    "rules", [{"patterns": {"ticket": "("}}, {"hook": "absent_module:hook"}, {"disable": ["emial"]}]
)
def test_a_bad_redaction_rule_stops_the_start(tmp_path, provider, rules):
    done = Gateway(tmp_path, provider.url, redaction={"names": False, **rules}).run("serve", timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"redaction.{next(iter(rules))}" in done.stderr


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "gateway.db").write_bytes(b"not a database" * 100)
    done = run_command("status", "--data-dir", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "data_dir" in done.stderr
