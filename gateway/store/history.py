"""Stitched history: the redacted earlier turns that a provider holds, and its callers don't send again."""

import secrets
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from gateway.core.trace import Redacted, Subject
from gateway.core.values import Json
from gateway.store import bodies, sql
from gateway.store.schema import history

_PENDING_SECONDS = 3600
# Some servers give every response the same id; the newest then stands for it. The one before is renamed and
# left for `trim`, since its texts can only be released with the store alone.
_RETIRE = """
    UPDATE history SET response = ?, thread = NULL, expires_at = 0 WHERE response = ? AND started_at < ?"""
_ANNOUNCE = """
    INSERT INTO history
        (response, thread, source, conversation, user_label, started_at, expires_at, state, size)
    VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', 0) ON CONFLICT DO NOTHING"""
_FIND = "SELECT state, conversation, conversation_id, user_label, body FROM history WHERE expires_at > ? AND "


class Kept(NamedTuple):
    #: `pending` while in a queue, then `ready` or `lost`.
    state: str
    conversation: str
    conversation_id: str | None
    user_label: str | None
    #: What `keep` was given. Empty unless it is ready.
    body: Json


class Turn(NamedTuple):
    #: The keyed hashes of its response id, and of its thread if it has one.
    key: str
    thread: str | None
    subject: Subject


def announce(db: Connection, turns: Iterable[Turn]) -> None:
    """Tell every replica of each turn, before it is redacted. No text is written."""
    for key, thread, subject in turns:
        sql.run(db, _RETIRE, secrets.token_hex(), key, subject.started_at)
        sql.run(db, _ANNOUNCE, key, thread, *subject[:4], time.time() + _PENDING_SECONDS)


def find(db: Connection, key: str, *, with_body: bool = True) -> Kept | None:
    return _first(db, with_body, "response = ?", key)


def latest(db: Connection, thread: str, before: float) -> Kept | None:
    """The thread's last turn that started before that time."""
    return _first(db, True, "thread = ? AND started_at < ? ORDER BY started_at DESC LIMIT 1", thread, before)


def keep(
    db: Connection, key: str, subject: Subject, conversation_id: str, body: Redacted, expires_at: float
) -> None:
    """Fill in an announced row. One that was erased or purged meanwhile stays gone.

    `body` is a list of messages, or an object with `messages` and whatever else a later turn will need.
    """
    filling = """
        UPDATE history SET state = 'ready', conversation_id = ?, expires_at = ?
        WHERE response = ? AND started_at = ? AND state != 'ready' RETURNING 1"""
    if sql.run(db, filling, conversation_id, expires_at, key, subject.started_at):
        [added] = bodies.add(db, history, [(subject.source, subject.conversation, body)])
        sql.run(db, "UPDATE history SET body = ?, size = ? WHERE response = ?", *added, key)


def lose(db: Connection, keys: Sequence[str]) -> None:
    """Note turns that came to nothing, so that no later turn is stitched over the gap."""
    losing = "UPDATE history SET state = 'lost' WHERE state = 'pending' AND response IN (...)"
    sql.run_for_all(db, losing, keys)


def remove(db: Connection, which: ColumnElement[bool]) -> int:
    """Gives the number of turns. The rows of a turn's items share its start."""
    return len({row.started_at for row in bodies.remove(db, history, which, history.c.started_at)})


def trim(db: Connection, max_bytes: int) -> None:
    """Forget what has expired, and then the oldest turns until the rest fit."""
    ended = select(history.c.thread).where(history.c.expires_at < time.time(), history.c.state != "ready")
    # A thread ends at a gap: with only the lost turn gone, its next turn would be stitched onto an older one.
    remove(db, (history.c.expires_at < time.time()) | history.c.thread.in_(ended))
    if (db.scalar(select(func.sum(history.c.size))) or 0) > max_bytes:
        newer = func.sum(history.c.size).over(order_by=history.c.started_at.desc()).label("newer")
        sizes = select(history.c.started_at, newer).subquery()
        cut = db.scalar(select(func.max(sizes.c.started_at)).where(sizes.c.newer > max_bytes))
        remove(db, history.c.started_at <= cut)


def _first(db: Connection, with_body: bool, which: str, *values: object) -> Kept | None:
    for state, conversation, given_id, user_label, body in sql.run(db, _FIND + which, time.time(), *values):
        kept: Json = {"messages": []} | bodies.load(db, [body])[0] if with_body and state == "ready" else {}
        return Kept(state, conversation, given_id, user_label, kept)
    return None
