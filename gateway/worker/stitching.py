"""The stage that fetches the earlier turns which the client leaves out."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection

from gateway import wire
from gateway.core.reasons import Skip, Skipped
from gateway.delivery import rewriting
from gateway.intake.exchange import NotYet
from gateway.intake.keys import response_keys, thread_keys
from gateway.store import history, ledgers
from gateway.store.history import Kept
from gateway.wire import Message
from gateway.worker.identify import ANNOUNCE_SECONDS
from gateway.worker.job import Earlier, Job
from gateway.worker.resources import Resources
from redaction import PLACEHOLDER

#: How long the turn before may take to be redacted by another process.
_REDACT_SECONDS = 120


def earlier_turns(job: Job, shared: Resources) -> Earlier:
    """Raises NotYet, or Skipped."""
    if job.exchange.continues:
        return shared.read(lambda db: _look_up(db, job, shared))
    if job.conversation.trimmed and job.conversation.missed:
        stored = shared.read(lambda db: rewriting.read(db, *job.subject[:2], rewriting.NEWEST))
        found = {each[0] for each in PLACEHOLDER.finditer(wire.dumps(stored["messages"]).decode())}
        shared.placeholders.put(job.subject[:2], " ".join(found))
    return Earlier(placeholders=shared.placeholders.get(job.subject[:2]) or "")


def _look_up(db: Connection, job: Job, shared: Resources) -> Earlier:
    prompt, source, keyed = job.exchange.prompt, job.exchange.source, shared.keyed
    ids = [item for its in prompt.references.values() for item in its]
    if len(set(ids)) < len(ids):  # Else a small request could stand for any amount of text.
        raise Skipped(Skip.UNREADABLE)

    def by_id(kept_id: str) -> Kept:
        keys = response_keys(keyed, source, kept_id)
        return _ready((history.find(db, key) for key in keys), job)

    row = None
    if prompt.previous_response_id:
        row = by_id(prompt.previous_response_id)
    elif prompt.provider_conversation:
        others = shared.config.redaction.workers > 1 or ledgers.others_run(db, shared.start.pipeline_id)
        if others and job.exchange.age < 1:  # One may be about to announce a newer turn of the thread.
            raise NotYet
        threads = thread_keys(keyed, source, prompt.provider_conversation)
        row = _ready((history.latest(db, thread, job.subject.started_at) for thread in threads), job)
    items = {item: by_id(item) for item in ids}
    body = row.body if row else {}
    if "setup" in body and not prompt.fetches:  # The provider has added an answer that nobody fetched.
        raise Skipped(Skip.MISSING_HISTORY)
    latest = row or items[ids[-1]]
    return Earlier(
        body.get("messages", []),
        latest.conversation_id if latest.conversation == job.subject.conversation else None,
        body.get("tools", []) if prompt.inherits_tools or prompt.fetches else [],
        body.get("setup", {}),
        {place: [_part(items[item].body) for item in its] for place, its in prompt.references.items()},
    )


def _ready(rows: Iterable[Kept | None], job: Job) -> Kept:
    row = next(filter(None, rows), None)
    if row and row.state == "ready":
        return row
    if job.exchange.age < (ANNOUNCE_SECONDS if not row else _REDACT_SECONDS if row.state == "pending" else 0):
        raise NotYet
    raise Skipped(Skip.MISSING_HISTORY)


def _part(body: dict[str, Any]) -> Message:
    """An item is its answer's text, or one of its calls."""
    if "call" not in body:  # The id is a whole response's.
        raise Skipped(Skip.MISSING_HISTORY)
    answer, number = body["messages"][-1], body["call"]
    if number is None:
        return {"content": answer["content"]}
    return {"tool_calls": [answer["tool_calls"][number]]}
