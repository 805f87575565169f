import json
import os
import signal
import subprocess
import threading
import time

import pytest

import gateway
from gateway.judging import candidates
from gateway.models import client
from tests.judging.support import RUBRIC, add_grader, add_judge, judging_by, said
from tests.loop.support import TOOLS, command, post
from tests.support.gateway import QUICK_COMMAND, clean_environment, run_command
from tests.support.provider import Say
from tests.support.server import Reply

RUN = ("judge", "run", "support", "--model", "judge-1", "--yes")


@pytest.fixture
def ids(local, provider, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_WAIT_SECONDS", 0.001)
    provider.script = judging_by(lambda answer: int(answer != "Answer 0"))
    add_judge(local)
    return [post(local.loop, completion=f"Answer {number}") for number in range(12)]


def scores(local, ids):
    return [[each["score"] for each in local.loop.trace(trace_id)["signals"]] for trace_id in ids]


def test_definitions_are_added_from_yaml_or_json(local, tmp_path, capsys):
    (path := tmp_path / "rule").write_text("name: total\nkind: numeric\nconfig: {expected: 7}\n", "utf-16")
    assert command(local, "grader", "add", path) == 0
    assert command(local, "judge", "add", path) == 2
    path.write_text(json.dumps(RUBRIC, indent="\t"))
    assert command(local, "judge", "add", path) == command(local, "judge", "list") == 0
    assert command(local, "grader", "list") == 0
    shown = capsys.readouterr()
    assert '{"expected": 7.0}' in shown.out and "rule: instructions: it is missing" in shown.err


def test_a_run_says_what_it_will_cost_and_never_pays_twice(local, provider, ids, capsys):
    assert command(local, *RUN[:-1]) == 2
    assert "12 calls to judge-1 on local" in capsys.readouterr().err and not provider.requests
    assert command(local, *RUN, "--limit", 2) == 0
    assert "Scored: 2, 1.00 on average. Failed: 0. 32 tokens, cost $0.0360." in capsys.readouterr().out
    assert command(local, *RUN) == command(local, *RUN) == 0
    assert scores(local, ids) == [[0]] + [[1]] * 11 and len(provider.requests) == 12
    assert "response_format" not in provider.requests[0].json
    assert provider.requests[0].headers["authorization"] == "Bearer made-up"


def test_a_run_heeds_retry_after_and_a_reasoning_models_refusals(local, provider, ids):
    times = []

    def handler(request):
        times.append(time.monotonic())
        if len(times) == 1:
            return Reply({}, 429, [("Retry-After", "0.3")])
        for name in request.json.keys() & {"temperature", "max_tokens"}:
            return Reply({"error": {"message": f"Unsupported parameter: '{name}'"}}, 400)
        return None

    provider.handler = handler
    assert command(local, *RUN, "--concurrency", 1) == 0
    assert times[1] - times[0] >= 0.3 and len(times) == 15 and all(scores(local, ids))


def test_a_dead_upstream_stops_the_run_and_the_next_one_finishes_it(
    local, provider, ids, capsys, store_settings
):
    provider.handler = lambda request: len(provider.requests) > 5 and Reply({"error": "private"}, 503)
    assert command(local, *RUN, "--concurrency", 1) == 2
    said = capsys.readouterr().err
    assert "answered 503" in said and "5 of 12 are done" in said and "private" not in said
    provider.handler = provider.requests.clear()
    assert command(local, *RUN) == 0
    assert "cut short" in capsys.readouterr().err
    assert len(provider.requests) == 7 and all(scores(local, ids))


def test_an_unreadable_reply_is_a_failure_and_no_score(local, provider, ids, capsys):
    provider.script = lambda body: Say("Ten out of ten!")
    assert command(local, *RUN) == 1
    assert "12 failed: The reply holds no JSON" in capsys.readouterr().err and not any(scores(local, ids))


def test_a_killed_run_is_resumed_and_a_live_one_is_left_alone(local, provider, ids, monkeypatch):
    stalled, go_on = threading.Event(), threading.Event()
    provider.handler = lambda request: len(provider.requests) == 4 and (stalled.set(), go_on.wait(60))[0]
    words = [*RUN, "--concurrency", "1", "--config", str(local.config_path)]
    with subprocess.Popen([*QUICK_COMMAND, *words], env=clean_environment()) as first:
        assert stalled.wait(60)
        assert "Nothing to judge" in run_command(*words).stdout
        os.kill(first.pid, signal.SIGKILL)
    go_on.set()
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 10)
    assert command(local, *RUN) == 0
    assert scores(local, ids) == [[0]] + [[1]] * 11 and len(provider.requests) == 13


def test_samples_become_candidates_that_graders_and_judges_score(local, provider, store_settings):
    trace_id = post(local.loop, completion="Soon.", tools=TOOLS)
    add_grader(local, "day", "contains", {"required": "monday"})
    provider.script = lambda body: Say("Monday. Write to ana.reis@example.org")
    for count in (1, 2, 2):
        assert command(local, "sample", "--model", "big-1", "-n", count, "--yes") == 0
    assert [each.json["tools"] for each in provider.requests] == [TOOLS] * 2
    add_judge(local)
    provider.script = judging_by(lambda answer: 0.9 if "Monday" in answer else 0.1)
    assert command(local, *RUN) == 0
    with local.store.read() as db:
        found = candidates.of(db, [trace_id])[trace_id]
    assert [(each["model"], each["scores"]) for each in found] == [
        ("big-1", {"verifier": 1, "judge": 0.9})
    ] * 2
    assert "ana.reis" not in found[0]["completion"]


def test_the_reward_is_the_lower_of_the_graders_and_the_judge(local, provider):
    add_grader(local, "day", "contains", {"required": "monday"}, deployment_id="support")
    provider.script = judging_by(lambda answer: 0.5 if "?" in answer else "unsure")
    answers = ["Monday", "Monday?", "Friday?", "Monday!"]
    batch = {
        "prompts": [said("When?")] * 4,
        "completions": [[{"role": "assistant", "content": each}] for each in answers],
        "rubric": [None, json.dumps(RUBRIC), RUBRIC, RUBRIC],
    }
    assert gateway.reward(local.config_path, source="support", model="judge-1")(**batch) == [1, 0.5, 0, None]
    ungraded = gateway.reward(local.config_path)
    assert ungraded(["2+2"] * 3, ["4", "5", "4"], ground_truth=["4", "4", None]) == [1, 0, None]
