"""Feedback, for either loop: which trace an id stands for, what must be redacted, and where it goes."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import select

from gateway.core.errors import Refusal
from gateway.core.keyed import USER_LABEL, Keyed
from gateway.core.labels import as_labels
from gateway.core.reasons import EXPLANATIONS
from gateway.core.sample_id import issued_at
from gateway.core.trace import Redacted
from gateway.core.values import Json, iso
from gateway.delivery import outbox
from gateway.loop import LoopError, paging
from gateway.loop.embedded.judging import as_signal
from gateway.loop.embedded.values import folded, no_such_trace, storable
from gateway.store.receipts import ERASED, may_yet_arrive
from gateway.store.schema import samples
from gateway.store.texts import fields_of

if TYPE_CHECKING:
    from gateway.delivery.backend import Backend

TEXTS = ("correction", "tool_calls", "ground_truth", "reason", "author", "metadata", "attributes", "parent")
_NOT_TEXTS = ("verdict", "source", "score", "scope")
_REPEAT_SECONDS = 10
_ATTRIBUTE_LENGTH = 200


class OnItsWay(Refusal):
    """The sample may yet be recorded."""

    def __init__(self, *_: object) -> None:
        super().__init__(404, "TRACE_NOT_FOUND", "The sample is not recorded yet. Try again shortly.")


class Subject(NamedTuple):
    """The trace that feedback is about."""

    id: str
    source: str
    conversation: str
    #: Whether `id` is a sample's, whose feedback goes through the outbox.
    behind_trace: bool = False


def conversation_of(keyed: Keyed, trace: Json) -> str:
    """The conversation key of a trace that a loop gave."""
    return keyed.conversation(str(trace.get("conversation_id") or trace.get("id") or trace.get("trace_id")))


def read(backend: "Backend", any_id: str) -> Json:
    """The trace of a sample's id, or of the loop's own. Raises OnItsWay, or another Refusal."""
    sample = _sample(backend, any_id) if backend.remote else None
    try:
        return backend.loop.trace((sample and sample.trace_id) or storable(any_id))
    except LoopError as error:
        if error.status == 404:
            sample = sample or _sample(backend, any_id)
            if sample.state == "queued" if sample else may_yet_arrive(any_id):
                raise OnItsWay from None
        raise


def locate(backend: "Backend", any_id: str) -> Subject:
    """Takes and raises as `read` does."""
    if backend.remote:
        if sample := _sample(backend, any_id):
            return Subject(sample.id, sample.source, sample.conversation, behind_trace=True)
        if issued_at(any_id) is not None:  # It knows nothing of our ids.
            raise OnItsWay if may_yet_arrive(any_id) else no_such_trace()
    trace = read(backend, any_id)
    conversation = conversation_of(backend.store.keyed, trace)
    return Subject(paging.id_of(trace) or any_id, str(trace.get("deployment_id")), conversation)


def _sample(backend: "Backend", any_id: str) -> Any:
    with backend.store.read() as db:
        sample = db.execute(select(samples).where(samples.c.id == storable(any_id))).first()
    if sample and sample.state in ("skipped", "dropped"):
        raise _never_recorded(sample.reason)
    return sample


def texts(remarks: Json) -> Json:
    """What the redactor must see of some feedback or labels."""
    found = {name: remarks[name] for name in TEXTS if remarks.get(name)}
    if labels := [label for label in remarks.get("labels", ()) if not USER_LABEL.fullmatch(label)]:
        found["labels"] = labels
    return found


def with_texts(remarks: Json, redacted: Json) -> Json:
    """`remarks` with what the redactor made of its `texts`, and its labels in the loop's form."""
    # Whatever has content comes from the redactor's side alone.
    kept = {name: value for name, value in remarks.items() if not value or name in _NOT_TEXTS}
    kept |= redacted
    if remarks.get("labels"):
        users = filter(USER_LABEL.fullmatch, remarks["labels"])
        kept["labels"] = as_labels([*users, *kept.get("labels", ())])
    if kept.get("parent"):
        kept["parent"] = "".join(as_labels([kept["parent"]]))
    if kept.get("attributes"):
        pairs = (("".join(as_labels([key])), folded(str(value))) for key, value in kept["attributes"].items())
        kept["attributes"] = {key: value[:_ATTRIBUTE_LENGTH] for key, value in pairs if key and value}
    return kept


def just_given(backend: "Backend", subject: Subject, signal: Json) -> Json | None:
    """The signal that a double click repeats. A page can't tell: a colleague may have spoken between."""
    if backend.remote:
        return None
    for last in backend.loop.trace(subject.id)["signals"][-1:]:
        said = {name: value for name, value in last.items() if name not in ("id", "trace_id", "created_at")}
        if said == {"source": "human", **signal} and last["created_at"] > iso(time.time() - _REPEAT_SECONDS):
            return dict(last)
    return None


def record(backend: "Backend", subject: Subject, body: Redacted) -> Json:
    """Store feedback, and give its signal."""
    if not subject.behind_trace:
        return backend.loop.signal(subject.id, body)
    with backend.store.write() as db:
        sample = db.execute(select(samples).where(samples.c.id == subject.id).with_for_update()).first()
        if not sample or sample.state == "dropped":  # While the feedback was being redacted.
            raise _never_recorded(sample.reason if sample else None)
        if outbox.depth(db).bytes + len(body) > backend.config.limits.outbox_bytes:
            raise Refusal(503, "OUTBOX_FULL", EXPLANATIONS["outbox_full"], retry_after=30)
        outbox.add_signal(db, subject.id, subject.source, subject.conversation, body)
    return as_signal(sample.trace_id or subject.id, fields_of(body)) | {"queued": True}


def _never_recorded(reason: str | None) -> Refusal:
    why = "It was erased." if reason == ERASED else EXPLANATIONS.get(reason or "", "")
    named = f" ({reason})" if reason else ""
    return Refusal(404, "TRACE_NOT_FOUND", f"The loop has no trace of this sample{named}. {why}".rstrip())
