"""An exchange's later forms: placed in its conversation, and then redacted."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.core.call import Conversation
from gateway.core.reasons import Skip
from gateway.core.trace import Redacted, Subject
from gateway.core.values import Json
from gateway.intake.exchange import Exchange
from gateway.redacting.scrubber import Scrubber
from gateway.store.history import Turn
from gateway.wire import Message


@dataclass(frozen=True, repr=False, eq=False)
class Job:
    """An exchange, placed in its conversation."""

    exchange: Exchange
    conversation: Conversation
    subject: Subject
    #: Where it is kept, if a later call could refer to it: whole, and then for each item of its answer.
    turns: list[Turn] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Earlier:
    """What a job's request leaves out of its conversation, redacted."""

    messages: list[Message] = field(default_factory=list)
    #: The id that they were sent under.
    conversation_id: str | None = None
    tools: list[Json] = field(default_factory=list)
    #: The rest of a background request, whose answer the job fetched.
    setup: Json = field(default_factory=dict)
    #: By their place in the job's own messages, the parts of earlier answers that it only refers to.
    referred: dict[int, list[Message]] = field(default_factory=dict)
    #: Those of the turns that the caller has trimmed away, and whose values this process may not know.
    placeholders: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Draft:
    """A job, redacted, and waiting to be committed."""

    job: Job
    conversation_id: str
    #: The trace's body. None where the call had no answer, or has none yet.
    body: Redacted | None
    #: What a later turn inherits, for each of the job's `turns`.
    inherited: list[Redacted]
    counts: Counter[str]
    #: How many of the values reported as missed its redactor knew.
    missed: int
    #: Set if it has shown values that the turns before it may hold.
    mender: Scrubber | None


class Lost(NamedTuple):
    """A job that came to nothing after it had been admitted."""

    job: Job
    reason: Skip
