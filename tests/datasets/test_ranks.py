"""Whose feedback decides what an export takes, and which answers make a pair."""

import pytest

from tests.datasets.support import (
    BAD,
    GOOD,
    converse,
    corrected,
    judge,
    record,
    reviewers,
    says,
    step,
    targets,
    user,
)

WITHDRAWN = {"verdict": "withdrawn"}


def answered(backend, answer, *signals, question="When?", **more):
    return record(backend, [user(question), says(answer)], *signals, **more)


def scored(source, score):
    return {"verdict": "scored", "source": source, "score": score}


def trained(export, backend, *words):
    return [name for row in export(backend, "sft", *words)[0] for name in targets(row)]


def pairs(export, backend, *words):
    return [
        (row["chosen"][0]["content"], row["rejected"][0]["content"])
        for row in export(backend, "dpo", *words)[0]
    ]


@pytest.mark.parametrize(
    ("answer", "later"),
    [
        *((None, each) for each in (GOOD, WITHDRAWN, corrected("Never"), reviewers(WITHDRAWN, "bo"))),
        *(("Monday", GOOD), ("Monday", WITHDRAWN), ("Tuesday", BAD), ("Tuesday", corrected("Never"))),
        *(("Friday", GOOD), ("Friday", BAD)),
    ],
)
def test_nobody_of_a_lower_rank_overrules_a_reviewer(backend, export, later, answer):
    first = answered(backend, "Monday", reviewers(corrected("Tuesday")))
    judge(backend, answered(backend, answer) if answer else first, later)
    assert trained(export, backend) == ["Tuesday"]
    assert pairs(export, backend) == [("Tuesday", "Monday")]
    kto = [(*targets(row), row["label"]) for row in export(backend, "kto")[0]]
    assert kto == [("Monday", False), ("Tuesday", True)]
    assert [row["ground_truth"] for row in export(backend, "grpo")[0]] == ["Tuesday"]


def test_a_reviewers_no_holds_against_a_thumb_elsewhere_until_it_is_withdrawn(backend, export):
    first = answered(backend, "Monday", reviewers(BAD))
    answered(backend, "Monday", GOOD)
    assert trained(export, backend) == []
    judge(backend, first, reviewers(WITHDRAWN))
    assert trained(export, backend) == ["Monday"]


def test_a_reviewers_verdict_on_a_turn_outranks_a_thumb_on_its_step(backend, export):
    ids = converse(backend, [user("a"), *step("find"), says("b")])
    judge(backend, ids["b"], reviewers(BAD))
    judge(backend, ids["find"], GOOD)
    assert trained(export, backend) == []


def test_scores_count_by_their_band_and_their_source(backend, export):
    cases = {
        "high": [scored("judge", 0.8)],
        "middle": [scored("judge", 0.5)],
        "low": [scored("judge", 0.3)],
        "valid": [scored("verifier", 1)],
        "valid but wrong": [scored("verifier", 1), scored("judge", 0.7)],
        "kept": [GOOD | {"source": "behavioural"}],
        "abandoned": [BAD | {"source": "behavioural"}],
        "vouched for": [GOOD, scored("judge", 0)],
    }
    for name, signals in cases.items():
        answered(backend, name, *signals, question=name)
    left_out = {"uncertain": 1, "rejected": 2, "disputed": 1, "untrusted": 1}
    assert export(backend, "sft")[1]["left_out"] == left_out
    assert trained(export, backend) == ["high", "valid", "vouched for"]
    assert trained(export, backend, "--trust", "verifier") == ["valid", "vouched for"]
    assert trained(export, backend, "--trust", "human") == ["vouched for"]
    everything = ["high", "valid", "kept", "vouched for"]
    assert trained(export, backend, "--trust", "behavioural") == everything
    assert trained(export, backend, "--trust", "human", "--include-unreviewed") == everything
    assert [targets(row) for row in export(backend, "kto")[0] if not row["label"]] == [["low"]]


def test_an_outcome_speaks_for_each_turn_that_has_no_signal_of_its_own(backend, export):
    for name, outcome in (("solved", GOOD), ("failed", BAD)):
        messages = [user("Go"), *step("find"), says(f"{name} 1"), user("b"), says(f"{name} 2")]
        ids = converse(backend, [*messages, user("c"), says(f"{name} 3")], name, labels=[name])
        judge(backend, ids[f"{name} 2"], BAD if outcome is GOOD else GOOD)
        judge(backend, ids[f"{name} 3"], outcome | {"scope": "conversation"})
    expected = ["find", "solved 1", "solved 3", "failed 2"]
    assert trained(export, backend) == trained(export, backend, "--include-unreviewed") == expected


def test_a_good_and_a_bad_answer_to_one_question_make_a_pair(any_backend, export):
    answered(any_backend, "Monday", GOOD, model="old")
    answered(any_backend, "No idea", BAD, model="new")
    answered(any_backend, "Go away", BAD, question="Why?")
    assert pairs(export, any_backend) == [("Monday", "No idea")]
    assert export(any_backend, "dpo")[1]["left_out"] == {"merged": 1, "no_correction": 1}


def test_answers_about_what_a_trace_does_not_show_make_no_pair(backend, export):
    answered(backend, "A cat", GOOD, question="What is this?\n[image]")
    answered(backend, "A dog", BAD, question="What is this?\n[image]")
    assert pairs(export, backend) == []


def test_both_sides_of_a_pair_speak_of_the_same_person(backend, export):
    for full, first, verdict, signal in (("aaaa", "bbbb", "Yes", GOOD), ("cccc", "dddd", "No", BAD)):
        notes = {
            f"person:{full}": {"form": "full", "entity": full},
            f"person:{first}": {"form": "first", "entity": full},
        }
        text = f"{verdict} [redacted:person:{first}] [redacted:person:{full}]"
        answered(
            backend, text, signal, question=f"I am [redacted:person:{full}]", metadata={"placeholders": notes}
        )
    [(chosen, rejected)] = pairs(export, backend)
    assert chosen.split()[1:] == rejected.split()[1:]


def test_a_regenerated_answer_pairs_only_if_behaviour_is_trusted(backend, export):
    answered(backend, "No idea", BAD | {"source": "behavioural"}, conversation_id="chat")
    answered(backend, "Monday", GOOD, conversation_id="chat")
    assert pairs(export, backend) == []
    assert pairs(export, backend, "--trust", "behavioural") == [("Monday", "No idea")]


def test_each_models_answers_can_be_chosen(backend, export):
    answered(backend, "Monday", GOOD, model="old")
    answered(backend, "On Monday", GOOD, model="new")
    messages = [user("a"), *step("route"), says("b")]
    record(backend, messages[:2], model="old", conversation_id="chat")
    record(backend, messages, GOOD, model="new", conversation_id="chat")
    assert trained(export, backend, "--model", "old") == ["Monday"]
    assert trained(export, backend, "--model", "new") == ["b", "On Monday"]


@pytest.mark.parametrize("model", ["old", "new"])
def test_two_models_that_share_a_conversation_and_a_step_each_keep_it(backend, export, model):
    for each in ("old", "new"):
        judge(backend, converse(backend, [user("a"), *step("find"), says(each)], model=each)[each], GOOD)
    assert trained(export, backend, "--model", model) == ["find", model]
