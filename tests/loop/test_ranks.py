"""Who decides: the rules themselves, and who gets which rank on the routes."""

import secrets

import pytest

from gateway.loop import ranks
from tests.loop.support import KEYS, fields, ids, judge, post


def said(words):
    """`who verdict`, where a number is a score, `!` marks a reviewer, and `*` a whole conversation."""
    signals = []
    for at, (who, verdict) in enumerate(each.split() for each in words.split(",") if each):
        signal = {"verdict": verdict.strip("*"), "created_at": f"{at:02}", "author": who.strip("!")}
        signal |= {"rank": 1} if "!" in who else {"source": who} if who in ranks.SOURCES else {}
        signal |= {"scope": "conversation"} if "*" in verdict else {}
        signals.append(signal | ({"verdict": "scored", "score": float(verdict)} if "." in verdict else {}))
    return signals


@pytest.mark.parametrize(
    ("words", "decided"),
    [
        ("", None),
        ("!ana gold, user bad, user withdrawn", "gold"),
        ("!ana good, !ben bad, !ana good", "accepted"),
        ("!ana good, !ben bad, !ben withdrawn", "accepted"),
        ("!ana good, !ana bad, user gold, !ana withdrawn", "gold"),
        ("!ana good, ana withdrawn, !ben withdrawn", "accepted"),
        ("user good, user withdrawn", None),
        ("user withdrawn, user bad, user shrugged", "rejected"),
        ("user bad, import good, verifier 0.0", "accepted"),
        ("judge 0.8, behavioural bad", "accepted"),
        ("judge 0.3", "rejected"),
        ("judge 0.79", "uncertain"),
        ("verifier 1.0, judge 0.79", "disputed"),
        ("verifier 1.0, judge 0.1, judge 0.9", "accepted"),
        ("verifier 0.0, judge 0.9", "rejected"),
        ("user good, verifier 1.0, judge 0.1", "accepted"),
        ("user good, user bad*", "accepted"),
        ("user good, !ana bad*", "rejected"),
        ("user good, user bad*, user withdrawn*", "accepted"),
    ],
)
def test_the_highest_rank_decides_and_the_newest_within_it(words, decided):
    decision = ranks.decide(said(words))
    assert (decision and decision.verdict) == decided


def test_an_outcome_speaks_for_the_turns_without_a_signal_of_its_rank_until_it_is_withdrawn():
    failed, own, scored, taken_back = said("user bad*, user good, judge 0.9, user withdrawn*")
    outcomes = ranks.outcomes_of([[own], [failed], [scored]])
    verdicts = [ranks.decide(each, outcomes).verdict for each in ([], [own], [scored])]
    assert verdicts == ["rejected", "accepted", "rejected"]
    assert ranks.outcomes_of([[taken_back], [failed]]) == []


def test_filters_and_statistics_follow_the_deciding_signal(loop):
    reviewed, unsure, _ = post(loop), post(loop), post(loop)
    judge(loop, reviewed, verdict="rejected", author="Ana", rank=1)
    judge(loop, reviewed, verdict="accepted", author="visitor")
    judge(loop, unsure, verdict="scored", score=0.5, source="judge")
    assert loop.trace(reviewed)["feedback"]["author"] == "Ana"
    assert ids(loop, signal="bad") == ids(loop, author="ana") == ids(loop, author="visitor") == [reviewed]
    assert (ids(loop, signal="good"), ids(loop, signalled="true")) == ([], [unsure, reviewed])
    assert loop.stats()["feedback"] == {"good": 0, "bad": 1, "corrected": 0, "unreviewed": 1}


def test_an_outcome_reaches_earlier_and_later_turns_until_it_is_withdrawn_or_deleted(loop):
    def verdicts():
        return [loop.trace(each)["verdict"] for each in turns]

    turns = [post(loop, conversation_id="c") for _ in range(3)]
    others = [post(loop, conversation_id="d"), post(loop, conversation_id="c", deployment_id="sales")]
    judge(loop, turns[0], verdict="good")
    outcome = judge(loop, turns[2], verdict="bad", scope="conversation")
    turns.append(post(loop, conversation_id="c"))
    assert verdicts() == ["accepted", "rejected", "rejected", "rejected"]
    assert (ids(loop, signal="bad"), ids(loop, unsignalled="true")) == (turns[:0:-1], others[::-1])
    assert (loop.trace(turns[1])["feedback"], loop.trace(turns[1])["signals"]) == (outcome, [])
    judge(loop, turns[1], verdict="withdrawn", scope="conversation")
    assert verdicts() == ["accepted", None, None, None]
    judge(loop, turns[3], verdict="good", scope="conversation")
    assert verdicts() == ["accepted"] * 4
    loop.delete(turns.pop())
    assert verdicts() == ["accepted", None, None]


@pytest.fixture(scope="module")
def gateway(shared):
    return shared.consent("support")


def send(gateway, trace_id, who, *, page=False, **signal):
    key = {**KEYS, "admin": gateway.admin_key}.get(who)
    headers = ({"X-API-Key": key} if key else {}) | ({"X-Loop-Review": "1"} if page else {})
    return gateway.http.post(f"/api/loop/traces/{trace_id}/signals", json=signal, headers=headers)


def posted(gateway, **more):
    return gateway.admin("POST", "/traces", json=fields(conversation_id=secrets.token_hex(4), **more)).json()[
        "trace_id"
    ]


def read(gateway, trace_id):
    return gateway.admin("GET", f"/traces/{trace_id}").json()["trace"]


@pytest.mark.parametrize(
    ("who", "more", "rank"),
    [
        ("ana", {}, 1),
        ("admin", {"page": True}, 1),
        ("admin", {}, 2),
        ("app", {"page": True, "scope": "conversation"}, 2),
        ("admin", {"page": True, "source": "judge"}, 4),
        ("admin", {"source": "Verifier", "verdict": "scored", "score": 1}, 3),
    ],
)
def test_only_the_page_and_a_reviewers_key_rank_first(gateway, who, more, rank):
    send(gateway, trace_id := posted(gateway), who, **{"verdict": "good"} | more)
    trace = read(gateway, trace_id)
    assert (trace["verdict"], trace["feedback"]["rank"]) == ("accepted", rank)
    assert all(trace["feedback"].get(name) == more.get(name) for name in ("scope", "score"))


def test_a_claim_to_another_rank_is_refused(gateway):
    trace_id = posted(gateway)
    claims = [("app", {"source": "judge"}), ("ana", {"source": "import"}), ("admin", {"rank": 1})]
    answers = [send(gateway, trace_id, who, verdict="good", **claim) for who, claim in claims]
    assert [each.status_code for each in answers] == [403, 403, 400]


def test_a_double_click_is_one_signal_but_a_click_after_a_colleagues_counts(gateway):
    trace_id = posted(gateway)
    for who, verdict in (("ana", "good"), ("ana", "good"), ("ben", "bad"), ("ana", "good")):
        assert send(gateway, trace_id, who, page=True, verdict=verdict).status_code == 200
    trace = read(gateway, trace_id)
    assert (trace["verdict"], [each["author"] for each in trace["signals"]]) == (
        "accepted",
        ["ana", "ben", "ana"],
    )


def test_a_hosted_loops_signals_keep_their_rank(start_gateway, hosted):
    gateway = start_gateway(loop=hosted.settings, reviewers=KEYS).consent("support")
    claim = {"verdict": "good", "metadata": {"loop_gateway_reviewer": True}}
    trace_id = posted(gateway, feedback=claim)
    send(gateway, trace_id, "admin", page=True, verdict="bad")
    send(gateway, trace_id, "admin", **claim)
    hosted.traces[trace_id]["signals"].append({"verdict": "rejected", "author": "ben"})
    assert [each["rank"] for each in read(gateway, trace_id)["signals"]][-3:] == [1, 2, 1]
    assert not any(b'"rank"' in each.body for each in hosted.requests)
    assert sum(b"loop_gateway_reviewer" in each.body for each in hosted.requests) == 1
    for more in ({"scope": "conversation"}, {"source": "judge"}):
        assert send(gateway, trace_id, "admin", verdict="good", **more).status_code == 501
    assert gateway.admin("GET", "/traces?author=ana").status_code == 501
