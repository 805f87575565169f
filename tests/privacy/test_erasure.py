"""`loop-gateway erase`, with either loop."""

import io
import json
import sqlite3
import time
from contextlib import closing

import pytest

from gateway import wire
from gateway.core.sample_id import issued_at
from tests.judging.support import said
from tests.loop.support import CALL, age, command, fields, ids, judge, post
from tests.privacy.support import Room, freeze, frozen, of, on_disk, queue, waiting
from tests.support import wait_for
from tests.support.server import Reply


@pytest.mark.parametrize(
    ("kind", "left"),
    [
        ("trace", {"ana-2", "ana-sales", "ben", "queued-ana", "queued-ben"}),
        ("conversation", {"ana-sales", "ben", "queued-ben"}),
        ("user", {"ben", "queued-ben"}),
        ("source", {"ana-sales"}),
    ],
)
def test_erasure_takes_what_was_named_and_nothing_else(anywhere, kind, left):
    loop, ana = anywhere.loop, [anywhere.store.keyed.user_label("ana")]
    held = {
        "ana-1": post(loop, conversation_id="a", labels=ana),
        "ana-2": post(loop, "And the bill?", conversation_id="a"),
        "ana-sales": post(loop, conversation_id="s", labels=ana, deployment_id="sales"),
        "ben": post(loop, conversation_id="b"),
        "queued-ana": queue(anywhere, "a", question="And the box?")[0],
        "queued-ben": queue(anywhere, "b", "ben")[0],
    }
    value = {"trace": held["ana-1"], "conversation": "a", "user": "ana", "source": "support"}[kind]
    assert command(anywhere, "erase", f"--{kind}", value, "--yes") == 0
    assert {*ids(loop), *waiting(anywhere)} == {held[name] for name in left}


def test_in_a_shared_conversation_what_came_before_stays_and_whose_else_goes_is_said(anywhere, capsys):
    room = Room(anywhere)
    before = [room.say("ben", "Hello"), room.say(None, "Anyone?"), room.say("cleo", "Yes")]
    judge(anywhere.loop, before[0], verdict="edited", correction="Good day.")
    (
        room.say("ana", "Hello"),
        room.say("ana", "My plum order"),
        room.say("ben", "Mine too"),
        room.say(None, "So?"),
    )
    assert command(anywhere, "erase", "--user", "ana") == 2
    plan = capsys.readouterr().out
    assert "4 traces" in plan and f"1 of another person, {of(anywhere, 'ben')[0]}" in plan
    assert of(anywhere, "cleo")[0] not in plan and "stay: 3" in plan
    assert command(anywhere, "erase", "--user", "ana", "--yes") == 0
    assert ids(anywhere.loop) == before[::-1]
    assert anywhere.loop.trace(before[0])["signals"][0]["correction"] == "Good day."
    assert b"plum" not in on_disk(anywhere)


@pytest.mark.parametrize(("window", "taken"), [(1000, 4), (4, 3), (3, 2), (2, 2), (1, 1)])
def test_a_trace_takes_every_later_one_whose_history_still_holds_it(open_backend, printed, window, taken):
    backend = open_backend()
    room = Room(backend, window=window)
    turns = [room.say("ana", said) for said in ("Yes", "My plum order", "Yes", "Well?", "Thanks")]
    assert printed(backend, "erase", "--trace", turns[1], "--yes")["traces"] == taken
    assert ids(backend.loop)[::-1] == [turns[0], *turns[1 + taken :]]
    assert b"plum" not in on_disk(backend)


def test_a_turn_goes_with_its_tool_calls_and_other_answers_but_an_edited_branch_stays(anywhere, printed):
    def trace(*messages, **more):
        return post(anywhere.loop, conversation_id="a", messages=[*opening, *messages], **more)

    def user(text):
        return {"role": "user", "content": text}

    opening, asked = (
        [user("Hi"), {"role": "assistant", "content": "Hello"}],
        user("Track my plum order, please"),
    )
    called = [{"role": "assistant", "content": "", "tool_calls": [CALL]}, {"role": "tool", "content": "Late"}]
    trace(asked, completion="", tool_calls=[CALL])
    named = trace(asked, *called, completion="It is late.")
    trace(asked, completion="Another answer.")
    edited = trace(user("Track my pear order"), completion="It is here.")
    post(anywhere.loop, f"So far: {asked['content']}. Sum it up.", conversation_id="a")
    assert printed(anywhere, "erase", "--trace", named, "--yes")["traces"] == 4
    assert ids(anywhere.loop) == [edited]


def test_what_a_person_said_under_their_name_in_an_earlier_request_of_another_goes(open_backend, printed):
    backend = open_backend()
    room = Room(backend)
    first = room.say("ben", "Ok")
    room.history.append({"role": "user", "content": "My plum order"})
    room.say("ben", "What about it?", metadata={"other_speakers": [2]})
    room.say("ana", "Ok", metadata={"other_speakers": [0, 3]})
    printed(backend, "erase", "--user", "ana", "--yes")
    assert ids(backend.loop) == [first]


def test_strangers_who_opened_alike_keep_their_openings_until_they_are_erased_too(shared_gateway):
    gateway = shared_gateway.consent("alike")

    def say(*texts):
        return gateway.trace(gateway.chat(said(*texts), source="alike"))

    def left_after_erasing(trace):
        gateway.admin(
            "POST", "/privacy/erase", json={"conversation": trace["conversation_id"]}
        ).raise_for_status()
        return {each["id"] for each in gateway.admin("GET", "/traces?deployment_id=alike").json()["traces"]}

    first, bare, judged = (say("Hi") for _ in range(3))
    own = say("Hi", first["completion"], "My plum order")
    wait_for(lambda: time.time() > issued_at(own["id"]) + 1)  # A sample id tells only its second.
    late, other = say("Hi"), say("Hi", first["completion"], "My fig order")
    for each in (judged, late):
        gateway.admin("POST", f"/traces/{each['id']}/signals", json={"verdict": "bad"})
    assert own["conversation_id"] == late["conversation_id"] != other["conversation_id"]
    assert left_after_erasing(own) in [{it["id"], late["id"], other["id"]} for it in (first, bare)]
    assert left_after_erasing(other) == set()


def test_erasure_reaches_built_sets_whose_traces_have_expired(backend, printed):
    room = Room(backend)
    his, hers, later = room.say("ben", "Hello"), room.say("ana", "My plum order"), room.say("ben", "And?")
    elsewhere = post(backend.loop, "A fig order", conversation_id="b")
    for place, its in enumerate(([his], [elsewhere, hers], [later])):
        freeze(backend, *its, place=place)
    freeze(backend, his, place=3, outlive_retention=False)
    for trace_id in (his, hers, later):
        age(backend, trace_id, 31)
    backend.loop.expire()
    assert [row.place for row in frozen(backend)] == [0, 1, 1, 2]
    given = printed(backend, "access", "--user", "ana")["derived"]
    assert [each["messages"] for each in given] == [[{"role": "user", "content": "My plum order"}]]
    assert printed(backend, "erase", "--user", "ana", "--yes")["derived"] == 2
    assert [row.trace_id for row in frozen(backend)] == [his]


def test_an_erasure_is_previewed_by_route_and_says_when_nothing_is_found(shared_gateway):
    gateway, history = shared_gateway.consent("previewed"), []
    for user in ("pia", "quin", "pia"):
        history.append({"role": "user", "content": f"Question {len(history)}"})
        headers = {"X-Loop-User": user, "X-Loop-Conversation-Id": "previewed"}
        trace = gateway.trace(gateway.chat(history, source="previewed", headers=headers))
        history.append({"role": "assistant", "content": trace["completion"]})

    def erase(**body):
        return gateway.admin("POST", "/privacy/erase", json=body)

    plan = erase(user="quin", dry_run=True).json()
    assert (plan["found"], plan["traces"], plan["staying"], plan["excluded"]) == (True, 2, 1, False)
    assert (
        plan["others"] == [{"user": trace["labels"][0], "traces": 1}] and plan["user"] != trace["labels"][0]
    )
    assert erase(trace=trace["id"], dry_run=True).json()["traces"] == 1
    assert erase(conversation="previewed", dry_run=True).json()["traces"] == 3
    assert erase(user="quin", trace=trace["id"]).status_code == 400
    mistyped = erase(user="Quin").json()
    assert not mistyped["found"] and "Nothing is stored" in mistyped["notes"][0]
    assert erase(user="quin").json() == plan
    for user, outcome in (("quin", "done"), ("Quin", "empty")):
        [entry] = gateway.admin("POST", "/audit", json={"user": user}).json()["entries"]
        assert (entry["action"], entry["outcome"]) == ("erase", outcome)


def test_a_conversation_is_found_by_its_hashed_id_too(backend, loop):
    post(loop, conversation_id="a")
    hashed = f"conv-{backend.store.keyed.conversation('a')}"
    for _ in range(2):
        assert command(backend, "erase", "--conversation", hashed, "--yes") == 0
    assert ids(loop) == [] and post(loop, conversation_id="a") is None


@pytest.mark.parametrize(("terminal", "reply", "code"), [(False, "y", 2), (True, "", 1), (True, "y", 0)])
def test_it_shows_what_will_go_and_asks(open_backend, monkeypatch, capsys, terminal, reply, code):
    backend, stdin = open_backend(), io.StringIO(f"{reply}\n")
    stdin.isatty = lambda: terminal
    monkeypatch.setattr("sys.stdin", stdin)
    trace_id = post(backend.loop, conversation_id="a")
    assert command(backend, "erase", "--trace", trace_id) == code
    shown = capsys.readouterr()
    assert "1 trace in the embedded loop" in shown.out
    refused = bool(code)
    assert ("Nothing was erased" in shown.err) == bool(ids(backend.loop)) == refused
    assert bool(post(backend.loop, conversation_id="a")) == refused


def test_no_copy_stays_in_the_unused_space_of_sqlites_pages(open_backend):
    backend = open_backend()
    post(backend.loop, "A kept order", conversation_id="kept")
    with closing(sqlite3.connect(backend.config.data_dir / "gateway.db", isolation_level=None)) as db:
        # As when a row moves between pages, which `secure_delete` misses.
        db.executescript(
            "PRAGMA secure_delete=OFF; CREATE TABLE t (a); INSERT INTO t VALUES ('plum'); DROP TABLE t"
        )
    for flags, stays in ((["--no-rewrite"], True), ([], False)):
        assert command(backend, "erase", "--conversation", "a", "--yes", *flags) == 0
        assert (b"plum" in on_disk(backend)) == stays and b"A kept order" in on_disk(backend)


def test_without_the_rewrite_the_rows_still_go_and_the_file_keeps_its_size(open_backend):
    backend = open_backend()
    path = backend.config.data_dir / "gateway.db"
    post(backend.loop, "purple " * 200_000)
    for flags, large in ((["--no-rewrite"], True), ([], False)):
        assert command(backend, "erase", "--source", "support", "--yes", *flags) == 0
        assert b"purple" not in path.read_bytes()
        assert (path.stat().st_size > 1_000_000) == large


def test_a_later_turn_does_not_bring_an_erased_users_text_back(start_gateway):
    gateway, ana = start_gateway().consent(), {"X-Loop-User": "ana"}
    first = gateway.http.post("/v1/responses", json={"model": "m", "input": "A purple heron"}, headers=ana)
    opening = [{"role": "user", "content": "A purple stork"}]
    reply = gateway.trace(gateway.chat(opening, headers=ana))["completion"]
    gateway.trace(first)
    assert b"purple" in gateway.at_rest()
    erased = gateway.json("erase", "--user", "ana", "--yes")
    assert (erased["traces"], erased["history"]) == (2, 1)
    assert b"purple" not in gateway.at_rest()
    gateway.chat(
        [*opening, {"role": "assistant", "content": reply}, {"role": "user", "content": "And?"}], headers=ana
    )
    gateway.wait_count("skipped_total", 1, reason="erased")
    gateway.trace(gateway.chat("Something new", headers=ana))
    assert b"purple" not in gateway.at_rest()
    path = f"/traces/{first.headers['x-loop-sample-id']}/signals"
    assert gateway.admin("POST", path, json={"verdict": "good"}).status_code == 404


def test_the_hosted_loop_is_paged_at_its_own_pace_and_rebuilds_are_printed(
    open_backend, hosted, capsys, monkeypatch
):
    monkeypatch.setattr("gateway.loop.paging.PAGE", 10)
    backend = open_backend(loop=hosted.settings)
    backend.loop.post([wire.dumps(fields())] * 25)
    hosted.rebuilds = [{"pipeline_id": "p1", "pipeline_name": "Support replies"}]
    limits = [Reply({}, 429, [("Retry-After", "1")])]
    hosted.handler = lambda request: request.method == "DELETE" and limits and limits.pop()
    assert command(backend, "erase", "--source", "support", "--yes") == 0
    assert not hosted.traces
    assert capsys.readouterr().out.count("Support replies (p1)") == 1


def test_a_filter_that_the_hosted_loop_ignores_does_not_widen_the_erasure(open_backend, hosted):
    backend = open_backend(loop=hosted.settings)
    post(backend.loop, conversation_id="a", labels=[backend.store.keyed.user_label("ana")])
    other = post(backend.loop, conversation_id="b")
    hosted.handler = lambda request: "?" in request.target and Reply(hosted._page({}))
    for words in (("--user", "ana"), ("--conversation", "a"), ("--source", "sales")):
        assert command(backend, "erase", *words, "--yes") == 0
        assert list(hosted.traces) == [other]


@pytest.mark.parametrize("kind", ["trace", "user"])
def test_after_an_outage_a_second_run_finds_a_post_that_was_in_flight(
    open_backend, hosted, capsys, kind, monkeypatch
):
    monkeypatch.setattr("gateway.privacy.erasure._IN_FLIGHT_SECONDS", 0)
    backend = open_backend(loop=hosted.settings)
    sample_id, body = queue(backend, "a", "ana")
    words = ("erase", f"--{kind}", sample_id if kind == "trace" else "ana", "--yes", "--json")
    hosted.handler = lambda _: Reply({}, 403)
    assert command(backend, *words) == 2
    assert "run this again" in capsys.readouterr().err and not waiting(backend)
    hosted.handler = None
    backend.loop.post([body])
    assert command(backend, *words) == 0
    assert json.loads(capsys.readouterr().out)["traces"] == 1 and not hosted.traces


def test_a_post_that_lands_during_the_erasure_is_removed(start_gateway, hosted):
    hosted.consent("default")
    gateway = start_gateway(loop=hosted.settings)

    def hold_until_searched(request):
        if request.method == "POST":
            wait_for(lambda: sum("conversation_id=a" in each.target for each in hosted.requests) >= 2)

    hosted.handler = hold_until_searched
    gateway.chat(headers={"X-Loop-Conversation-Id": "a"})
    wait_for(hosted.posts)
    assert gateway.run("erase", "--conversation", "a", "--yes").returncode == 0
    assert hosted._by_request and not hosted.traces
