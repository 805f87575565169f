"""What a call, a posted trace and an imported row all become."""

import time
from dataclasses import dataclass, field

from gateway.core.call import Call
from gateway.core.context import Context
from gateway.core.reasons import Skip
from gateway.core.values import Json
from gateway.wire import Answer, Prompt


@dataclass(frozen=True, repr=False)
class Exchange:
    """It is raw, and must never rest."""

    #: A call's sample id, or the `request_id` that a trace came with.
    id: str
    source: str
    context: Context
    prompt: Prompt
    #: None on the conversations route, and for a call that failed.
    answer: Answer | None
    #: 0 for a row that doesn't say.
    started_at: float
    ended_at: float
    #: When it reached the gateway, on the monotonic clock.
    clock: float
    #: The call that carried it, without its bodies.
    call: Call | None = None
    size: int = 0
    latency_ms: float | None = None
    first_token_ms: int | None = None
    metadata: Json = field(default_factory=dict)
    feedback: Json | None = None
    #: Where its user is known only by the label.
    user_label: str | None = None
    imported: bool = False
    #: Why a call has no answer.
    unread: Skip | None = None

    @property
    def age(self) -> float:
        """Seconds since its answer ended."""
        return time.monotonic() - self.clock - (self.call.seconds if self.call else 0)

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it only creates or adds to a conversation that the provider holds."""
        return bool(self.call and self.call.route == "conversations")

    @property
    def continues(self) -> bool:
        """Whether the provider holds its earlier turns."""
        if self.call and self.is_bookkeeping:
            return self.call.path.rstrip("/").endswith("/items")
        return bool(self.prompt.parent_id or self.prompt.provider_conversation)


class NotYet(Exception):
    """The turn before may still be on its way."""
