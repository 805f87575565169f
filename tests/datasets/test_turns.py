"""Which answers and tool-call steps an export trains, given what people said of each turn."""

import random
from itertools import product
from types import SimpleNamespace

import pytest

from gateway.ui.exports import preview
from tests.datasets.support import (
    BAD,
    GOOD,
    calls,
    converse,
    corrected,
    judge,
    record,
    result,
    says,
    step,
    system,
    targets,
    user,
)

CHAT = [
    *(user("one"), *step("find"), *step("track"), says("first")),
    *(user("two"), *step("cancel"), says("second")),
    *(user("three"), says("third")),
]
TRL = ("--shape", "trl")
LAYOUTS = list(product(["trl", "openai", "prompt-completion"], ["turn", "conversation"]))


def chat(backend, **verdicts):
    ids = converse(backend, CHAT)
    for name, signal in verdicts.items():
        judge(backend, ids[name], signal)
    return ids


def trained(export, backend, *words):
    return [targets(row) for row in export(backend, "sft", *words)[0]]


def labels(export, backend):
    return [(*targets(row), row["label"]) for row in export(backend, "kto", "--values", "placeholders")[0]]


def test_feedback_on_an_answer_covers_the_steps_of_its_turn(any_backend, export):
    backend = any_backend
    chat(backend, first=GOOD, second=BAD)
    rows, report = export(backend, "sft", "--shape", "openai")
    assert list(map(targets, rows)) == [["find", "track", "first"]]
    assert report["left_out"] == {"merged": 2, "rejected": 2, "unreviewed": 1}
    assert trained(export, backend) == [["find"], ["track"], ["first"]]
    good, bad = ("find", "track", "first"), ("cancel", "second")
    assert labels(export, backend) == [*((name, True) for name in good), *((name, False) for name in bad)]


def test_a_steps_own_verdict_wins_though_it_is_older(backend, export):
    chat(backend, track=BAD, cancel=GOOD, first=GOOD, second=BAD)
    assert trained(export, backend, "--shape", "openai") == [["find", "first"], ["cancel"]]
    assert trained(export, backend, *TRL) == [["find"]]
    expected = {"find": True, "track": False, "first": True, "cancel": True, "second": False}
    assert sorted(labels(export, backend)) == sorted(expected.items())


def test_a_retried_call_does_not_share_the_verdict_of_the_one_before(backend, export):
    retry = calls("find", call_id="call_again")
    messages = [user("one"), *step("find"), retry, result("again"), says("first")]
    record(backend, messages[:2], BAD, conversation_id="chat")
    record(backend, messages, GOOD, conversation_id="chat")
    [row], _ = export(backend, "sft", "--shape", "openai")
    assert [each.get("weight", 1) for each in row["messages"] if each["role"] == "assistant"] == [0, 1, 1]


def test_no_mix_of_verdicts_trains_a_bad_answer_or_loses_a_good_one(backend, export):
    rng, good, bad = random.Random(7), set(), set()
    for number in range(40):
        messages, turns = [], []
        for turn in range(3):
            *steps, answer = names = [f"c{number}t{turn}s{at}" for at in range(rng.randint(1, 3))]
            messages += [
                user(f"q{number}.{turn}"),
                *(each for name in steps for each in step(name)),
                says(answer),
            ]
            turns.append(names)
        ids = converse(backend, messages, f"chat-{number}")
        for *steps, answer in turns:
            of_turn = rng.choice([None, GOOD, GOOD, BAD, corrected(f"{answer}-fixed")])
            for name in (*steps, answer):
                own = of_turn if name == answer else rng.choice([None, None, None, GOOD, BAD])
                judge(backend, ids[name], *filter(None, [own]))
                if own and "correction" in own:
                    good.add(own["correction"])
                    bad.add(name)
                elif own or of_turn:
                    (bad if (own or of_turn) is BAD else good).add(name)
    for shape, rows in LAYOUTS:
        flags = ("--shape", shape, "--rows", rows)
        names = [name for row in trained(export, backend, *flags) for name in row]
        assert names and set(names) <= good
        if shape != "trl":
            assert sorted(names) == sorted(good)
        assert not bad & {
            name for row in trained(export, backend, *flags, "--include-unreviewed") for name in row
        }


@pytest.mark.parametrize("second", [corrected("better"), BAD, None], ids=["corrected", "bad", "unjudged"])
def test_a_row_without_weights_needs_every_earlier_answer_to_be_a_target(backend, export, second):
    chat(backend, first=GOOD, third=GOOD, **{"second": second} if second else {})
    rows, report = export(backend, "sft", *TRL)
    assert (
        {"first"}
        <= {name for row in rows for name in targets(row)}
        <= {"find", "track", "first", "cancel", "better"}
    )
    assert report["left_out"]["unjudged_history"] == 1


def test_what_carries_loss_is_what_the_report_counts(backend, export):
    rng, count = random.Random(11), 0
    for number in range(30):
        messages = [
            each for turn in range(3) for each in (user(f"q{number}.{turn}"), says(f"a{number}.{turn}"))
        ]
        for trace_id in converse(backend, messages, f"chat-{number}").values():
            judge(backend, trace_id, *rng.choice([[], [GOOD], [GOOD], [GOOD], [BAD]]))
            count += 1
    for shape, rows in LAYOUTS:
        made, report = export(backend, "sft", "--shape", shape, "--rows", rows)
        with_loss = {name for row in made for name in targets(row)}
        assert len(with_loss) == report["rows"] + report["left_out"].pop("merged", 0) > 10
        assert len(with_loss) + sum(report["left_out"].values()) == report["traces"] == count


def test_an_answer_that_an_import_gave_no_weight_carries_none(backend, export):
    record(backend, [user("a"), calls("find") | {"weight": 0}, result("find"), says("b")], GOOD)
    assert trained(export, backend) == trained(export, backend, "--shape", "openai") == [["b"]]
    assert trained(export, backend, *TRL) == []


def test_conversation_rows_train_each_answer_once(backend, export):
    chat(backend, first=GOOD, third=GOOD)
    words = ("--rows", "conversation", "--shape")
    assert trained(export, backend, *words, "openai") == [["find", "track", "first", "third"]]
    assert trained(export, backend, *words, "prompt-completion") == [["find", "track", "first"], ["third"]]
    assert trained(export, backend, *words, "trl") == [["find", "track", "first"]]
    everything = ["find", "track", "first", "cancel", "second", "third"]
    assert trained(export, backend, *words, "openai", "--include-unreviewed") == [everything]


@pytest.mark.parametrize(
    "history",
    [
        [system("It is 09:01."), user("Hello"), says("Hi Jane, no.")],
        [user("Hello, with no documents this time"), says("Hi Jane, no.\n")],
        [says("Hi Jane, no.")],
        [user("Hello"), says("Hi [redacted:person:abcd], no.")],
    ],
    ids=["new system prompt", "rewritten question", "trimmed", "redacted later"],
)
def test_a_bad_answer_is_known_in_a_history_that_has_changed(backend, export, history):
    record(
        backend, [system("It is 09:00."), user("Hello"), says("Hi Jane, no.")], BAD, conversation_id="chat"
    )
    record(backend, [*history, user("Why?"), says("Sorry.")], GOOD, conversation_id="chat")
    for flags in ((), ("--include-unreviewed",)):
        assert trained(export, backend, *TRL, *flags) == []
        assert trained(export, backend, "--shape", "openai", "--rows", "conversation", *flags) == [["Sorry."]]


def test_a_bad_answer_is_known_without_a_conversation_id_and_outside_the_filters(backend, export):
    record(backend, [user("a"), says("no")], BAD)
    record(backend, [user("a"), says("no"), user("b"), says("yes")], GOOD)
    record(backend, [user("c"), says("no")], BAD, conversation_id="chat")
    record(
        backend, [user("c"), says("no"), user("d"), says("yes")], GOOD, conversation_id="chat", labels=["vip"]
    )
    flags = (*TRL, "--include-unreviewed")
    assert trained(export, backend, *flags) == trained(export, backend, *flags, "--label", "vip") == []


def test_a_bad_answer_is_not_joined_to_what_continues_it(backend, export):
    record(backend, [user("a"), says("No")], BAD, conversation_id="chat")
    record(backend, [user("a"), says("No"), says(", never.")], GOOD, conversation_id="chat")
    assert trained(export, backend, "--shape", "openai") == []


def test_a_repeated_question_follows_the_latest_judgement(backend, export):
    older, newer = (record(backend, [user("When?"), says(text)]) for text in ("Monday", "Tuesday"))
    judge(backend, newer, GOOD)
    judge(backend, older, GOOD)
    assert trained(export, backend) == [["Monday"]]
    record(backend, [user("When?"), says("Monday")], BAD)
    assert trained(export, backend) == [["Tuesday"]]
    assert sorted(labels(export, backend)) == [("Monday", False), ("Tuesday", True)]


def test_the_same_words_under_another_prompt_or_later_on_are_another_answer(backend, export):
    for prompt, signal in (("Be kind.", GOOD), ("Be brief.", GOOD), ("Refuse.", BAD)):
        record(backend, [system(prompt), user("When?"), says("Monday")], signal, conversation_id="same")
    assert trained(export, backend) == [["Monday"]] * 2
    again = [user("Go on"), *step("test"), says("failed"), user("Go on"), *step("test"), says("passed")]
    record(backend, again[:4], GOOD, conversation_id="chat")
    record(backend, again, GOOD, conversation_id="chat")
    assert trained(export, backend, "--shape", "openai")[:2] == [["test", "failed"], ["test", "passed"]]


def test_a_pair_goes_once_its_worse_answer_is_accepted(backend, export):
    record(backend, [user("When?"), says("Monday")], corrected("Tuesday"))
    assert len(export(backend, "dpo")[0]) == 1
    record(backend, [user("When?"), says("Monday")], GOOD)
    assert export(backend, "dpo")[0] == []


@pytest.mark.parametrize(
    ("question", "answer", "correction"),
    [
        ("Where?", "To [redacted:address:aaaa].", "To [redacted:address:bbbb]."),
        ("[redacted:email:aaaa] or [redacted:email:bbbb]?", "[redacted:email:aaaa]", "[redacted:email:bbbb]"),
        ("Code?", "if a:\nreturn b", "if a:\n    return b"),
        ("Code?", "return b", "    return b"),
    ],
)
def test_kto_keeps_the_no_when_only_an_address_or_indentation_differs(
    backend, export, question, answer, correction
):
    record(backend, [user(question), says(answer)], corrected(correction))
    assert labels(export, backend) == [(answer, False), (correction, True)]
    assert len(export(backend, "dpo", "--values", "placeholders")[0]) == 1


def test_grpo_takes_the_ground_truth_or_else_the_correction_or_the_accepted_answer(backend, export):
    signals = [corrected("5", ground_truth="4"), BAD | {"ground_truth": "6"}, corrected("7"), GOOD, BAD]
    for number, signal in enumerate(signals):
        record(backend, [user(f"Sum {number}"), says("8")], signal)
    rows, report = export(backend, "grpo")
    assert rows == [{"prompt": [user(f"Sum {at}")], "ground_truth": truth} for at, truth in enumerate("4678")]
    assert report["left_out"] == {"rejected": 1}


def test_grpo_takes_the_ground_truth_of_an_imported_row_that_was_judged_later(backend, export):
    for number, signal in enumerate((BAD, corrected("5"))):
        record(backend, [user(f"Sum {number}"), says("8")], signal, metadata={"ground_truth": "4"})
    assert [row["ground_truth"] for row in export(backend, "grpo")[0]] == ["4", "5"]


def test_a_preview_counts_rows_and_shows_one(backend):
    record(backend, [user("Who?"), says("[redacted:person:abcd]")], GOOD)
    record(backend, [user("What?"), says("That.")])
    shown = preview(SimpleNamespace(backend=backend, query={"values": "placeholders"}))
    assert (shown["traces"], shown["rows"], targets(shown["sample"])) == (2, 1, ["[redacted:person:abcd]"])
    assert [(each["reason"], each["count"]) for each in shown["left_out"]] == [("unreviewed", 1)]
    assert "--values surrogates" in shown["warnings"][0]
