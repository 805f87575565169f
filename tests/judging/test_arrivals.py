from gateway import wire
from gateway.judging import arrivals, candidates, definitions, grading
from gateway.judging.case import case_of
from tests.judging.support import add_grader, call, said, unredacted
from tests.loop.support import command, judge, post


def verdicts(backend, *ids):
    arrivals.examine_all(backend.store, 60)
    return [backend.loop.trace(each)["verdict"] for each in ids]


def turn(loop, *texts, conversation="c", **more):
    *history, answer = texts
    return post(loop, completion=answer, messages=said(*history), conversation_id=conversation, **more)


def test_new_answers_are_graded_by_the_rules_for_their_source_and_label(backend, loop):
    add_grader(backend, "day", "contains", {"required": "monday"}, deployment_id="support")
    add_grader(backend, "json", "json_valid", label="machines")
    ids = [post(loop), post(loop, completion="Soon."), post(loop, deployment_id="sales"), post(loop)]
    loop.add_labels(ids[3], wire.dumps({"labels": ["api"], "parent": "machines"}))
    assert verdicts(backend, *ids) == ["accepted", "rejected", None, "uncertain"]


def test_grading_again_adds_only_what_has_changed(backend, loop):
    trace_id = post(loop)
    add_grader(backend, "day", "contains", {"required": "monday"})

    def graded():
        assert command(backend, "grade") == 0
        return [each.get("score") for each in loop.trace(trace_id)["signals"]]

    assert graded() == graded() == [1]
    add_grader(backend, "day", "contains", {"required": "friday"})
    assert graded() == [1, 0]
    definitions.retire(backend.store, "grader", "day")
    assert graded() == graded() == [1, 0, None]
    assert verdicts(backend, trace_id) == [None]


def test_a_retired_graders_score_leaves_the_candidates_but_one_that_was_given_stays(backend, loop):
    trace = loop.trace(post(loop))
    add_grader(backend, "day", "contains", {"required": "monday"})
    given = {"completion": "", "tool_calls": [call("track")], "score": 0.9, "score_source": "verifier"}
    for each in ({"completion": "Monday.", "tool_calls": []}, given):
        assert grading.add_candidate(backend.store, trace, each, unredacted)["score"] >= 0.9
    definitions.retire(backend.store, "grader", "day")
    assert command(backend, "grade") == 0
    with backend.store.read() as db:
        assert [each["score"] for each in candidates.of(db, [trace["id"]])[trace["id"]]] == [None, 0.9]


def test_a_ground_truth_counts_until_it_is_withdrawn_and_an_imported_one_needs_no_verdict(loop):
    trace_id, truths = post(loop, metadata={"ground_truth": 7}), []
    for verdict in ("bad", "withdrawn"):
        judge(loop, trace_id, verdict=verdict, ground_truth="8")
        truths.append(case_of(loop.trace(trace_id)).ground_truth)
    assert truths == ["8", "7"]


def test_a_persons_verdict_outranks_the_graders(backend, loop):
    add_grader(backend, "day", "contains", {"required": "monday"})
    judge(loop, trace_id := post(loop), verdict="bad")
    assert verdicts(backend, trace_id) == ["rejected"]


def test_an_answer_is_rejected_once_the_user_goes_on_from_its_rival(backend, loop):
    first, second = (
        turn(loop, "Hi", "Hello", "When?", "Never."),
        turn(loop, "Hi", "Hello", "When?", "Monday."),
    )
    assert verdicts(backend, first, second) == [None, None]
    third = turn(loop, "Hi", "Hello", "When?", "Monday.", "Thanks", "Bye")
    assert verdicts(backend, first, second, third) == ["rejected", None, None]
    assert loop.trace(first)["feedback"].items() >= {"source": "behavioural", "kept": second}.items()
    turn(loop, "Hi", "Hello", "When?", "Never.", "Why?", "Because.")
    assert verdicts(backend, first, second) == [None, None]


def test_an_edit_is_a_signal_also_in_a_trimmed_history(backend, loop):
    left = turn(loop, "Wen?", "Pardon?", metadata={"turn": 7})
    turn(loop, "When?", "Monday.", metadata={"turn": 7})
    turn(loop, "When?", "Monday.", "Thanks", "Bye", metadata={"turn": 8})
    assert verdicts(backend, left) == ["rejected"]
    assert loop.trace(left)["feedback"]["behaviour"] == "edited"


def test_the_same_answer_a_retried_call_and_another_prompts_answer_are_no_signal(backend, loop):
    titling = [{"role": "system", "content": "Write a title."}, *said("When?")]
    ids = [
        turn(loop, "When?", "Monday."),
        turn(loop, "When?", "", tool_calls=[call("track")]),
        post(loop, completion="A parcel", messages=titling, conversation_id="c"),
        turn(loop, "When?", "Never.", conversation="another"),
        turn(loop, "When?", "monday."),
        turn(loop, "When?", "Monday.", "Thanks", "Bye"),
    ]
    assert verdicts(backend, *ids) == [None] * 6


def test_a_stuck_loop_is_rejected_but_not_the_turns_after_it(backend, loop):
    steps = [
        {"role": "assistant", "content": "", "tool_calls": [call("track")]},
        {"role": "tool", "content": "?"},
    ]
    stuck = post(loop, messages=said("When?") + steps * 3, labels=["stuck-loop"])
    later = post(loop, messages=said("When?") + steps * 3 + said("Stop"), labels=["stuck-loop"])
    assert verdicts(backend, stuck, later) == ["rejected", None]
