"""What each answer and step is worth, given the feedback on it, on its turn, and on its twins elsewhere."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gateway.datasets.conversations import Answer, Conversation, Feedback, Trace
from gateway.datasets.messages import Said, trimmed
from gateway.datasets.options import Reason

#: What a verdict is about. Within a rank the closer one wins, though it is older.
_CONVERSATION, _TURN, _ANSWER = range(3)
_DOUBTS = (Reason.UNCERTAIN, Reason.DISPUTED, Reason.JUDGE_DISAGREES)
_FAULTS = {"accepted": None} | {str(each): each for each in _DOUBTS}


class Verdict(NamedTuple):
    #: The rank negated, closeness and time. The greatest decides.
    strength: tuple[int, int, float]
    #: What is wrong with the answer, and with the steps that led to it. None if they are good.
    fault: Reason | None
    steps_fault: Reason | None
    #: False where it may only keep an answer out, because the filters don't select its trace.
    teaches: bool
    #: Whether it was given in another trace of the same question.
    borrowed: bool = False

    @property
    def rank(self) -> int:
        return -self.strength[0]


class Judged(NamedTuple):
    #: The trace in which the answer was given, if that was recorded.
    origin: Trace | None
    verdict: Verdict | None


def given(trace: Trace) -> Iterator[tuple[Answer, Verdict | None]]:
    """A trace's answer and its correction, each with what the trace's own feedback says of it."""
    verdict = trace.feedback and _verdict(trace.feedback, trace.selected)
    if trace.on_candidate and trace.correction:
        yield trace.correction, _verdict(trace.on_candidate, trace.selected)
    elif verdict and trace.correction:  # It builds on the steps before it, so they stand.
        verdict = verdict._replace(steps_fault=None)
        yield trace.correction, verdict._replace(fault=None)
    if not trace.correction or trace.correction.key != trace.answer.key:
        yield trace.answer, verdict


def is_shared(answer: Answer, verdict: Verdict) -> bool:
    """Whether it holds wherever the question is asked. A run that failed may have begun as good ones do."""
    return not answer.said.calls or verdict.strength[1] == _ANSWER


class Verdicts:
    """Those of one conversation. `elsewhere` gives the strongest that any trace holds against an answer."""

    def __init__(self, conversation: Conversation, elsewhere: Callable[[Answer], Verdict | None]) -> None:
        self._elsewhere = elsewhere
        self._outcome = conversation.outcome and _verdict(conversation.outcome, teaches=True)
        self._by_place: dict[Any, Judged] = {}
        self._by_words: dict[Any, Judged] = {}
        self._of_turn: dict[int, Verdict] = {}
        self._known: dict[tuple[int, int], Judged] = {}
        #: Whether any of its answers is known not to be good.
        self.has_faults = False
        every = [(trace, *each) for trace in conversation.traces for each in given(trace)]
        for trace, answer, verdict in every:
            judged = Judged(trace, verdict)
            self.has_faults |= bool(verdict and verdict.fault)
            for key in ((answer.place, answer.question), answer.place):
                self._by_place[key] = _as_one(self._by_place.get(key, judged), judged)
            words = _words(answer.said)  # Words alone may be another answer's, so expect the worst.
            self._by_words[words] = min(judged, self._by_words.get(words, judged), key=_goodness)
        for trace, answer, verdict in every:
            steps = [each for each in trace.history if each.turn == answer.turn]
            ends_its_turn = not answer.said.calls and not (trace.on_candidate and answer is trace.correction)
            if steps and ends_its_turn and (verdict := self._or_elsewhere(answer, verdict)):
                rank, closeness, at = verdict.strength
                strength = (rank, min(closeness, _TURN), at)
                cover = verdict._replace(strength=strength, fault=verdict.steps_fault)
                for step in steps:
                    self._of_turn[step.place] = _strongest(cover, self._of_turn.get(step.place)) or cover

    def on(self, answer: Answer) -> Judged:
        if not (judged := self._known.get((answer.place, answer.key))):
            judged = self._known[answer.place, answer.key] = self._weigh(answer)
        return judged

    def _weigh(self, answer: Answer) -> Judged:
        # Apps rewrite their prompts, and the questions in their history.
        near = self._by_place.get(answer.place) or self._by_words.get(_words(answer.said))
        origin, own = self._by_place.get((answer.place, answer.question)) or near or (None, self._outcome)
        for part in answer.said.parts[:-1]:
            if (prefill := self._by_words.get((trimmed(part),))) and _goodness(prefill) < 0:
                return Judged(origin, prefill.verdict)
        of_turn = self._of_turn.get(answer.place) or self._of_turn.get(origin.answer.place if origin else 0)
        verdict = _strongest(own or (near and near.verdict), of_turn)
        return Judged(origin, self._or_elsewhere(answer, verdict))

    def _or_elsewhere(self, answer: Answer, verdict: Verdict | None) -> Verdict | None:
        other = self._elsewhere(answer)
        if not other or (verdict and (other.strength <= verdict.strength or other.fault == verdict.fault)):
            return verdict
        return other


def _verdict(feedback: Feedback, teaches: bool) -> Verdict:
    fault = _FAULTS.get(feedback.verdict, Reason.REJECTED)
    closeness = _CONVERSATION if feedback.is_outcome else _ANSWER
    return Verdict((-feedback.rank, closeness, feedback.at), fault, fault, teaches)


def _strongest(one: Verdict | None, other: Verdict | None) -> Verdict | None:
    if not one or not other:
        return one or other
    if one.fault == other.fault and one.teaches != other.teaches:
        return one if one.teaches else other
    return other if other.strength > one.strength else one


def _as_one(earlier: Judged, later: Judged) -> Judged:
    """For an answer that was given twice in one place: on a retry, or by two models."""
    origin = later.origin if later.origin and later.origin.selected else earlier.origin
    return Judged(origin, _strongest(later.verdict, earlier.verdict))


def _goodness(judged: Judged) -> int:
    return 0 if not judged.verdict else -1 if judged.verdict.fault else 1


def _words(said: Said) -> tuple[str, ...]:
    return said.words, *(call["id"] for call in said.calls)
