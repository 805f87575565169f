"""What a call says about itself outside its body: its route and its headers."""

import re
from collections.abc import Iterable
from typing import NamedTuple

#: The name of an API's format, as `wire.recognise` gives it.
Route = str

_SESSION_HEADERS = (
    b"x-loop-conversation-id",
    b"x-claude-code-session-id",
    b"session-id",
    b"x-session-id",
    b"helicone-session-id",
    b"x-litellm-session-id",
    b"x-tangle-runid",
)
_METADATA_HEADERS = {
    b"x-tangle-turnid": "tangle_turn_id",
    b"x-tangle-parent-turnid": "tangle_parent_turn_id",
    b"x-tangle-speaker": "tangle_speaker",
}
_WANTED = frozenset(
    (
        *_SESSION_HEADERS,
        *_METADATA_HEADERS,
        b"traceparent",
        b"x-loop-user",
        b"x-loop-labels",
        b"x-loop-capture",
        b"x-loop-partial",
    )
)
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class Context(NamedTuple):
    conversation_id: str | None = None
    user: str | None = None
    labels: tuple[str, ...] = ()
    opted_out: bool = False
    traceparent: str | None = None
    metadata: tuple[tuple[str, str], ...] = ()
    #: The caller's other turns may name a user or a conversation that this one doesn't, or the reverse.
    partial: bool = False

    def over(self, outer: "Context") -> "Context":
        """This context, with what it leaves open taken from `outer`. An opt-out in either holds."""
        return Context(
            self.conversation_id or outer.conversation_id,
            self.user or outer.user,
            outer.labels + self.labels,
            self.opted_out or outer.opted_out,
            self.traceparent or outer.traceparent,
            outer.metadata + self.metadata,
            self.partial or outer.partial,
        )


NO_CONTEXT = Context()


def read_context(headers: Iterable[tuple[bytes, bytes]]) -> Context:
    """`headers` have lower-case names."""
    wanted = [(name, _text(value)) for name, value in headers if name in _WANTED]
    if not wanted:
        return NO_CONTEXT
    found = dict(wanted)
    traceparent = _TRACEPARENT.match(found.get(b"traceparent", ""))
    labels = ",".join(value for name, value in wanted if name == b"x-loop-labels").split(",")
    return Context(
        conversation_id=next(filter(None, map(found.get, _SESSION_HEADERS)), None),
        user=found.get(b"x-loop-user") or None,
        labels=tuple(filter(None, map(str.strip, labels))),
        opted_out=any(name == b"x-loop-capture" and value.lower() != "on" for name, value in wanted),
        traceparent=traceparent[0] if traceparent else None,
        metadata=tuple((key, found[name]) for name, key in _METADATA_HEADERS.items() if found.get(name)),
        partial=b"x-loop-partial" in found,
    )


def _text(value: bytes) -> str:
    try:
        return value.decode().strip()
    except UnicodeDecodeError:
        return value.decode("latin-1").strip()
