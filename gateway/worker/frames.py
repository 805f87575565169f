"""What the serving process and its workers say to each other, over a socket pair and never a file."""

import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from gateway.config import Config
from gateway.core.call import Conversation
from gateway.core.errors import Refusal
from gateway.core.reasons import Outcome, Skip
from gateway.delivery.consent import ConsentAnswers


def owner_of(affinity: str, workers: int) -> int:
    """The worker for a conversation's key. It alone has the conversation's values and cached history."""
    return zlib.crc32(affinity.encode("utf-8", "surrogatepass")) % workers


class Start(NamedTuple):
    config: Config
    pipeline_id: str
    number: int
    #: The host's import path, where the user's hook and recognizers may live.
    import_path: list[str]
    #: Whether this pipeline's process serves `/metrics`.
    serving: bool
    #: What the worker before this one was last told.
    consent: ConsentAnswers

    @property
    def masks(self) -> bool:
        """The workers numbered past those that capture only mask, so that no call waits behind capture."""
        return self.number >= self.config.redaction.workers


class Ask(NamedTuple):
    """Redaction that a caller is waiting for. `task` names a method of `Masker` or `CapturingWorker`."""

    number: int
    task: Literal["mask", "redact_text", "redact_value", "record"]
    arguments: tuple[Any, ...]
    #: On the monotonic clock.
    deadline: float

    def seconds_left(self) -> float:
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise late()
        return seconds


class Hold(NamedTuple):
    source: str
    ticket: str
    kept_id: str
    questions: Sequence[Any] = ()


def late() -> Refusal:
    return Refusal(503, "redaction_timeout", "Redaction took longer than `limits.redaction_seconds`.")


class Draining(NamedTuple):
    """What is not settled by this time, on the monotonic clock, will be given up."""

    deadline: float


class Finish(NamedTuple):
    seconds: float


class Settled(NamedTuple):
    """Sample ids, each with why it was skipped, or None if it is stored."""

    outcomes: list[tuple[str, Skip | None]]
    redactions: Counter[str]


class Trying(NamedTuple):
    """The sample ids in the redactor, sent as one goes in that a worker has died holding."""

    sample_ids: list[str]


class Reroute(NamedTuple):
    sample_id: str
    conversation: Conversation
    worker: int


class Reply(NamedTuple):
    number: int
    value: Any
    error: Exception | None


class Booked(NamedTuple):
    number: int


class Ended(NamedTuple):
    """What the store has counted, and no server's metrics held yet."""

    outcomes: Counter[Outcome]


class Report(NamedTuple):
    """A worker's state, sent at least once a second. Its absence means that the worker hangs."""

    consent: ConsentAnswers
    state: dict[str, Any]
    #: The store's, once it has opened.
    secret: str | None = None
