"""What is asked of an export, and what it reports."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from gateway.core.values import Json
from gateway.loop.embedded.values import invalid
from gateway.loop.ranks import SOURCES, Rank

#: By field of Options.
CHOICES = {
    "method": ("sft", "dpo", "kto", "grpo"),
    "shape": ("prompt-completion", "trl", "openai"),
    "values": ("surrogates", "placeholders"),
    "rows": ("turn", "conversation"),
    "trust": ("human", "verifier", "judge", "behavioural"),
}


@dataclass(frozen=True)
class Options:
    """Raises Refusal for a combination that can't work."""

    method: str = "sft"
    shape: str = "prompt-completion"
    values: str = "surrogates"
    rows: str = "turn"
    trust: str = "judge"
    #: Parameters of `GET /api/loop/traces`.
    filters: Json = field(default_factory=dict)
    unreviewed: bool = False
    #: The share of conversations to hold out.
    holdout: float = 0
    #: The most rows to take, the held-out ones included.
    sample: int | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise invalid(f"{name}: choose one of {', '.join(choices)}.")
        method = self.method.upper()
        if self.shape == "openai" and self.method in ("kto", "grpo"):
            raise invalid(f"OpenAI's fine-tuning has no {method}. Choose another --shape or --format.")
        if self.unreviewed and self.method != "sft":
            raise invalid(f"{method} needs feedback. --include-unreviewed is for --format sft.")
        if self.rows == "conversation" and self.method != "sft":
            raise invalid(f"A {method} row is about one answer. --rows conversation is for --format sft.")

    @property
    def trains_history(self) -> bool:
        """Whether a row has neither weights nor a prompt, so that every answer in it carries loss."""
        return self.method == "sft" and self.shape == "trl"

    @property
    def facts(self) -> Json:
        """For the audit log."""
        return {"format": self.method, "source": self.filters.get("deployment_id")}

    @property
    def lowest_rank(self) -> Rank:
        return SOURCES[self.trust]


class Reason(StrEnum):
    """Why an answer has no row of its own."""

    explanation: str

    def __new__(cls, name: str, explanation: str = "") -> "Reason":
        reason = str.__new__(cls, name)
        reason._value_, reason.explanation = name, explanation
        return reason

    UNREVIEWED = "unreviewed", "nobody has given feedback"
    UNTRUSTED = "untrusted", "judged only by a source below --trust"
    REJECTED = "rejected", "marked bad, with no correction"
    UNCERTAIN = "uncertain", "its score is above 0.3 and below 0.8"
    DISPUTED = "disputed", "graders passed it, a judge did not, and no person has looked"
    JUDGE_DISAGREES = "judge_disagrees", "its judge disagrees with the reviewers; change the rubric"
    UNJUDGED_HISTORY = "unjudged_history", "its row would train an earlier answer too; use the default shape"
    UNGROUNDED = "ungrounded", "it holds a name or value that nothing before it shows, so it would be made up"
    INVALID_CALL = "invalid_call", "it calls a tool that is not offered, or with arguments that can't fit it"
    NEEDS_TOOLS = "needs_tools", "the answer is a tool call, and TRL's GRPO trainer shows no row's tools"
    NO_CORRECTION = "no_correction", "a pair needs a correction, or a good and a bad answer to one question"
    SAME_AS_ANSWER = "same_as_answer", "the correction is the same as the answer"
    MULTI_TURN = "multi_turn", "OpenAI's pairs take no earlier answer or tool call; use the default shape"
    TRUNCATED = "truncated", "the token limit cut the answer"
    EMPTY = "empty", "there is no question or no answer"
    UNAVAILABLE = "unavailable", "the loop could not give the text"
    DUPLICATE = "duplicate", "a repeated question, which follows its highest and then its latest judgement"
    MERGED = "merged", "not lost: it is trained within another answer's row"
    ASKED_IN_TRAINING = "asked_in_training", "its conversation is held out, but its question is trained on"
    IN_BENCHMARK = "in_benchmark", "a benchmark holds its conversation, or one of its questions"
    NOT_SAMPLED = "not_sampled", "the sample is full"
    ERASED = "erased", "an erasure has taken it"


@dataclass
class Report:
    traces: int = 0
    rows: int = 0
    held_out: int = 0
    left_out: Counter[Reason] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
