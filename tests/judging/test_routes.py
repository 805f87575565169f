import pytest

from tests.judging.support import RUBRIC, call, verdict
from tests.loop.support import command, fields, routes
from tests.support import made_up_token, wait_for
from tests.support.provider import Say

TOKEN, MAIL = made_up_token(23), "ana.reis@example.org"


@pytest.fixture
def gateway(start_gateway, store_settings):
    return start_gateway(reviewers={"ana": "made-up-for-ana"}, **store_settings).consent("support")


def ok(gateway, method, path, **body):
    response = gateway.admin(method, path, json=body or None)
    assert response.status_code == 200, response.text
    return response.json()


def test_graders_score_calls_and_candidates_as_they_arrive(gateway, provider):
    rule = {"name": "day", "kind": "contains", "config": {"required": ["Monday"]}}
    grader = ok(gateway, "POST", "/graders", **rule)["grader"]
    refused = gateway.admin("POST", "/graders", json=rule | {"config": {"forbidden": [TOKEN]}})
    assert (refused.status_code, refused.json()["error"]["message"][:17]) == (400, "config.forbidden:")
    provider.script = lambda body: Say("Some day.")
    path = f"/traces/{gateway.trace(gateway.chat(f'I am {MAIL}', source='support'))['id']}"
    trace = wait_for(lambda: (it := ok(gateway, "GET", path)["trace"])["signals"] and it)
    assert (trace["verdict"], trace["feedback"]["source"]) == ("rejected", "verifier")
    graded = ok(gateway, "POST", f"{path}/grade")
    assert (graded["applied"], graded["score"], graded["results"][0]["detail"]) == (
        1,
        0,
        "It lacks “Monday”.",
    )
    assert len(ok(gateway, "GET", f"{path}/signals")["signals"]) == 1
    assert ok(gateway, "POST", "/graders/try", **rule)["items"][0]["score"] == 0

    better = ok(gateway, "POST", f"{path}/candidates", completion=f"Monday, {MAIL}", reason=TOKEN)[
        "candidate"
    ]
    assert better["completion"] == "Monday, " + trace["messages"][0]["content"].removeprefix("I am ")
    assert (better["score"], better["score_source"]) == (1, "verifier")
    ok(
        gateway,
        "POST",
        f"{path}/candidates",
        tool_calls=[call("mail", to=MAIL)],
        score=0.1,
        score_source="human",
    )
    assert (
        gateway.admin("POST", f"{path}/candidates", json={"completion": "a", "score": 1}).status_code == 400
    )
    assert [each["score"] for each in ok(gateway, "GET", f"{path}/candidates")["candidates"]] == [1, 0.1]
    assert MAIL.encode() not in gateway.at_rest() and TOKEN.encode() not in gateway.at_rest()

    ok(gateway, "DELETE", f"/graders/{grader['id']}")
    assert ok(gateway, "GET", "/graders") == {"graders": []}
    ok(gateway, "DELETE", path)
    assert gateway.admin("GET", f"{path}/candidates").status_code == 404
    assert b"Monday, [redacted" not in gateway.at_rest()


def test_a_caller_runs_a_judge_through_the_routes(gateway):
    ids = [ok(gateway, "POST", "/traces", **fields(f"Question {n}"))["trace_id"] for n in range(4)]
    rubric = RUBRIC | {"instructions": f"Ask {MAIL}.", "write_gold": True}
    judge = ok(gateway, "POST", "/judges", **rubric)["judge"]
    run, other = (ok(gateway, "POST", f"/judges/{judge['id']}/runs", limit=3)["run"] for _ in range(2))
    assert (run["total"], run["status"], other["total"]) == (3, "open", 1)
    ok(gateway, "POST", "/judges", **rubric | {"dimensions": [{"key": "changed"}]})
    path = f"/runs/{run['id']}"
    work = ok(gateway, "GET", f"{path}/work?limit=2")
    assert work == ok(gateway, "GET", f"{path}/work?limit=2")
    assert [each["trace_id"] for each in work["items"]] == ids[:1:-1]
    assert all(part in work["items"][0]["prompt"] for part in ("Question 3", '"useful"', '"gold"'))

    verdicts = [
        verdict(0.2, trace_id=ids[3], reason=f"It gave {TOKEN} away.", gold=f"Write to {MAIL}."),
        verdict(1, trace_id=ids[3]),
        verdict(7, trace_id=ids[2]),
        {"trace_id": ids[1], "error": TOKEN},
        verdict(1, trace_id=ids[0]),
    ]
    taken = ok(gateway, "POST", f"{path}/verdicts", verdicts=verdicts)
    assert (taken["accepted"], [each["trace_id"] for each in taken["rejected"]]) == (
        2,
        [ids[3], ids[2], ids[0]],
    )
    assert taken["run"].items() >= {"scored": 1, "failed": 1, "pending": 1, "mean_score": 0.2}.items()
    assert [ok(gateway, "GET", f"/traces/{it}")["trace"]["verdict"] for it in ids] == [None] * 3 + [
        "rejected"
    ]
    [gold] = ok(gateway, "GET", f"/traces/{ids[3]}/candidates")["candidates"]
    assert gold["completion"].startswith("Write to [redacted:email:")
    assert MAIL.encode() not in gateway.at_rest() and TOKEN.encode() not in gateway.at_rest()
    assert ok(gateway, "POST", f"{path}/verdicts", finish=True)["run"]["status"] == "done"
    assert ok(gateway, "GET", f"{path}/work")["items"] == []

    def as_reviewer(method, path):
        return gateway.http.request(method, f"/api/loop{path}", headers={"X-API-Key": "made-up-for-ana"})

    assert len(as_reviewer("GET", "/queue?limit=2").json()["items"]) == 2
    assert as_reviewer("GET", "/quality").json()["good"]["n"] == 0
    assert as_reviewer("GET", "/judges").json()["judges"][0]["agreement"]["n"] == 0
    assert {
        as_reviewer("POST", each).status_code for each in ("/judges", "/graders", f"{path}/verdicts")
    } == {403}


def test_a_hosted_loop_does_this_work_itself(open_backend, hosted, capsys):
    with routes(backend := open_backend(loop=hosted.settings)) as admin:
        for route in ("GET /graders", "POST /judges", "GET /queue", "GET /quality", "POST /traces/a/grade"):
            assert admin.request(*route.split()).status_code == 501
    for words in ("grade", "grader list", "judge run a", "sample --model m", "traces list --author ana"):
        assert command(backend, *words.split()) == 2 and "embedded loop" in capsys.readouterr().err
