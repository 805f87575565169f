"""`loop-gateway benchmark`."""

import json
import time

import pytest
from sqlalchemy import select, update

from gateway.judging import tables
from gateway.store import derived
from tests.benchmarks.support import EMAIL, models, order
from tests.datasets.support import BAD, GOOD, converse, judge, record, says, user
from tests.judging.support import add_judge
from tests.loop.support import age
from tests.support.provider import Say

RUN = ("benchmark", "run", "orders", "--yes")
AS_JSON = {"type": "json_object"}


@pytest.fixture
def asked(backend, provider):
    """Twenty judged orders. Gives the requests that models get."""
    bodies = []
    provider.script = lambda body: bodies.append(body) or models(body)
    for number in range(20):
        order(backend, number, metadata={"response_format": AS_JSON} if number < 3 else {})
    return bodies


def at_rest(backend):
    with backend.store.read() as db:
        return b"".join(db.scalars(select(derived.table.c.body))).decode()


@pytest.mark.parametrize("backend", ["postgresql"], indirect=True)
def test_an_exact_run_says_which_model_is_better_by_label_and_row(backend, asked, run, export):
    exported = {row["prompt"][1]["content"] for row in export(backend, "sft")[0]}
    made = run("benchmark", "create", "orders", "--check", "exact", "--json")
    done = run(*RUN, "--model", "half", "--against", "good", "--fail-if-worse", "--json", code=1)
    assert {body["messages"][1]["content"] for body in asked} == exported and len(asked) == 40
    seconds = {body["messages"][1]["content"]: body["model"] for body in asked}
    assert list(seconds.values()).count("half") == 10
    assert [body["response_format"] for body in asked if "response_format" in body] == [AS_JSON] * 6
    assert (done["candidate_score"], done["incumbent_score"], done["score_delta"]) == (0.5, 1, -0.5)
    assert done["delta_interval"][0] < -0.5 < done["delta_interval"][1] < 0
    assert "half is worse" in done["verdict"] and done["items_digest"] == made["items_digest"]
    assert (done["wins"], done["losses"], done["ties"], len(done["worse"])) == (0, 10, 10, 10)
    assert {each["label"]: each["score_delta"] for each in done["by_label"]} == {"even": 0, "odd": -1}
    assert done["usage"]["incumbent"]["cost"] == pytest.approx(20 * 0.021) and done["spent_cents"] is None
    assert "fastmail" not in at_rest(backend) and f"No idea, {EMAIL}" in at_rest(backend)
    shown = run(*RUN, "--model", "good", "--fail-if-worse")
    assert "could be chance" in shown and "250 ms" in shown and len(asked) == 60
    assert run("benchmark", "show", "orders").count("interval") == 2


def test_the_plain_report_shows_why_a_row_got_worse_and_whose_answers_are_whose(backend, asked, run):
    run("benchmark", "create", "orders", "--check", "exact")
    shown = run(*RUN, "--model", "half")
    assert "(5 of 10" in shown and "Add --against" in shown and "cut short" not in shown
    for each in (f"? I am {EMAIL}", "candidate  No idea", "incumbent  track(", "not call the same tools"):
        assert shown.count(each) == 5
    shown = run(*RUN, "--model", "half", "--against", "half", "--against-upstream", "other")
    assert "half on local and half on other can't be told apart" in shown and "Add --against" not in shown


def test_a_new_system_prompt_goes_redacted_to_the_candidate_alone(backend, asked, run, tmp_path):
    (tmp_path / "prompt").write_text("Call the tool, always. Or mail ana.lima@fastmail.com\n")
    run("benchmark", "create", "orders", "--check", "exact")
    shown = run(*RUN, "--model", "half", "--against", "half", "--system", tmp_path / "prompt")
    assert "half with the new system prompt is better than half: +0.500" in shown
    prompts = [body["messages"][0]["content"] for body in asked]
    assert prompts.count("Track orders.") == 20 and len(set(prompts)) == 2
    assert "fastmail" not in str(prompts) and "[redacted" not in str(prompts)
    assert "always" not in at_rest(backend)


def test_a_judge_sees_both_orders_and_one_that_follows_the_order_gives_ties(backend, asked, run):
    run("benchmark", "create", "orders")
    done = run(*RUN, "--model", "half", "--judge-model", "judge", "--json")
    assert (done["score_delta"], done["losses"], len(asked)) == (-0.5, 10, 60)
    assert [each["delta"] for each in done["per_dimension"]] == [-0.5, -0.5]
    assert "fastmail" not in json.dumps(asked) + at_rest(backend)
    assert "right_answer" not in json.dumps(asked)  # It is one of the two that are judged.
    done = run(*RUN, "--model", "half", "--against", "good", "--judge-model", "biased", "--json")
    assert (done["ties"], done["candidate_score"], done["score_delta"]) == (20, 0.5, 0)
    assert json.dumps(asked).count("right_answer") == 40


def test_a_candidate_that_judges_itself_is_said_to(backend, asked, run, provider):
    run("benchmark", "create", "orders")
    provider.script = lambda body: models(body | {"model": "judge"} if "tools" not in body else body)
    assert "judged its own answers" in run(*RUN, "--model", "good")


def test_a_benchmark_freezes_its_judge(backend, asked, run):
    add_judge(backend, model="judge")
    run("benchmark", "create", "orders", "--judge", "support")
    add_judge(backend, instructions="Anything goes.")
    shown = run("benchmark", "show", "orders", "--json")
    assert shown["judge_model"] == "judge" and "when the parcel ships" in shown["judge_instructions"]


def test_a_run_with_a_failed_row_has_no_score_and_goes_on_without_paying_again(backend, asked, run, provider):
    run("benchmark", "create", "orders")
    script = provider.script
    provider.script = lambda body: (
        Say("Hm.") if body["model"] == "judge" and "order 7?" in str(body) else script(body)
    )
    words = (*RUN, "--model", "good", "--against", "half", "--judge-model", "judge", "--json")
    first = run(*words, code=1)
    assert (first["status"], first["score_delta"], first["rows_failed"]) == ("failed", None, 1)
    assert "19 of 20" in first["status_reason"]
    provider.script = script
    asked.clear()
    done = run(*words)
    assert [body["model"] for body in asked] == ["judge"] * 2
    assert (done["id"], done["score_delta"], done["rows_failed"]) == (first["id"], 0.5, 0)


def test_an_empty_answer_is_a_wrong_one_and_is_not_free(backend, asked, run, provider):
    run("benchmark", "create", "orders", "--check", "exact")
    provider.script = lambda body: Say("")
    done = run(*RUN, "--model", "good", "--json")
    assert (done["candidate_score"], done["answers_cut"], done["spent_cents"]) == (0, 20, None)


def test_a_run_that_another_process_holds_is_left_to_it_and_a_killed_one_is_taken_over(
    backend, asked, run, provider, monkeypatch
):
    def hold(seconds):
        with backend.store.write() as db:
            db.execute(update(tables.runs).values(holder="other", held_until=time.time() + seconds))

    run("benchmark", "create", "orders")
    run(*RUN, "--model", "good", code=1)  # As its own judge, it gives no verdict.
    asked.clear()
    hold(60)
    with monkeypatch.context() as patched:
        patched.setattr("time.sleep", lambda _: hold(70))
        assert "Another" in run(*RUN, "--model", "good", code=2) and not asked
    hold(0.1)
    run(*RUN, "--model", "good", code=1)
    assert len(asked) == 20


def test_a_benchmark_keeps_its_conversations_and_its_questions_out_of_training(backend, asked, run, export):
    run("benchmark", "create", "orders")
    record(backend, [user("Something else"), says("Yes.")], GOOD, conversation_id="chat-3")
    again = [user("Hi"), says("Hello."), user(f"where is order 4?  I am {EMAIL}"), says("Here.")]
    judge(backend, converse(backend, again)["Here."], GOOD)
    record(backend, [user("Hi"), says("Kept.")], GOOD)
    for method in ("sft", "kto"):
        rows, report = export(backend, method)
        assert [row["completion"] for row in rows] == [[says("Kept.")]]
        assert report["left_out"] == {"in_benchmark": 23}
    assert run("dataset", "build", "since", "--json")["left_out"] == {"in_benchmark": 23}
    run("benchmark", "retire", "orders")
    assert "in_benchmark" not in export(backend, "sft")[1]["left_out"]
    assert "retired" in run(*RUN, "--model", "good", code=2)


def test_it_avoids_what_a_built_set_trains_on_and_else_both_say_so(backend, asked, run, export):
    run("dataset", "build", "june")
    before = export(backend, "sft", "--dataset", "june")
    for number in range(20, 40):
        order(backend, number)
    assert "Warning" not in run("benchmark", "create", "new", "--size", 20)
    assert export(backend, "sft", "--dataset", "june") == before
    assert "a built set trains on 5 of its rows" in run("benchmark", "create", "more", "--size", 25)
    rows, report = export(backend, "sft", "--dataset", "june")
    assert rows == before[0] and "A later benchmark" in report["warnings"][0]


def test_it_needs_twenty_judged_questions_and_an_exact_one_needs_right_answers(backend, run):
    for number in range(25):
        order(backend, number, BAD if number < 6 else GOOD)
    record(backend, [user("Unjudged"), says("Yes.")])
    assert "there are 19" in run("benchmark", "create", "orders", "--check", "exact", code=2)
    assert run("benchmark", "create", "orders", "--json")["item_count"] == 25
    assert run("benchmark", "create", "few", "--size", 20, "--json")["item_count"] == 20
    assert "name" in run("benchmark", "create", "Orders", code=2)


def test_it_outlives_retention_but_not_an_erasure_or_a_rescan(backend, asked, run, tmp_path):
    before = run("benchmark", "create", "orders", "--check", "exact", "--json")
    measured = run(*RUN, "--model", "half", "--json")
    for trace in list(backend.loop.walk({})):
        age(backend, trace["id"], 31)
    backend.loop.expire()
    assert run("benchmark", "show", "orders", "--json")["items_digest"] == before["items_digest"]
    assert "No idea" in run("access", "--user", "u7")
    run("erase", "--user", "u7", "--yes")
    after = run("benchmark", "show", "orders", "--json")
    assert after["item_count"] == 19 and after["items_digest"] != before["items_digest"]
    assert "order 7?" not in at_rest(backend) and at_rest(backend).count("No idea") == 9
    assert after["points"][0]["score_delta"] == measured["score_delta"]
    (tmp_path / "values").write_text("No idea\nTrack orders\n")
    run("rescan", "--values", tmp_path / "values", "--yes")
    asked.clear()
    assert run(*RUN, "--model", "good", "--json")["candidate_score"] == 1 and len(asked) == 19
    assert "No idea" not in at_rest(backend)
    assert "Track orders" not in str(asked) and "[redacted" not in str(asked)
