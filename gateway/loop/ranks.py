"""Who decides what an answer is worth: the highest rank, and the newest signal within it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from gateway.core.values import Json

#: Each verdict that settles an answer, with the word that filters and statistics use for it.
WORDS = {"accepted": "good", "rejected": "bad", "edited": "corrected", "gold": "corrected"}
_VERDICTS = {word: verdict for verdict, word in reversed(WORDS.items())}
SCORED, WITHDRAWN = "scored", "withdrawn"
#: The verdicts of a `Decision` that settle nothing.
UNCERTAIN, DISPUTED = "uncertain", "disputed"
DECIDED = (*WORDS, UNCERTAIN, DISPUTED)
PASSES_AT, FAILS_AT = 0.8, 0.3


class Rank(IntEnum):
    """The lowest number wins."""

    REVIEWER = 1
    PERSON = 2
    VERIFIER = 3
    JUDGE = 4
    BEHAVIOURAL = 5


SOURCES = {
    "human": Rank.PERSON,
    "import": Rank.PERSON,
    "verifier": Rank.VERIFIER,
    "judge": Rank.JUDGE,
    "behavioural": Rank.BEHAVIOURAL,
}


class Decision(NamedTuple):
    #: One of WORDS, or UNCERTAIN, or DISPUTED.
    verdict: str
    rank: Rank
    signal: Json


def decide(signals: Iterable[Json], outcomes: Iterable[Json] = ()) -> Decision | None:
    """From a trace's signals, oldest first, and the `outcomes_of` its conversation."""
    given = [*standing(signals), *outcomes]
    # The sort is stable, so each rank ends with its newest signal about this very answer, if it has one.
    newest = {rank_of(each): each for each in sorted(given, key=lambda each: not is_outcome(each))}
    if not newest:
        return None
    rank = min(newest)
    verdict, judged = _meaning(newest[rank]), newest.get(Rank.JUDGE)
    if (rank, verdict) == (Rank.VERIFIER, "accepted") and judged and _meaning(judged) != "accepted":
        verdict = DISPUTED
    return Decision(verdict, rank, newest[rank])


def outcomes_of(conversation: Iterable[Sequence[Json]]) -> list[Json]:
    """What stands of the signals about a whole conversation, given those of each of its traces."""
    told: list[Json] = []
    for signals in conversation:
        told += filter(is_outcome, standing(signals))
        told += (each for each in signals if is_outcome(each) and each.get("verdict") == WITHDRAWN)
    return standing(sorted(told, key=lambda each: str(each.get("created_at"))))


def rank_of(signal: Json) -> Rank:
    """Only the gateway writes `rank`, since only it knows whose key a signal came with."""
    if signal.get("rank") == Rank.REVIEWER:
        return Rank.REVIEWER
    return SOURCES.get(str(signal.get("source") or "human"), Rank.BEHAVIOURAL)


def is_outcome(signal: Json) -> bool:
    return signal.get("scope") == "conversation"


def may_reach_other_turns(signal: Json) -> bool:
    return is_outcome(signal) or signal.get("verdict") == WITHDRAWN


def stored_verdict(word: str) -> str:
    return _VERDICTS.get(word, word)


def standing(signals: Iterable[Json]) -> list[Json]:
    """Those with a verdict that their author has not taken back."""
    kept: list[Json] = []
    for signal in signals:
        if signal.get("verdict") == WITHDRAWN:
            kept = [each for each in kept if not _takes_back(signal, each)]
        elif _meaning(signal):
            kept.append(signal)
    return kept


def _takes_back(withdrawal: Json, signal: Json) -> bool:
    return (
        rank_of(withdrawal) == rank_of(signal)
        and (withdrawal.get("author") or "") == (signal.get("author") or "")
        and (is_outcome(signal) or not is_outcome(withdrawal))
    )


def _meaning(signal: Json) -> str:
    """Empty for a verdict that only a hosted loop knows."""
    verdict, score = stored_verdict(str(signal.get("verdict"))), signal.get("score")
    if verdict == SCORED and isinstance(score, int | float):
        return "accepted" if score >= PASSES_AT else "rejected" if score <= FAILS_AT else UNCERTAIN
    return verdict if verdict in WORDS else ""
