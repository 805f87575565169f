"""The stages that decide whether an exchange is worth redacting."""

from collections.abc import Sequence

from sqlalchemy import Connection

from gateway import wire
from gateway.core.call import Call
from gateway.core.reasons import EXPLANATIONS, Skip, Skipped
from gateway.core.tombstone import Change
from gateway.intake.exchange import Exchange
from gateway.store import receipts, tombstones
from gateway.worker.job import Job
from gateway.worker.resources import Resources


def is_stored(call: Call, shared: Resources) -> bool:
    """Whether a worker stored it just before it died."""
    may_be = call.resent and not call.skip
    return may_be and bool(shared.read(lambda db: receipts.captured(db, [call.sample_id])))


def check_call(call: Call, exchange: Exchange, batch: Sequence[Job], shared: Resources) -> None:
    skip = call.skip or exchange.unread
    if skip is Skip.UNSUPPORTED_API and (called := wire.recognise("POST", call.path, True)):
        said = f"Calls to {called.label} are forwarded, but in a format that can't be captured."
        shared.problems.report(f"unsupported:{called.label}", f"{said} Use the provider's chat API.")
    if skip:
        raise Skipped(skip)
    # The serving process counted it compressed.
    inflated = call.request_encoding or call.response_encoding
    if inflated and not shared.backlog.fits(exchange.size + sum(job.exchange.size for job in batch)):
        raise Skipped(Skip.QUEUE_FULL)
    shared.consent.for_capture(call.source, call.clock)


def check_sample(job: Job, shared: Resources) -> None:
    if _place_in_sample(job, shared) >= 1:
        raise Skipped(Skip.SAMPLED_OUT)
    consent = shared.consent.answers[job.exchange.source].consent
    # The embedded loop's own sample is known beforehand, which saves redacting what it would decline.
    if consent.exact and shared.keyed.position("loop-sample", job.conversation.key) >= consent.sample_rate:
        raise Skipped(Skip.LOOP_SAMPLED_OUT)


def shed_surplus(jobs: Sequence[Job], shared: Resources) -> None:
    """Bar those that open, as far as this worker knows, a conversation that there is no room for."""
    backlog = shared.backlog
    new = filter(backlog.is_new, jobs)
    if surplus := [job for job in new if _place_in_sample(job, shared) >= backlog.share(job.exchange.source)]:
        shared.problems.report("overload", EXPLANATIONS[Skip.OVERLOAD])
        shared.pending.leave(Change([tombstones.shed(shared.keyed, job.subject) for job in surplus]))


def admit(jobs: Sequence[Job], shared: Resources) -> list[Skip | None]:
    """For each job, what bars it. Only a read: behind a writer, the queue would overflow at random."""
    if not jobs:
        return []
    pending = shared.pending.changes()  # First, or one could move to the store unseen.
    return shared.read(lambda db: barred(db, jobs, shared, pending))


def barred(
    db: Connection, jobs: Sequence[Job], shared: Resources, pending: Sequence[Change] = ()
) -> list[Skip | None]:
    """What bars a turn is made to bar the next, and only calls are shed."""
    subjects = [job.subject for job in jobs]
    reasons = tombstones.barred(db, shared.keyed, subjects, pending)
    # A row with no date counts as old, which says nothing of its conversation.
    dated = [None if job.exchange.imported else reason for job, reason in zip(jobs, reasons, strict=True)]
    shared.pending.leave(Change(tombstones.carried_over(shared.keyed, subjects, dated)))
    return [
        None if reason is Skip.OVERLOAD and not job.exchange.call else reason
        for job, reason in zip(jobs, reasons, strict=True)
    ]


def _place_in_sample(job: Job, shared: Resources) -> float:
    """Below 1 inside the source's sample. It is the same on every replica, so they shed alike too."""
    if job.exchange.is_bookkeeping and not job.exchange.prompt.messages:
        return 0  # It holds no text, and its turns may come under another id.
    settings = shared.config.source(job.exchange.source)
    by_user = job.subject.user_label if settings.sample_by == "user" else None
    position = shared.keyed.position("sample", by_user or job.conversation.key)
    return position / settings.sample_rate if settings.sample_rate else 1
