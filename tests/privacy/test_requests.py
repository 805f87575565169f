"""`access`, `consent exclude`, `audit`, and replaying them all into a restored backup."""

import io
import json
import shutil

import pytest

from tests.loop.support import age, command, ids, judge, post
from tests.privacy.support import Room, of, on_disk, queue, waiting


def test_access_gives_all_of_one_person_and_nothing_of_another(anywhere, printed):
    loop = anywhere.loop
    hers = [
        post(loop, conversation_id="a", labels=of(anywhere, "ana")),
        post(loop, "A turn with no user.", conversation_id="a"),
        post(loop, conversation_id="s", labels=of(anywhere, "ana"), deployment_id="sales"),
    ]
    post(loop, "Ben's.", conversation_id="b", labels=of(anywhere, "ben"))
    post(loop, "Ben's, under her id.", conversation_id="a", deployment_id="sales")
    judge(loop, hers[0], verdict="edited", correction="On Friday.")
    undelivered, _ = queue(anywhere, "q", "ana")
    queue(anywhere, "r", "ben")
    found = printed(anywhere, "access", "--user", " ana")
    assert sorted(trace["id"] for trace in found["traces"]) == sorted(hers)
    assert {row["sample_id"] for row in found["undelivered"]} == {undelivered}
    assert "On Friday." in json.dumps(found)
    assert "Ben's" not in json.dumps(found)
    assert "Nothing is stored" in printed(anywhere, "access", "--user", "Ana")["notes"][0]


def test_access_to_a_shared_conversation_leaves_out_the_others_and_every_reviewer(anywhere, printed):
    room = Room(anywhere)
    room.say("ben", "Ben asks.", "Ben is told.")
    hers = room.say("ana", "Hers.")
    judge(anywhere.loop, hers, verdict="rejected", author="ben", reason="Ben disagrees.")
    judge(anywhere.loop, hers, verdict="accepted", author="ana")
    judge(anywhere.loop, hers, verdict="accepted", author="Cleo, who has left")
    found = printed(anywhere, "access", "--user", "ana")
    [trace] = found["traces"]
    assert trace["messages"] == [{"role": "user", "content": "Hers."}]
    assert [each.get("author") for each in trace["signals"]] == ["ana", None]
    assert "Ben" not in json.dumps(found)
    assert "Cleo" not in json.dumps(found)


def test_access_leaves_out_other_speakers_in_the_same_request(open_backend, printed):
    backend = open_backend()
    messages = [{"role": "user", "content": text} for text in ("Hers.", "Ben says.", "Hers too.")]
    post(backend.loop, messages=messages, labels=of(backend, "ana"), metadata={"other_speakers": [1]})
    assert printed(backend, "access", "--user", "ana")["traces"][0]["messages"] == messages[::2]


def test_a_person_is_found_under_a_previous_secret_and_by_their_label(open_backend, printed):
    old = open_backend(secret="old-" * 8)
    before = post(old.loop, conversation_id="a", labels=of(old, "ana"))
    printed(old, "consent", "exclude", "--user", "ana")
    backend = open_backend(secret="new-" * 8, previous_secrets=["old-" * 8])
    after = post(backend.loop, conversation_id="b", labels=of(backend, "ana"))
    found = printed(backend, "access", "--user", "ana")
    assert ([trace["id"] for trace in found["traces"]], found["excluded"]) == ([before, after], True)
    assert printed(backend, "erase", "--user", of(backend, "ana")[0], "--yes")["traces"] == 1
    assert printed(backend, "erase", "--conversation", "a", "--yes")["traces"] == 1


def test_exclusion_purges_what_is_undelivered_and_keeps_what_the_loop_holds(backend, printed):
    kept = post(backend.loop, labels=of(backend, "ana"))
    queue(backend, "a", "ana")
    his, _ = queue(backend, "b", "ben")
    assert "spelling" not in str(printed(backend, "consent", "exclude", "--user", "ana"))
    assert "spelling" in str(printed(backend, "consent", "exclude", "--user", "Ben"))
    assert (ids(backend.loop), waiting(backend)) == ([kept], {his})
    assert "Nobody" in printed(backend, "consent", "include", "--user", "ben")["notes"][0]


def test_an_excluded_person_is_recorded_in_no_source_until_included(shared_gateway):
    shared = shared_gateway
    shared.consent("excluding-1").consent("excluding-2")
    shared.admin("POST", "/privacy/exclude", json={"user": "dora"}).raise_for_status()
    shared.chat("First?", source="excluding-1", user="dora")
    shared.chat(
        "Second?", source="excluding-2", headers={"X-Loop-User": "dora", "X-Loop-Conversation-Id": "cut"}
    )
    shared.wait_count("skipped_total", 1, reason="excluded", source="excluding-2")
    assert shared.trace(shared.chat("First?", source="excluding-1", user="emil"))
    shared.admin("POST", "/privacy/include", json={"user": "dora"}).raise_for_status()
    shared.chat("And?", source="excluding-2", headers={"X-Loop-Conversation-Id": "cut"})
    shared.wait_count("skipped_total", 2, reason="excluded", source="excluding-2")
    trace = shared.trace(shared.chat("Third?", source="excluding-2", user="dora"))
    found = shared.admin("POST", "/privacy/access", json={"user": "dora"}).json()
    assert [each["id"] for each in found["traces"]] == [trace["id"]]


def test_the_audit_log_says_who_did_what_and_holds_no_personal_value(backend, printed, tmp_path, capsys):
    user, values = "ana@example.org", tmp_path / "values.txt"
    values.write_text("quorvex")
    post(backend.loop, "Open quorvex.", conversation_id="talk-with-ana", labels=of(backend, user))
    printed(backend, "access", "--user", user)
    printed(backend, "rescan", "--values", values, "--yes")
    printed(backend, "export", "--format", "sft", "-o", tmp_path / "rows.jsonl")
    printed(backend, "consent", "exclude", "--user", user)
    printed(backend, "erase", "--conversation", "talk-with-ana", "--yes")
    printed(backend, "consent", "off", "sales")
    entries = printed(backend, "audit")[2:]
    assert [each["action"] for each in entries] == [
        "access",
        "rescan",
        "export",
        "exclude",
        "erase",
        "consent",
    ]
    assert all(each["who"].startswith("cli:") and each["at"].endswith("Z") for each in entries)
    assert command(backend, "audit") == 0
    table = capsys.readouterr().out
    assert "source=sales enabled=False" in table
    assert not any(value in table + json.dumps(entries) for value in (user, "quorvex", "talk-with-ana"))


def test_a_saved_audit_log_takes_later_requests_into_a_restored_backup(open_backend, printed, tmp_path):
    backend, data = open_backend(), tmp_path / "data"
    values, log = tmp_path / "values.txt", tmp_path / "audit.json"
    post(backend.loop, "Her plum order.", conversation_id="a", labels=of(backend, "ana"))
    post(backend.loop, "A sale.", deployment_id="sales")
    his = post(backend.loop, "Open quorvex.", conversation_id="b", labels=of(backend, "ben"))
    backend.close()
    shutil.copytree(data, tmp_path / "backup")
    post(backend.loop, "Begun after the backup.", conversation_id="late", labels=of(backend, "ana"))
    values.write_text("quorvex")
    printed(backend, "erase", "--user", "ana", "--yes")
    printed(backend, "erase", "--source", "sales", "--yes")
    printed(backend, "consent", "exclude", "--user", "ben")
    printed(backend, "rescan", "--values", values, "--yes")
    printed(backend, "consent", "off", "support")
    log.write_text(json.dumps(printed(backend, "audit")), "utf-16")
    backend.close()

    shutil.rmtree(data)
    shutil.copytree(tmp_path / "backup", data)
    since = post(backend.loop, "A sale since the restore.", deployment_id="sales")
    assert printed(backend, "erase", "--replay", log, "--yes") == {"traces": 2, "changed": 1}
    assert ids(backend.loop) == [since, his]
    assert b"plum order" not in on_disk(backend)
    assert b"quorvex" not in on_disk(backend)
    assert printed(backend, "access", "--user", "ben")["excluded"]
    assert not backend.loop.consent("support").enabled
    printed(backend, "consent", "on", "support")
    assert post(backend.loop, "Its next turn.", conversation_id="late") is None
    assert printed(backend, "erase", "--replay", log) == {"traces": 0, "changed": 0}
    assert backend.loop.consent("support").enabled


@pytest.mark.parametrize("content", ["", "{}", '[{"at": "yesterday"}]', "AT WHO ACTION"])
def test_a_file_that_is_no_audit_log_is_refused(open_backend, tmp_path, capsys, content):
    (tmp_path / "log").write_text(content)
    assert command(open_backend(), "erase", "--replay", tmp_path / "log", "--yes") == 2
    assert "audit --json" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["erase --source a --yes", "access --user a", "consent exclude --user a"])
def test_a_request_to_a_store_that_never_recorded_says_so(open_backend, tmp_path, capsys, words):
    backend = open_backend()
    assert command(backend, *words.split()) == 0 and "never recorded" not in capsys.readouterr().err
    assert command(backend, *words.split(), "--data-dir", tmp_path / "other") == 0
    assert f"{tmp_path}/other has never recorded" in capsys.readouterr().err


@pytest.mark.parametrize(("terminal", "reply", "days"), [(False, "", 3), (True, "", 30), (True, "y", 3)])
def test_a_retention_that_deletes_asks_on_a_terminal(open_backend, monkeypatch, terminal, reply, days):
    backend, stdin = open_backend(), io.StringIO(f"{reply}\n")
    stdin.isatty = lambda: terminal
    monkeypatch.setattr("sys.stdin", stdin)
    age(backend, post(backend.loop), 5)
    command(backend, "consent", "on", "support", "--retention-days", 3)
    assert backend.loop.consent("support").retention_days == days


def test_switching_off_a_mistyped_source_shows_what_is_still_on(open_backend, capsys):
    assert command(open_backend(), "consent", "off", "suport") == 0
    assert "still on for sales, support" in capsys.readouterr().out
