import time
from collections import Counter

import pytest

from gateway import wire
from gateway.judging import quality, queue, trust
from gateway.privacy import rescan
from tests.judging.support import add_judge, score_all
from tests.loop.support import fields, judge, post


def review(loop, trace_id, verdict):
    judge(loop, trace_id, verdict=verdict, rank=1, author="ana")


def test_the_queue_gives_what_needs_a_person_in_order(backend, loop):
    ids = {name: post(loop, name) for name in ("disputed", "thumbs_down", "uncertain", "regenerated")}
    judge(loop, ids["disputed"], verdict="scored", score=1, source="verifier")
    judge(loop, ids["disputed"], verdict="scored", score=0.5, source="judge")
    judge(loop, ids["thumbs_down"], verdict="bad")
    judge(loop, ids["uncertain"], verdict="scored", score=0.5, source="judge")
    judge(loop, ids["regenerated"], verdict="bad", source="behavioural")
    review(loop, post(loop), "bad")
    fresh = post(loop)
    handed = queue.take(backend.store, "ana", 4)
    assert handed == [{"trace_id": trace_id, "reason": reason} for reason, trace_id in ids.items()]
    assert queue.take(backend.store, "ana", 9) == [*handed, {"trace_id": fresh, "reason": "random"}]


def test_two_reviewers_never_hold_the_same_item_until_one_has_left(backend, loop, monkeypatch):
    for _ in range(10):
        post(loop)
    ana, ben = (queue.take(backend.store, who, 5) for who in ("ana", "ben"))
    assert len({each["trace_id"] for each in ana + ben}) == 10
    assert queue.take(backend.store, "ana", 5, seat="another browser") == []
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 7200)
    assert queue.take(backend.store, "cy", 2) == [ana[4], ben[4]]


def test_one_in_five_is_random_however_many_are_asked_for(backend, loop):
    for _ in range(10):
        post(loop)
    assert [each["reason"] for each in queue.take(backend.store, "ana", 50)] == [
        *["unjudged"] * 4,
        "random",
    ] * 2


def test_a_skipped_item_comes_back_later_and_a_random_one_stays_in_the_sample(backend, loop, monkeypatch):
    for _ in range(6):
        post(loop)
    handed = queue.take(backend.store, "ana", 5)
    assert not queue.skip(backend.store, "ben", handed[0]["trace_id"])
    assert all(queue.skip(backend.store, "ana", each["trace_id"]) for each in handed)
    [last] = queue.take(backend.store, "ana", 1)
    assert last not in handed
    assert quality.quality(backend, {})["waiting"] == 1
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 7200)
    assert queue.take(backend.store, "ben", 1) == [{"trace_id": handed[4]["trace_id"], "reason": "random"}]


def test_only_the_random_fifth_measures_quality_and_leaks(local, store_settings):
    loop, drawn, reasons = local.loop, [], Counter()
    for number in range(30):
        post(loop, f"Ask zorblat{number}x", labels=["billing"])
    for _ in range(20):
        [item] = queue.take(local.store, "ana", 1)
        reasons[item["reason"]] += 1
        drawn += [item["trace_id"]] * (item["reason"] == "random")
        review(loop, item["trace_id"], "good" if item["trace_id"] in drawn[1:] else "bad")
    assert reasons == {"unjudged": 16, "random": 4}
    missed = loop.trace(drawn[0])["messages"][0]["content"].split()[1]
    rescan.Rescan(local, rescan.values_of(local.store.keyed.secret, [missed]), everything=False).run("ana")
    told = quality.quality(local, {})
    assert [(told[name]["n"], told[name]["rate"]) for name in ("good", "leaks")] == [(4, 0.75), (4, 0.25)]
    assert told.pop("waiting") == 0
    for by, name in (("label", "billing"), ("model", "small-1"), ("source", "support")):
        assert quality.quality(local, {}, by)["groups"] == [{"name": name, **told}]
    assert quality.quality(local, {"deployment_id": "sales"})["good"]["rate"] is None


@pytest.mark.parametrize("at_once", [10, 100])
def test_quality_holds_where_reviewers_read_most_answers_and_the_doubtful_first(local, at_once):
    backend, loop = local, local.loop
    bodies = [fields(feedback={"verdict": "bad" if number % 2 else "good"}) for number in range(100)]
    truth = {
        receipt.trace_id: body["feedback"]["verdict"]
        for body, receipt in zip(bodies, loop.post(list(map(wire.dumps, bodies))), strict=True)
    }
    for _ in range(100 // at_once):
        for item in queue.take(backend.store, "ana", at_once):
            review(loop, item["trace_id"], truth[item["trace_id"]])
    good = quality.quality(backend, {})["good"]
    # The draws of what nobody had read would alone give about 0.85.
    assert good["n"] > 50 and 0.45 < good["rate"] < 0.7


def test_an_outcome_sends_its_conversations_turns_to_the_queue(backend, loop):
    turns = [post(loop, question, conversation_id="c") for question in ("One?", "Two?")]
    judge(loop, turns[1], verdict="bad", scope="conversation")
    assert queue.take(backend.store, "ana", 2) == [
        {"trace_id": it, "reason": "thumbs_down"} for it in turns[::-1]
    ]


def test_a_judge_that_disagrees_with_thirty_reviews_loses_trust(local):
    backend, loop = local, local.loop
    ids = [post(loop, completion=("Good", "Bad")[number % 2]) for number in range(30)]
    lenient, right = add_judge(backend, name="lenient"), add_judge(backend, name="right")
    score_all(backend, lenient, lambda trace: 0.8)
    score_all(backend, right, lambda trace: int(trace["completion"] == "Good"))
    judge(loop, ids[0], verdict="good")  # An end user is no reviewer.
    for number, trace_id in list(enumerate(ids))[::-1]:
        with backend.store.read() as db:
            assert not trust.distrusted(db)
        review(loop, trace_id, ("good", "bad")[number % 2])
    with backend.store.read() as db:
        assert [each["agreement"] for each in trust.judges(db)] == [
            {"n": 30, "kappa": 0, "false_pass": 15, "false_fail": 0},
            {"n": 30, "kappa": 1, "false_pass": 0, "false_fail": 0},
        ]
    assert add_judge(backend, name="lenient", model="other")["id"] == lenient["id"]
    stricter = add_judge(backend, name="lenient", instructions="Be strict.")
    with backend.store.read() as db:
        assert trust.distrusted(db) == {lenient["id"]} != {stricter["id"]}
