"""A store that is put back from a backup."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing

import psycopg
import pytest

from gateway.store import audit
from tests.judging.support import said
from tests.loop.support import command, ids, post
from tests.privacy.support import of, on_disk

OFF = {"X-Loop-Capture": "off"}


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    """A database that nothing else holds open, so that it can be copied."""
    return {} if request.param == "sqlite" else {"store": request.getfixturevalue("postgres").new_database()}


def back_up(settings, data_dir, folder):
    """Gives a function that puts back the store alone, and gives the config keys that then lead to it."""
    if "store" in settings:
        (server, name), copy = settings["store"].rsplit("/", 1), f"backup_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {copy} TEMPLATE {name}")
        return lambda: {"store": f"{server}/{copy}"}
    with closing(sqlite3.connect(data_dir / "gateway.db")) as db:
        db.execute("VACUUM INTO ?", [str(folder / "backup.db")])

    def restore():
        for path in data_dir.glob("gateway.db*"):
            path.unlink()
        shutil.copy(folder / "backup.db", data_dir / "gateway.db")
        return {}

    return restore


@pytest.mark.parametrize(
    ("store_settings", "data_dir_is_lost"),
    [("sqlite", False), ("sqlite", True), ("postgresql", False)],
    indirect=["store_settings"],
)
def test_opt_outs_and_erasures_hold_after_a_restore(
    start_gateway, store_settings, tmp_path, data_dir_is_lost
):
    gateway = start_gateway(**store_settings).consent()
    hers = gateway.trace(gateway.chat("Her plum order", user="ana"))
    gateway.stop()
    restore = back_up(store_settings, gateway.data_dir, tmp_path)
    gateway.start()
    answer = hers["completion"]
    gateway.chat("Withheld, with an id", headers=OFF | {"X-Loop-Conversation-Id": "a"})
    history = [
        "Tell me about the long way to the lighthouse",
        answer,
        "Withheld, and said at some length",
        answer,
    ]
    gateway.chat(said(*history[:3]), headers=OFF)
    gateway.wait_count("skipped_total", 2, reason="opted_out")
    gateway.json("erase", "--user", "ana", "--yes")
    gateway.stop()
    (tmp_path / "audit.json").write_text(json.dumps(gateway.json("audit")))
    gateway.write_config(**restore())
    if data_dir_is_lost:
        for journal in gateway.data_dir.glob("*.journal"):
            journal.unlink()
        assert gateway.json("erase", "--replay", tmp_path / "audit.json", "--yes")["traces"] == 1
    gateway.start()
    assert gateway.admin("GET", f"/traces/{hers['id']}").status_code == 404
    gateway.chat(said("Withheld, with an id", answer, "And?"), headers={"X-Loop-Conversation-Id": "a"})
    gateway.chat(said(*history, "And?"))
    gateway.chat(said(*history[2:], "And, with a trimmed history?"))
    gateway.wait_count("skipped_total", 3, reason="opted_out")
    assert gateway.trace(gateway.chat("Something new", user="ana"))
    assert b"Withheld" not in gateway.at_rest() and b"plum" not in gateway.at_rest()
    assert [each["action"] for each in gateway.json("audit")].count("replay") == 1


def test_a_command_mends_a_restored_store_first(open_backend, store_settings, printed, tmp_path, capsys):
    backend = open_backend(**store_settings)
    post(backend.loop, "Her plum order.", labels=of(backend, "ana"))
    his = post(backend.loop, "Open quorvex.", labels=of(backend, "ben"))
    printed(backend, "consent", "exclude", "--user", "cleo")
    backend.close()
    restore = back_up(store_settings, backend.config.data_dir, tmp_path)
    (tmp_path / "values").write_text("quorvex")
    printed(backend, "erase", "--user", "ana", "--yes")
    printed(backend, "rescan", "--values", tmp_path / "values", "--yes")
    for words in ("exclude --user ben", "include --user cleo", "off sales", "off support", "on support"):
        printed(backend, "consent", *words.split())
    backend.close()
    backend.config_path.write_text(json.dumps({"data_dir": str(backend.config.data_dir), **restore()}))
    assert command(backend, "traces", "list", "--json") == 0
    shown = capsys.readouterr()
    assert "1 barred conversation, 2 exclusion changes, 1 removed value, 1 consent withdrawal" in shown.err
    assert his in shown.out and not any(
        word in shown.out.encode() + on_disk(backend) for word in (b"plum", b"rvex")
    )
    excluded = [printed(backend, "access", "--user", user)["excluded"] for user in ("ben", "cleo")]
    assert excluded == [True, False]
    assert [each["source"] for each in printed(backend, "consent", "list") if each["enabled"]] == ["support"]


def test_one_stores_erasures_do_not_reach_another_that_shares_its_data_dir(open_backend, postgres):
    live = open_backend(store=postgres.new_database())
    kept, settings = post(live.loop), live.config_path.read_text()
    assert command(open_backend(store=postgres.new_database()), "erase", "--source", "support", "--yes") == 0
    live.config_path.write_text(settings)
    assert command(live, "traces", "list") == 0
    assert ids(live.loop) == [kept]


def test_an_old_log_does_not_undo_a_later_decision(open_backend, printed, tmp_path):
    backend = open_backend()
    printed(backend, "consent", "exclude", "--user", "ana")
    (tmp_path / "log").write_text(json.dumps(printed(backend, "audit")))
    printed(backend, "consent", "include", "--user", "ana")
    printed(backend, "erase", "--replay", tmp_path / "log", "--yes")
    assert not printed(backend, "access", "--user", "ana")["excluded"]


def test_a_damaged_journal_is_named_and_stops_no_request(open_backend, caplog):
    backend = open_backend()
    post(backend.loop, conversation_id="a")
    (backend.config.data_dir / "requests.journal").write_bytes(b"garbage " * 100)
    assert command(backend, "erase", "--conversation", "a", "--yes") == 0
    assert audit.entries(backend.store)[-1]["outcome"] == "done"
    assert "requests.journal can't be used" in caplog.text
