"""The last stage: consent and tombstones once more, then the store, in one transaction for many drafts."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from gateway.core.errors import StoreUnavailable
from gateway.core.logs import log_fault
from gateway.core.reasons import Skip
from gateway.core.trace import Trace
from gateway.core.values import DAY, Json
from gateway.delivery.mending import has_a_past
from gateway.loop import Receipt, paging
from gateway.loop.embedded import recording
from gateway.store import history, missed
from gateway.worker import admission
from gateway.worker.failures import reason_for
from gateway.worker.job import Draft, Job, Lost
from gateway.worker.resources import Resources


def settle(items: Sequence[Job | Draft | Lost], shared: Resources) -> None:
    """Announce each job, commit each draft, and tell the serving process what became of its calls."""
    drafts = [item for item in items if isinstance(item, Draft)]
    turns = [turn for item in items if isinstance(item, Job) for turn in item.turns]
    try:
        receipts = commit(drafts, turns, shared, {})
    except Exception as error:
        receipts = dict.fromkeys((draft.job for draft in drafts), Receipt(None, reason_for(error)))
    lost = {item.job: item.reason for item in items if isinstance(item, Lost)}
    lost |= {job: receipt.declined for job, receipt in receipts.items() if receipt.declined}
    outcomes: list[tuple[str, Skip | None]] = [(job.exchange.id, reason) for job, reason in lost.items()]
    counts = Counter[str]()
    for draft in drafts:
        job, answer = draft.job, draft.job.exchange.answer
        if job not in receipts:
            shared.backlog.add(job)
        elif job not in lost:
            outcomes.append((job.exchange.id, answer.postponed if answer else None))
            counts.update(draft.counts if draft.body else ())
    if gaps := [turn.key for job in lost for turn in job.turns]:
        with suppress(StoreUnavailable), shared.store.write() as db:
            history.lose(db, gaps)
    shared.settle(outcomes, counts)


def commit(
    drafts: Sequence[Draft], turns: Sequence[history.Turn], shared: Resources, attributes: Json
) -> dict[Job, Receipt]:
    """A draft gets no receipt if it must be redacted again: a value was reported as missed meanwhile."""
    if not drafts and not turns:
        return {}
    receipts: dict[Job, Receipt] = {}
    try:
        if turns or drafts[0].job.exchange.call:
            receipts = shared.problems.through_outage(partial(_store_calls, drafts, turns, shared))
        else:
            receipts = _store_posted(drafts, attributes, shared)
    finally:
        _mend(drafts, receipts, shared)
    if len(receipts) < len(drafts):
        with suppress(StoreUnavailable):
            shared.redactors.learn_missed(shared.store)
    shared.committed.set()
    if shared.config.loop:
        shared.sender.wake()
    return receipts


def _checked(
    db: Connection, drafts: Sequence[Draft], shared: Resources
) -> tuple[list[Draft], dict[Job, Receipt]]:
    """The drafts that may be stored, and receipts for those that are barred."""
    jobs, reported = [draft.job for draft in drafts], missed.count(db)
    reasons = admission.barred(db, jobs, shared)
    barred = {job: Receipt(None, reason) for job, reason in zip(jobs, reasons, strict=True) if reason}
    return [draft for draft in drafts if draft.job not in barred and draft.missed >= reported], barred


def _store_calls(
    drafts: Sequence[Draft], turns: Sequence[history.Turn], shared: Resources
) -> dict[Job, Receipt]:
    permits, receipts = {}, {}
    for draft in drafts:  # Before the transaction, since this may ask the loop.
        exchange = draft.job.exchange
        try:
            consent, confirmed = shared.consent.for_capture(exchange.source, exchange.clock)
            permits[draft] = confirmed, time.time() + consent.retention_days * DAY
        except Exception as error:
            receipts[draft.job] = Receipt(None, reason_for(error))
    with shared.pending.writing() as db:
        history.announce(db, turns)
        free, barred = _checked(db, list(permits), shared)
        traces = {
            each: Trace(each.job.exchange.id, each.job.subject, each.body, *permits[each])
            for each in free
            if each.body
        }
        refused = dict(zip(traces, shared.committer.add(db, list(traces.values())), strict=True))
        for draft in (each for each in free if not refused.get(each)):
            for turn, kept in zip(draft.job.turns, draft.inherited, strict=True):
                history.keep(db, turn.key, turn.subject, draft.conversation_id, kept, permits[draft][1])
    for draft, stored in traces.items():
        if shared.spans and not refused[draft]:
            shared.spans.fill(stored)
    return receipts | barred | {draft.job: Receipt(None, refused.get(draft)) for draft in free}


def _store_posted(drafts: Sequence[Draft], attributes: Json, shared: Resources) -> dict[Job, Receipt]:
    """The loop itself checks their consent, since their caller waits for its answer."""
    with shared.pending.writing() as db:
        free, receipts = _checked(db, drafts, shared)
        bodies = {draft.job: draft.body for draft in free if draft.body}
        if not shared.config.loop:
            batch = [
                recording.read(shared.keyed, body, **_origin(job, attributes)) for job, body in bodies.items()
            ]
            return receipts | dict(zip(bodies, recording.record(db, shared.keyed, batch), strict=True))
    for job, body in bodies.items():
        post = partial(paging.with_retries, shared.loop.post) if job.exchange.imported else shared.loop.post
        [receipts[job]] = post([body])
    return receipts


def _origin(job: Job, attributes: Json) -> Json:
    imported = {"imported": True, "created_at": job.exchange.started_at, "attributes": attributes}
    return imported if job.exchange.imported else {}


def _mend(drafts: Sequence[Draft], receipts: dict[Job, Receipt], shared: Resources) -> None:
    """Take what the stored ones have shown out of their earlier turns."""
    for draft in drafts:
        if not (scrubber := draft.mender):
            continue
        try:
            if draft.job in receipts and not receipts[draft.job].declined:
                subject = draft.job.subject
                if shared.read(partial(has_a_past, conversation=subject.conversation)):
                    mend = partial(shared.mender.mend, subject, scrubber.mend, scrubber.session.notes())
                    shared.problems.through_outage(mend)
                continue
        except Exception as error:
            log_fault("mending earlier turns", error)
        shared.redactors.unmended.put(scrubber.scope, True)  # Left to the next turn.
