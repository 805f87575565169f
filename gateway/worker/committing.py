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
    lost = [item for item in items if isinstance(item, Lost)]
    try:
        receipts = commit(drafts, turns, shared, {})
    except Exception as error:
        receipts = dict.fromkeys((draft.job for draft in drafts), Receipt(None, reason_for(error)))
    outcomes, counts = [(job.exchange.id, reason) for job, reason in lost], Counter[str]()
    gaps = [turn.key for job, _ in lost for turn in job.turns]
    captured: list[tuple[str, Skip | None]] = []
    for draft in drafts:
        job, answer = draft.job, draft.job.exchange.answer
        if job not in receipts:
            shared.backlog.add(job)
        elif reason := receipts[job].declined:
            outcomes.append((job.exchange.id, reason))
            gaps += [turn.key for turn in job.turns]
        else:
            captured.append((job.exchange.id, answer.postponed if answer else None))
            counts.update(draft.counts if draft.body else ())
    if gaps:
        with suppress(StoreUnavailable), shared.store.write() as db:
            history.lose(db, gaps)
    shared.settle([*captured, *outcomes], counts)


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
    # Before the transaction, since this may ask the loop.
    asked = {draft: _permit(draft, shared) for draft in drafts}
    permits = {draft: each for draft, each in asked.items() if not isinstance(each, Skip)}
    with shared.pending.writing() as db:
        history.announce(db, turns)
        free, receipts = _checked(db, list(permits), shared)
        traces = {
            each: Trace(each.job.exchange.id, each.job.subject, each.body, *permits[each])
            for each in free
            if each.body
        }
        refused = dict(zip(traces, shared.committer.add(db, list(traces.values())), strict=True))
        for draft in free:
            receipts[draft.job] = Receipt(None, refused.get(draft))
            for turn, kept in (
                () if refused.get(draft) else zip(draft.job.turns, draft.inherited, strict=True)
            ):
                history.keep(db, turn.key, turn.subject, draft.conversation_id, kept, permits[draft][1])
    for draft, stored in traces.items():
        if shared.spans and not refused[draft]:
            shared.spans.fill(stored)
    return receipts | {
        draft.job: Receipt(None, each) for draft, each in asked.items() if isinstance(each, Skip)
    }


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


def _permit(draft: Draft, shared: Resources) -> tuple[bool, float] | Skip:
    """Whether its consent is fresh, and when its retention ends."""
    try:
        consent, confirmed = shared.consent.for_capture(draft.job.exchange.source, draft.job.exchange.clock)
    except Exception as error:
        return reason_for(error)
    return confirmed, time.time() + consent.retention_days * DAY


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
