"""The way of an exchange: read, identify, admit, stitch, redact, commit. A stage ends it by raising Skipped.

Calls come in a stream: one thread takes them in, two redact, and one commits. Posted traces and imported rows
have a caller who waits, so `record` takes them through the same stages at once.
"""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf

from gateway.core.call import Call
from gateway.core.errors import Refusal
from gateway.core.reasons import Skip, Skipped
from gateway.core.tombstone import Change
from gateway.core.values import Json
from gateway.intake import reading
from gateway.intake.exchange import NotYet
from gateway.intake.opt_outs import OptOuts
from gateway.loop import Receipt
from gateway.worker import admission, committing, compose, frames
from gateway.worker.failures import reason_for, refusal_for
from gateway.worker.identify import identify
from gateway.worker.job import Draft, Job, Lost
from gateway.worker.resources import Resources
from gateway.worker.stitching import earlier_turns

_RETRY_SECONDS = 0.1
#: Overload is judged again after this many, or an empty backlog would let in the whole of a burst.
_TAKEN_AT_ONCE = 16
_COMMITTED_AT_ONCE = 200
#: Traces are committed together: when no more wait, or this long after the first of them was redacted.
_COMMIT_SECONDS = 0.15


def take_in(calls: Sequence[Call], opt_outs: OptOuts, shared: Resources) -> list[Call]:
    """The quick stages, which end in the backlog. Gives the calls that must be tried again shortly."""
    jobs: list[Job] = []
    later = []
    for call in calls:
        try:
            if job := _identified(call, jobs, opt_outs, shared):
                jobs.append(job)
        except NotYet:
            later.append(call._replace(resent=True))
        except Exception as error:
            shared.settle([(call.sample_id, call.skip or reason_for(error))])
    try:
        admission.shed_surplus(jobs, shared)
        reasons = admission.admit(jobs, shared)
    except Exception as error:
        reasons = [reason_for(error)] * len(jobs)
    shared.settle([(job.exchange.id, reason) for job, reason in zip(jobs, reasons, strict=True) if reason])
    for job in (job for job, reason in zip(jobs, reasons, strict=True) if not reason):
        if job.turns:  # Other replicas must hear of them before they have been redacted.
            shared.to_commit.put(job)
        shared.backlog.add(job)
    return later


def _identified(call: Call, batch: Sequence[Job], opt_outs: OptOuts, shared: Resources) -> Job | None:
    if call.notice:
        exchange = reading.salvage(call, shared.config.limits.queue_bytes)
        shared.pending.leave(Change(opt_outs.noticed(exchange, lambda: identify(exchange, shared).subject)))
    if call.notice or admission.is_stored(call, shared):
        shared.settle([(call.sample_id, None)])
        return None
    exchange = reading.read_call(call, shared.bounds)
    if shared.spans:
        shared.spans.observe(call, exchange)
    if call.context.opted_out:
        shared.pending.leave(opt_outs.ended(identify(exchange, shared).subject))
        raise Skipped(Skip.OPTED_OUT)
    admission.check_call(call, exchange, batch, shared)
    job = identify(exchange, shared)
    admission.check_sample(job, shared)
    owner = frames.owner_of(job.conversation.key, shared.config.redaction.workers)
    if owner != shared.start.number:
        if shared.spans:
            shared.spans.forget(call.sample_id)
        shared.send(frames.Reroute(call.sample_id, job.conversation, owner))
        return None
    return job


def draft(job: Job, shared: Resources) -> Draft:
    """The slow stages. Raises NotYet while the turn before is on its way."""
    earlier = earlier_turns(job, shared)
    shared.redactors.wait()
    with shared.backlog.timed(job):
        if job.exchange.call and job.exchange.call.resent:
            shared.send(frames.Trying([each.exchange.id for each in shared.backlog.in_redactor.copy()]))
        return compose.redact(job, earlier, shared.redactors, shared.keyed, shared.config)


def record(
    ask: frames.Ask, posted: Sequence[reading.Posted], attributes: Json, shared: Resources
) -> list[Receipt | Refusal]:
    """The loop's own sample applies, but neither the source's nor overload. `attributes` are redacted."""
    jobs = [identify(reading.read_posted(each), shared) for each in posted]
    barred = zip(jobs, admission.admit(jobs, shared), strict=True)
    results: dict[Job, Receipt | Refusal] = {job: Receipt(None, reason) for job, reason in barred if reason}
    while waiting := [job for job in jobs if job not in results]:
        drafts = []
        for job in waiting:
            try:
                drafts.append(draft(job, shared))
            except Exception as error:
                results[job] = refusal_for(error)
        ask.seconds_left()  # A caller who has given up may send them again.
        results |= committing.commit(drafts, [], shared, attributes)
    return [results[job] for job in jobs]


def keep_taking_in(batches: queue.SimpleQueue[list[Call]], shared: Resources, stop: threading.Event) -> None:
    opt_outs = OptOuts(shared.keyed)
    later: list[Call] = []
    while not stop.is_set():
        calls, later = later, []
        with suppress(queue.Empty):
            calls += batches.get(timeout=_RETRY_SECONDS if calls else 1)
            while True:
                calls += batches.get_nowait()
        for start in range(0, len(calls), _TAKEN_AT_ONCE):
            later += take_in(calls[start : start + _TAKEN_AT_ONCE], opt_outs, shared)
        del calls
        reason = Skip.QUEUE_FULL if shared.backlog.deadline == inf else Skip.SHUTDOWN
        for job in shared.backlog.thin():
            shared.to_commit.put(Lost(job, reason))


def keep_redacting(shared: Resources, stop: threading.Event) -> None:
    waiting: list[Job] = []
    retry_at, seconds = 0.0, 1.0
    while not stop.is_set():
        with shared.backlog.next(seconds) as job:
            if job:
                waiting += _redact(job, shared)
            elif not seconds:
                shared.commit_now.set()
        seconds = 0 if job else _RETRY_SECONDS if waiting else 1
        if waiting and time.monotonic() >= retry_at:
            waiting = [still for each in waiting for still in _redact(each, shared)]
            retry_at = time.monotonic() + _RETRY_SECONDS


def _redact(job: Job, shared: Resources) -> list[Job]:
    if job.exchange.continues and shared.to_commit.unfinished_tasks:  # The turn before may be among them.
        shared.commit_now.set()
        shared.to_commit.join()
    try:
        shared.to_commit.put(draft(job, shared))
    except NotYet:
        return [job]
    except Exception as error:
        shared.to_commit.put(Lost(job, reason_for(error)))
    return []


def keep_committing(shared: Resources) -> None:
    while True:
        items = [shared.to_commit.get()]
        if shared.to_commit.qsize() < _COMMITTED_AT_ONCE:  # Waking for each draft would cost more than it.
            shared.commit_now.wait(_COMMIT_SECONDS)
        shared.commit_now.clear()
        items += (shared.to_commit.get() for _ in range(min(shared.to_commit.qsize(), _COMMITTED_AT_ONCE)))
        committing.settle(items, shared)
        for _ in items:
            shared.to_commit.task_done()
        del items
