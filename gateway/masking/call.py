"""What masking means for a call's headers and its answer, in the proxy and in the taps alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from gateway import wire
from gateway.config import Config
from gateway.core.context import Context
from gateway.core.errors import Refusal
from gateway.masking.questions import Question
from gateway.masking.restore import Restorer
from gateway.masking.running_text import StandIns

REDIRECTS = "It redirects, and the client would follow unmasked. Set the base URL to where it leads."
#: They describe a body's bytes, so they are wrong once it has been masked or restored.
_OF_THE_BODY = frozenset(
    (
        b"content-encoding",
        b"content-length",
        b"transfer-encoding",
        b"content-md5",
        b"content-digest",
        b"digest",
    )
)


class Masked(NamedTuple):
    #: The body to send, uncompressed, or None if nothing in it had to change.
    body: bytes | None
    #: The call's context, with the user and conversation that the body named before it was masked.
    context: Context
    #: None unless the source restores.
    stand_ins: StandIns | None = None
    #: Where the provider keeps the turn: what `Masker.hold` knows it by, once the answer has given an id.
    ticket: str | None = None
    #: Set by the serving process. It passes that id, and what the answer asks, to `Masker.hold`.
    tell: Callable[[str, Sequence[Question]], object] | None = None


def check_maskable(headers: Mapping[bytes, bytes], query: bytes) -> None:
    otherwise = "a source without `mask_upstream`"
    if wire.is_signed(headers, query):
        fix = f"Use a Bedrock API key (AWS_BEARER_TOKEN_BEDROCK), or {otherwise}."
        raise Refusal(400, "sigv4_unsupported", f"Masking would break the SigV4 signature. {fix}")
    if b"x-goog-upload-protocol" in headers:  # The file would follow by another way.
        raise Refusal(400, "unreadable", f"An upload can't be masked. Use {otherwise}.")


def for_another_body(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [header for header in headers if header[0].lower() not in _OF_THE_BODY]


def may_fail(masked: Masked | None, content_type: str) -> bool:
    """Whether an error may take the answer's place, so that its head must wait for its whole body.

    A stream gets the error as an event.
    """
    is_whole = content_type.partition(";")[0].strip().lower() == "application/json"
    return is_whole and bool(masked and masked.stand_ins is not None and masked.stand_ins.incomplete)


def restorer_for(
    endpoint: wire.Endpoint | None, masked: Masked | None, headers: Mapping[bytes, bytes], config: Config
) -> Restorer | None:
    """`headers` are the answer's. None where it is to pass as it is."""
    if not masked:
        return None
    stand_ins = StandIns() if masked.stand_ins is None else masked.stand_ins
    if not (stand_ins or stand_ins.incomplete or masked.tell):
        return None
    kind = headers.get(b"content-type", b"").decode("latin-1")
    encoding = headers.get(b"content-encoding", b"").decode("latin-1")
    if not Restorer.reads(kind, encoding):
        return None
    return Restorer(endpoint, stand_ins, kind, encoding, config.limits.exchange_bytes, masked.tell)
