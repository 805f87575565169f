"""Built sets: frozen, beyond retention, and within the reach of erasure and rescan."""

import hashlib
import json

import pytest

from gateway.datasets import built
from tests.datasets.support import BAD, GOOD, corrected, judge, record, says, user
from tests.loop.support import age


@pytest.fixture
def backend(open_backend, store_settings):
    return open_backend(redaction={"names": False}, **store_settings)


def ask(backend, name, answer="Monday, [redacted:person:abcd].", *signals, **more):
    question = user(f"I am [redacted:person:abcd]. When does order {name} come?")
    more = {"conversation_id": name, "labels": [backend.store.keyed.user_label(name)]} | more
    return record(backend, [question, says(answer)], *signals or [GOOD], **more)


def test_a_built_set_gives_the_same_bytes_after_new_feedback_and_retention(backend, run):
    ids = [ask(backend, name) for name in "abc"]
    ask(backend, "d", "No.", BAD)
    live = run("export", "--ids")
    made = run("dataset", "build", "June", "--json")
    assert (made["rows"], made["left_out"]) == (3, {"rejected": 1})
    assert made["digest"] == hashlib.sha256(run("export").encode()).hexdigest()
    judge(backend, ids[0], BAD)
    for trace_id in ids:
        age(backend, trace_id, 31)
    backend.loop.expire()
    assert run("export") == "" and run("export", "--dataset", "june", "--ids") == live
    assert run("dataset", "show", "June", "--json")["digest"] == made["digest"]
    assert made["digest"][:12] in run("dataset", "list")
    assert "outlives retention" in run("dataset", "show", "June")
    assert "frozen" in run("export", "--dataset", "June", "--format", "dpo", code=2)
    assert "name" in run("dataset", "build", "JUNE", code=2)
    [audited] = (each for each in run("audit", "--json") if each["action"] == "build")
    assert audited["outlives_retention"] is True
    run("dataset", "delete", "June")
    assert run("dataset", "list", "--json") == [] and "no such" in run("export", "--dataset", "June", code=2)


def test_a_sample_and_its_holdout_are_frozen_too(backend, run, tmp_path):
    for number in range(20):
        ask(backend, f"n{number}")
    made = run("dataset", "build", "some", "--sample", 10, "--holdout", 0.5, "--json")
    assert made["rows"] + made["held_out"] == made["left_out"]["not_sampled"] == 10 and made["held_out"]
    run("export", "--dataset", "some", "-o", tmp_path / "a.jsonl")
    train, held = ((tmp_path / name).read_bytes() for name in ("a.jsonl", "a.holdout.jsonl"))
    assert (
        held.count(b"\n") == made["held_out"] and hashlib.sha256(train + held).hexdigest() == made["digest"]
    )


def test_erasure_reaches_a_set_whose_traces_have_expired(backend, run):
    ids = [ask(backend, name) for name in "abc"]
    question = backend.loop.trace(ids[2])["messages"]
    ids.append(record(backend, [*question, says("No.")], BAD, labels=[backend.store.keyed.user_label("d")]))
    before = run("dataset", "build", "sft", "--json")
    assert run("dataset", "build", "pairs", "--format", "dpo", "--json")["rows"] == 1
    lines = run("export", "--dataset", "sft").splitlines(keepends=True)
    for trace_id in ids:
        age(backend, trace_id, 31)
    backend.loop.expire()
    run("erase", "--user", "a", "--yes")
    run("erase", "--user", "d", "--yes")
    assert (
        run("export", "--dataset", "sft") == "".join(lines[1:]) and run("export", "--dataset", "pairs") == ""
    )
    after = run("dataset", "show", "sft", "--json")
    assert (after["rows"], after["left_out"]["erased"]) == (2, 1) and after["digest"] != before["digest"]


def test_a_rescan_gives_a_missed_value_a_surrogate_and_leaves_the_rest(backend, run, tmp_path):
    messages = [user("[redacted:person:abcd] and Zorblat Quux ask"), says("Yes, Zorblat Quux.")]
    record(backend, messages, corrected("Hello, Zorblat Quux."), conversation_id="a")
    record(backend, [user("Who?"), says("No.")], corrected("Zorblat Quux."), conversation_id="b")
    ask(backend, "c", "No.", corrected("Yes."))
    run("dataset", "build", "pairs", "--format", "dpo")
    before = run("export", "--dataset", "pairs").splitlines()
    (tmp_path / "values").write_text("Zorblat Quux\n")
    run("rescan", "--values", tmp_path / "values", "--yes")
    after = run("export", "--dataset", "pairs")
    assert "Zorblat" not in after and "[redacted" not in after and after.splitlines()[1:] == before[2:]
    assert after.partition(" and ")[0] == before[0].partition(" and ")[0]
    shown = run("dataset", "show", "pairs", "--json")
    assert (
        shown["left_out"] == {"ungrounded": 1}
        and shown["digest"] == hashlib.sha256(after.encode()).hexdigest()
    )


def test_a_build_that_is_stopped_leaves_nothing(backend, run, monkeypatch):
    def stopped(*arguments):
        freeze(*arguments)
        raise KeyboardInterrupt

    ask(backend, "a")
    freeze = built._freeze
    monkeypatch.setattr(built, "_freeze", stopped)
    run("dataset", "build", "June", code=130)
    with backend.store.read() as db:
        assert run("dataset", "list", "--json") == db.execute(built.derived.table.select()).all() == []


def test_status_counts_the_judged_answers_that_will_expire_in_no_set(backend, run):
    for name, days in {"soon": 24, "kept": 29, "later": 22, "gone": 31}.items():
        age(backend, ask(backend, name, model=name), days)
    age(backend, record(backend, [user("a"), says("b")]), 29)
    assert run("status", "--json")["expiring"] == 2
    run("dataset", "build", "kept", "--model", "kept")
    assert run("status", "--json")["expiring"] == 1 and "1 judged answer will expire" in run("status")


def test_a_saved_set_selects_the_traces_of_an_export(backend, run):
    ask(backend, "a", "Yes.", labels=["vip"])
    ask(backend, "b")
    backend.loop.datasets.create({"name": "VIP", "tags": ["vip"]}, "test")
    assert json.loads(run("export", "--dataset", "vip"))["completion"] == [says("Yes.")]
    assert "selects 1 trace" in run("dataset", "show", "vip")


def test_the_routes_build_show_export_and_delete(start_gateway):
    gateway = start_gateway().consent()
    for number in range(6):
        trace = {"messages": [user(f"Mail ana@fastmail.com order {number}")], "completion": "Sent."}
        trace |= {"deployment_id": "default", "model": "m"}
        made = gateway.admin("POST", "/traces", json=trace).json()
        signal = GOOD | {"attributes": {"team": "care" if number else "sales"}}
        gateway.admin("POST", f"/traces/{made['trace_id']}/signals", json=signal).raise_for_status()
    body = {"name": "June", "method": "sft", "deployment_id": "default", "attributes": {"team": "care"}}
    made = gateway.admin("POST", "/datasets", json=body | {"holdout_percent": 20}).json()
    path = f"/datasets/{made['id']}"
    train, held = (
        gateway.admin("GET", f"{path}/export?split={each}").content for each in ("train", "holdout")
    )
    assert (made["rows"], made["held_out"]) == (train.count(b"\n"), held.count(b"\n")) == (4, 1)
    assert made["digest"] == hashlib.sha256(train + held).hexdigest() and b"@example." in train
    assert gateway.admin("PUT", path, json={"name": "July"}).json()["error"]["code"] == "DATASET_FROZEN"
    methods = ({"method": "ppo"}, {"method": None})
    for wrong in (*methods, {"holdout_percent": 51}, {"tags": ["a"]}, {"from": "soon"}):
        assert gateway.admin("POST", "/datasets", json=body | {"name": "other"} | wrong).status_code == 400
    [newest, *_] = gateway.admin("GET", f"/traces?dataset={made['id']}").json()["traces"]
    gateway.admin("DELETE", f"/traces/{newest['id']}").raise_for_status()
    [listed] = gateway.admin("GET", "/datasets").json()["datasets"]
    assert (listed["held_out"], listed["digest"]) == (0, hashlib.sha256(train).hexdigest())
    assert gateway.admin("DELETE", path).json()["deleted"] and gateway.admin("GET", path).status_code == 404
