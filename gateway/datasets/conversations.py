"""A conversation as an export needs it: its traces, each with its answers and the feedback that decides."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from gateway.core.keyed import USER_LABEL, Keyed
from gateway.core.values import Json, iso
from gateway.datasets.messages import Messages, Said, name_of, reply
from gateway.datasets.options import Reason
from gateway.datasets.scores import Judges, scores_by_rank
from gateway.delivery.feedback import conversation_of
from gateway.loop import paging, ranks
from gateway.wire.jsonio import obj, objects, string

_CUT = ("length", "max_tokens", "max_output_tokens")


class Answer(NamedTuple):
    """An assistant's message, where it stands. It may be a step: a tool call on the way to a turn's end."""

    said: Said
    #: Its index in the trace's messages, and that of the user's message which began its turn.
    at: int
    turn: int
    #: The same within a conversation, though its system prompt changes or its start is trimmed.
    place: int
    #: For all that came before it, and for that with the answer. Both are the same in any conversation that
    #: differs only in spacing, call ids and placeholders' suffixes.
    question: int
    key: int


class Feedback(NamedTuple):
    #: One of a `ranks.Decision`, or `judge_disagrees`.
    verdict: str
    rank: int
    at: float
    #: Whether it is about the whole conversation.
    is_outcome: bool


class Worse(NamedTuple):
    """What a trace's best answer was preferred to, by scores or by the user."""

    said: Said
    rank: int
    #: The other trace that it was given in, if it was.
    trace: "Trace | None" = None


@dataclass(eq=False)
class Trace:
    id: str
    created_at: float
    model: str
    users: list[str]
    #: Whether the export's filters select it. If not, it is read only for what it says of those they do.
    selected: bool
    available: bool
    cut: bool
    tools: Said
    prompt: list[Said]
    history: list[Answer]
    answer: Answer
    feedback: Feedback | None = None
    #: What takes the answer's place: a person's correction or, with its own feedback, the best candidate.
    correction: Answer | None = None
    on_candidate: Feedback | None = None
    has_candidates: bool = False
    worse: Worse | None = None
    ground_truth: Said | None = None
    #: Where no person has spoken: the ranks that have, each with whether it rejects the answer.
    rejected_by: dict[int, bool] = field(default_factory=dict)
    #: None where there are no judges.
    rubric: str | None = None

    @property
    def is_judged(self) -> bool:
        return bool(self.feedback or self.on_candidate)

    @property
    def best(self) -> Answer:
        return self.correction or self.answer

    def shown(self) -> list[str]:
        """The placeholders before its answer, in the order in which a `question` numbers them."""
        return list(dict.fromkeys(each for said in (self.tools, *self.prompt) for each in said.in_words))


@dataclass
class Conversation:
    source: str
    #: Its key, and its id as the loop has it.
    key: str
    id: str
    #: Each distinct message and list of tools, with the tools that were offered when it first came.
    said: dict[Said, Said]
    #: What the redactor kept beside each placeholder, by `kind:suffix`.
    notes: Json
    #: Oldest first.
    traces: list[Trace]
    outcome: Feedback | None = None
    #: For surrogates. By entity, the passages of the app's text that hold it, each with whether that is sure.
    passages: dict[str, dict[str, bool]] = field(default_factory=dict)

    @property
    def selected(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.selected]

    @cached_property
    def first_of_each_user(self) -> list[Trace]:
        return list({tuple(trace.users): trace for trace in reversed(self.traces) if trace.users}.values())

    def note_on(self, placeholder: str) -> Json:
        return obj(self.notes.get(name_of(placeholder)))

    def origin(self, trace: Trace) -> Json:
        """Those fields of a trace by which an erasure finds what was made from it."""
        its = {"id": trace.id, "labels": trace.users, "created_at": iso(trace.created_at)}
        return its | {"deployment_id": self.source, "conversation_id": self.id}


def read_conversation(keyed: Keyed, judges: Judges, given: Iterable[tuple[Json, bool]]) -> Conversation:
    """From a loop's traces, each with whether it is selected."""
    messages = Messages()
    conversation = Conversation("", "", "", messages.all, {}, [])
    answers: dict[Answer, Answer] = {}  # Shared between histories, or they would grow by the square.
    signals: dict[Trace, list[Json]] = {}
    for fields, selected in given:
        if not signals:
            conversation.source = string(fields.get("deployment_id"))
            conversation.key = conversation_of(keyed, fields)
            conversation.id = string(fields.get("conversation_id"))
        told, others = objects(fields.get("signals")), judges.candidates_of(paging.id_of(fields))
        for each in (*others, *told, fields):
            conversation.notes |= obj(obj(each.get("metadata")).get("placeholders"))
        heeded = list(filter(judges.heeds, told))
        trace = _trace(messages, judges, fields, heeded, others, selected)
        if not trace.is_judged and not all(map(judges.heeds, (*told, *others))):
            trace.feedback = Feedback(Reason.JUDGE_DISAGREES, int(ranks.Rank.JUDGE), trace.created_at, False)
        trace.history = [answers.setdefault(each, each) for each in trace.history]
        trace.answer = answers.setdefault(trace.answer, trace.answer)
        signals[trace] = heeded
    conversation.traces = sorted(signals, key=lambda trace: trace.created_at)
    _apply_outcomes(conversation, signals)
    _pair_regenerated(signals)
    return conversation


def _apply_outcomes(conversation: Conversation, signals: dict[Trace, list[Json]]) -> None:
    if outcomes := ranks.outcomes_of(its for its in signals.values() if any(map(ranks.is_outcome, its))):
        conversation.outcome = _feedback(ranks.decide((), outcomes))
        for trace, its in signals.items():
            feedback = trace.feedback = _feedback(ranks.decide(its, outcomes))
            if not feedback or not feedback.is_outcome:
                continue
            if feedback.verdict == "accepted" or not trace.on_candidate:
                trace.correction = trace.on_candidate = trace.worse = None


def _pair_regenerated(signals: dict[Trace, list[Json]]) -> None:
    """An answer that the user left for another is worse than that one, if both answer the same."""
    by_id = {trace.id: trace for trace in signals}
    for left, its in signals.items():
        decision = ranks.decide(its) if ranks.Rank.BEHAVIOURAL in left.rejected_by else None
        if decision and decision.signal.get("behaviour") == "regenerated":
            kept = by_id.get(decision.signal.get("kept", ""))
            if kept and not kept.worse and kept.answer.question == left.answer.question:
                kept.worse = Worse(left.answer.said, int(decision.rank), left)


def _trace(
    messages: Messages, judges: Judges, fields: Json, signals: list[Json], others: list[Json], selected: bool
) -> Trace:
    tools, given = messages.offer(fields.get("tools")), objects(fields.get("messages"))

    def in_place(holder: Json, text: str = "completion") -> list[Said]:
        """So that its calls get ids, and it continues a prefill."""
        return messages.in_order([*given, reply(holder.get(text), holder.get("tool_calls"))])

    *prompt, answer = in_place(fields)
    decision = ranks.decide(signals) if signals else None
    choice, metadata = judges.choose(signals, others) if others else None, obj(fields.get("metadata"))
    signal, better = decision.signal if decision else {}, []
    if is_corrected := decision is not None and decision.verdict in ("edited", "gold"):
        says_something = string(signal.get("correction")).strip() or signal.get("tool_calls")
        better = in_place(signal, "correction")[-1:] if says_something else []
    elif choice and choice.best:
        better = in_place(others[choice.best - 1])[-1:]
    history, (last, *corrected) = _answers(tools, prompt, [answer, *better])
    trace = Trace(
        id=paging.id_of(fields),
        created_at=_time(fields.get("created_at")),
        model=string(fields.get("model")),
        users=[each for each in map(string, paging.labels_of(fields)) if USER_LABEL.fullmatch(each)],
        selected=selected,
        available=not fields.get("payload_unavailable") and bool(better or not is_corrected),
        cut=metadata.get("finish_reason") in _CUT,
        tools=tools,
        prompt=prompt,
        history=history,
        answer=last,
        feedback=_feedback(decision),
        correction=corrected[0] if corrected else None,
        on_candidate=_feedback(choice.decision) if choice and choice.best else None,
        has_candidates=bool(others),
        rubric=judges.rubric_for(fields, signals),
    )
    # An imported row that came without a verdict keeps it in its metadata.
    truth = string(signal.get("ground_truth") or (not is_corrected and metadata.get("ground_truth")))
    if truth.strip():
        trace.ground_truth = messages.read(reply(truth))
    if decision and decision.rank > ranks.Rank.PERSON:
        trace.rejected_by = {int(rank): it <= ranks.FAILS_AT for rank, it in scores_by_rank(signals).items()}
    if choice and choice.rank and choice.worst is not None:
        trace.worse = Worse(in_place([fields, *others][choice.worst])[-1], int(choice.rank))
    return trace


def _answers(tools: Said, prompt: list[Said], endings: list[Said]) -> tuple[list[Answer], list[Answer]]:
    """Those in the prompt, and each of the endings as what follows it."""
    numbers: dict[str, int] = {}
    repeats: dict[int, int] = {}
    history: list[Answer] = []
    question = turn = 0

    def answer(at: int, said: Said) -> Answer:
        place = hash((prompt[turn].words, at - turn, said.words))
        earlier = repeats.get(place, 0)  # A user may say "go on" again, and get the same call.
        repeats[place] = earlier + (at < len(prompt))
        new = {each: f"new {n}" for n, each in enumerate(said.in_words)}
        key = hash((question, said.blanked, *[numbers.get(each, new[each]) for each in said.in_words]))
        return Answer(said, at, turn, place + earlier, question, key)

    for at, said in enumerate((tools, *prompt), -1):
        if said.role == "user":
            turn = at
        elif said.role == "assistant":
            history.append(answer(at, said))
        question = hash((question, said.gist, *[numbers.setdefault(e, len(numbers)) for e in said.in_words]))
    last = [answer(len(prompt), said) for said in endings]
    if last[-1].key == last[0].key and last[-1].said.words != last[0].said.words:  # One address for another.
        last[-1] = last[-1]._replace(key=hash((question, last[-1].said.words)))
    return history, last


def _feedback(decision: ranks.Decision | None) -> Feedback | None:
    if not decision:
        return None
    at = _time(decision.signal.get("created_at"))
    return Feedback(decision.verdict, int(decision.rank), at, ranks.is_outcome(decision.signal))


def _time(value: Any) -> float:
    try:
        return datetime.fromisoformat(string(value)).timestamp()
    except (ValueError, OverflowError):
        return 0
