"""Which rows a conversation gives, for each way of training, and why its other answers give none."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.datasets.conversations import Answer, Conversation, Trace, Worse
from gateway.datasets.messages import Said, reply
from gateway.datasets.options import Options, Reason
from gateway.datasets.rivals import Rival
from gateway.datasets.verdicts import Verdict, Verdicts
from gateway.loop.ranks import Rank

#: Given an answer, its tools and the messages before it: why no model should learn to give it, if so.
Check = Callable[[Said, Said, list[Said]], Reason | None]

#: Below every rank.
_UNREVIEWED = -9
_OF_THE_ANSWER = (Reason.REJECTED, Reason.UNCERTAIN, Reason.DISPUTED, Reason.TRUNCATED, Reason.UNGROUNDED)
NO_ANSWER = Said.of(reply(""))


class Row(NamedTuple):
    messages: list[Said]
    tools: Said
    #: The indexes of the messages that carry loss. The last message is one.
    targets: list[int]
    #: False for an answer to learn to avoid.
    good: bool = True
    #: For a pair, the answer that the last message is better than.
    rejected: Said | None = None
    #: For GRPO, where there are judges: the rubric that scores an answer, which is empty beside a right one.
    rubric: str | None = None


class Example(NamedTuple):
    row: Row
    trace: Trace
    #: Its last target, and how firmly that was judged. Repeats are folded by these.
    answer: Answer
    strength: tuple[int, int, float] = (_UNREVIEWED, 0, 0)
    #: The other traces whose answers carry loss in it.
    merged: tuple[Trace, ...] = ()
    rival: Rival | None = None


class LeftOut(NamedTuple):
    trace: Trace
    reason: Reason


class RowPicker:
    """For one conversation. `rivals` holds, by trace id, a bad answer that was given to its question."""

    def __init__(self, options: Options, verdicts: Verdicts, check: Check, rivals: dict[str, Rival]) -> None:
        self._options, self._verdicts, self._check, self._rivals = options, verdicts, check, rivals
        self._lowest_rank = options.lowest_rank
        self._flaws: dict[tuple[int, Said], Reason | None] = {}
        #: The places of the answers that longer traces' rows have trained, each with its label.
        self._taught: set[tuple[int, bool]] = set()
        self._with_a_row: set[Trace] = set()

    def pick(self, conversation: Conversation) -> Iterator[Example | LeftOut]:
        options = self._options
        one_each = options.shape == "prompt-completion" and options.rows == "turn"
        sft = self._step_by_step if one_each else self._whole
        make = {"sft": sft, "kto": self._labelled, "dpo": self._pair, "grpo": self._problem}[options.method]
        # Longest first, so that an answer is trained within the row that goes furthest.
        for trace in sorted(conversation.selected, key=lambda trace: -len(trace.prompt)):
            has_answer = trace.best.said.words or (options.method == "grpo" and trace.ground_truth)
            if not trace.available:
                yield LeftOut(trace, Reason.UNAVAILABLE)
            elif not has_answer or not any(said.words for said in trace.prompt):
                is_wanted = trace.feedback or options.unreviewed
                yield LeftOut(trace, Reason.EMPTY if is_wanted else Reason.UNREVIEWED)
            else:
                yield from (LeftOut(trace, e) if isinstance(e, Reason) else e for e in make(trace))

    def _step_by_step(self, trace: Trace) -> Iterator[Example | Reason]:
        obstacle = self._obstacle(trace, trace.best)
        for step in self._steps_without_a_row(trace):
            if not (its := self._obstacle(trace, step)):
                yield self._example(trace, [step])
            elif its in (Reason.UNGROUNDED, Reason.INVALID_CALL):
                yield its
        yield obstacle or self._example(trace, [trace.best])

    def _whole(self, trace: Trace) -> Iterator[Example | Reason]:
        """A row for a whole turn or conversation."""
        options, last = self._options, trace.best
        if obstacle := self._obstacle(trace, last):
            yield obstacle
        elif (last.place, True) in self._taught:
            yield from [Reason.MERGED] * (trace not in self._with_a_row)
        elif options.trains_history and any(self._obstacle(trace, e, forced=True) for e in trace.history):
            yield Reason.UNJUDGED_HISTORY
        else:
            new = [
                each
                for each in trace.history
                if (each.turn == last.turn or options.rows == "conversation")
                and (options.trains_history or not self._obstacle(trace, each))
                and self._is_new(each, True)
            ]
            targets = [*(trace.history if options.trains_history else new), last]
            runs = _unbroken(targets, trace.history) if options.shape == "prompt-completion" else [targets]
            examples = [self._example(trace, run) for run in runs]
            self._with_a_row.update(each.trace for each in examples)
            yield from examples

    def _labelled(self, trace: Trace) -> Iterator[Example | Reason]:
        for step in self._steps_without_a_row(trace):
            if (made := self._yes_or_no(trace, step)) not in (Reason.UNREVIEWED, Reason.UNTRUSTED):
                yield made
        # A gold answer says nothing about the model's.
        is_bad = trace.feedback and trace.feedback.verdict in ("edited", "rejected")
        if is_bad and trace.best.key != trace.answer.key and trace.answer.said.words:
            yield self._yes_or_no(trace, trace.answer)
        yield self._yes_or_no(trace, trace.best)

    def _yes_or_no(self, trace: Trace, answer: Answer) -> Example | Reason:
        verdict = self._verdicts.on(answer).verdict
        if verdict and verdict.fault is Reason.REJECTED and not verdict.borrowed:
            return self._distrust(verdict) or self._example(trace, [answer], good=False)
        return self._obstacle(trace, answer) or self._example(trace, [answer])

    def _pair(self, trace: Trace) -> Iterator[Example | Reason]:
        obstacle, rejected = self._obstacle(trace, trace.best), self._rejected_side(trace)
        if obstacle is Reason.UNREVIEWED and rejected is trace.worse:  # The user went on from it.
            obstacle = self._flaw(trace, trace.best)
        if obstacle:
            yield Reason.NO_CORRECTION if obstacle is Reason.REJECTED else obstacle
        elif isinstance(rejected, Reason):
            yield rejected
        elif self._options.shape == "openai" and trace.history:
            yield Reason.MULTI_TURN
        else:
            example = self._example(trace, [trace.best])
            yield example._replace(
                row=example.row._replace(rejected=rejected.said),
                rival=rejected if isinstance(rejected, Rival) else None,
                merged=(rejected.trace,) if isinstance(rejected, Worse) and rejected.trace else (),
            )

    def _rejected_side(self, trace: Trace) -> Answer | Worse | Rival | Reason:
        corrected = trace.best.key != trace.answer.key and not trace.on_candidate
        own = self._verdicts.on(trace.answer).verdict
        if corrected and trace.answer.said.words and own and own.fault is Reason.REJECTED:
            return trace.answer
        worse = trace.worse
        if worse and worse.rank <= self._lowest_rank and worse.said.words not in ("", trace.best.said.words):
            return worse
        if corrected:
            lacking = Reason.DUPLICATE if trace.answer.said.words else Reason.EMPTY
        else:
            by_a_person = trace.correction and not trace.on_candidate
            lacking = Reason.SAME_AS_ANSWER if by_a_person else Reason.NO_CORRECTION
        return self._rivals.get(trace.id, lacking)

    def _problem(self, trace: Trace) -> Iterator[Example | Reason]:
        """What a judge has accepted is no answer to match word for word, so its rubric goes in its place."""
        truth, verdict = trace.ground_truth, self._verdicts.on(trace.best).verdict
        if truth:  # It holds whether or not the answer was right.
            obstacle = self._distrust(verdict) or self._check(truth, trace.tools, trace.prompt)
        elif not (obstacle := self._obstacle(trace, trace.best)):
            truth = None if trace.rubric and verdict and verdict.rank >= Rank.JUDGE else trace.best.said
        by_graders = Rank.VERIFIER in trace.rejected_by and self._lowest_rank >= Rank.VERIFIER
        by_judge = trace.rubric and self._lowest_rank >= Rank.JUDGE
        if obstacle in _OF_THE_ANSWER and trace.feedback and (by_graders or by_judge):
            truth = obstacle = None  # A hard question is worth asking, though its answer was no good.
        if obstacle or trace.best.said.calls:
            yield obstacle or Reason.NEEDS_TOOLS
        else:
            example = self._example(trace, [trace.best._replace(said=truth or NO_ANSWER)])
            rubric = trace.rubric if by_judge and not truth else None if trace.rubric is None else ""
            strength = example.strength if truth else (_UNREVIEWED, 0, trace.created_at)
            yield example._replace(row=example.row._replace(rubric=rubric), strength=strength)

    def _obstacle(self, trace: Trace, answer: Answer, *, forced: bool = False) -> Reason | None:
        """Why it may not carry loss as a good answer. `forced` is for a shape that can't spare it."""
        origin, verdict = self._verdicts.on(answer)
        if verdict and verdict.fault:
            return Reason.DUPLICATE if verdict.borrowed else verdict.fault
        if distrust := self._distrust(verdict._replace(teaches=True) if verdict and forced else verdict):
            if not self._options.unreviewed:
                return Reason.DUPLICATE if verdict and verdict.borrowed and trace.feedback else distrust
            # With no trace to its name, it may be a bad answer that the app or the redactor has altered.
            if not origin and not verdict and self._verdicts.has_faults:
                return distrust
            if origin and any(origin.rejected_by.values()):
                return distrust
        is_greeting = not origin and not trace.prompt[answer.turn].words
        if not answer.said.trainable or (is_greeting and not forced):
            return Reason.UNREVIEWED
        if origin and self._options.filters.get("model", origin.model) != origin.model:
            return Reason.UNREVIEWED
        return self._flaw(trace, answer)

    def _flaw(self, trace: Trace, answer: Answer) -> Reason | None:
        """What is wrong with it, however it was judged."""
        origin = self._verdicts.on(answer).origin
        if origin and origin.cut and answer.said.words == origin.answer.said.words:
            return Reason.TRUNCATED
        if (known := (answer.key, answer.said)) not in self._flaws:
            self._flaws[known] = self._check(answer.said, trace.tools, trace.prompt[: answer.at])
        return self._flaws[known]

    def _distrust(self, verdict: Verdict | None) -> Reason | None:
        if not verdict or not verdict.teaches:
            return Reason.UNREVIEWED
        return Reason.UNTRUSTED if verdict.rank > self._lowest_rank else None

    def _steps_without_a_row(self, trace: Trace) -> Iterator[Answer]:
        """Those of its turn that no selected trace ends with. It is the better witness of its own step."""
        for step in trace.history:
            if step.turn == trace.answer.turn:
                origin, verdict = self._verdicts.on(step)
                if not (origin and origin.selected) and self._is_new(step, not (verdict and verdict.fault)):
                    yield step

    def _example(self, trace: Trace, targets: list[Answer], *, good: bool = True) -> Example:
        last = targets[-1]
        origin, verdict = self._verdicts.on(last)
        owner = trace if last.at == len(trace.prompt) or not origin else origin
        origins = (self._verdicts.on(each).origin for each in targets[:-1])
        merged = tuple(each for each in origins if each and each is not owner)
        row = Row([*trace.prompt[: last.at], last.said], trace.tools, [each.at for each in targets], good)
        trusted = verdict and not self._distrust(verdict)
        strength = verdict.strength if verdict and trusted else (_UNREVIEWED, 0, trace.created_at)
        return Example(row, owner, last, strength, merged)

    def _is_new(self, answer: Answer, good: bool) -> bool:
        new = (answer.place, good) not in self._taught
        self._taught.add((answer.place, good))
        return new


def _unbroken(targets: list[Answer], history: list[Answer]) -> list[list[Answer]]:
    """A completion is trained whole, so it ends before any answer that is no target."""
    wanted, runs = {each.at for each in targets}, [list[Answer]()]
    for answer in (*history, targets[-1]):
        runs[-1].append(answer) if answer.at in wanted else runs.append([])
    return list(filter(None, runs))
