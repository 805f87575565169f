"""Left by opt-out, exclusion, erasure and shedding, because the next turn resends the same history.

A tombstone is a keyed hash and a time. It says nothing about whom it is for.
"""

import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sqlalchemy import Connection

from gateway.core.keyed import Keyed
from gateway.core.reasons import Skip
from gateway.core.tombstone import Change, Tombstone
from gateway.core.trace import Subject
from gateway.core.values import DAY
from gateway.store import receipts, sql

ANY_SOURCE = "*"
#: Each kind, the gravest first.
_REASONS = {
    **dict.fromkeys(("erased", "erased-user", "erased-source"), Skip.ERASED),
    **dict.fromkeys(("excluded", "excluded-in"), Skip.EXCLUDED),
    **dict.fromkeys(("opted-out", "opted-out-until"), Skip.OPTED_OUT),
    "shed": Skip.OVERLOAD,
}
_CARRIED = {Skip.ERASED: "erased", Skip.EXCLUDED: "excluded-in", Skip.OPTED_OUT: "opted-out"}
_PLACE = """
    INSERT INTO tombstones AS held (key, at, expires_at) VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET
        at = CASE WHEN (held.at > excluded.at) = ? THEN held.at ELSE excluded.at END,
        expires_at = CASE WHEN held.expires_at > excluded.expires_at
            THEN held.expires_at ELSE excluded.expires_at END"""


def erase_conversations(db: Connection, keyed: Keyed, conversations: Iterable[tuple[str, str]]) -> None:
    """Bar each (source or ANY_SOURCE, conversation key) for good."""
    place(db, [Tombstone(keyed.digest("erased", *each), time.time()) for each in conversations])


def erase_user(db: Connection, keyed: Keyed, user_label: str) -> None:
    """Bar the user's exchanges that began before now. A new conversation is recorded again."""
    place(db, [Tombstone(keyed.digest("erased-user", user_label), time.time(), until=True)])


def erase_source(db: Connection, keyed: Keyed, source: str) -> None:
    """Bar the source's exchanges that began before now."""
    place(db, [Tombstone(keyed.digest("erased-source", source), time.time(), until=True)])


def exclude_user(db: Connection, keyed: Keyed, user_labels: Iterable[str]) -> None:
    """Bar the user in every source, until `include_user`."""
    place(db, [Tombstone(keyed.digest("excluded", label), time.time()) for label in user_labels])


def include_user(db: Connection, keyed: Keyed, user_labels: Iterable[str]) -> bool:
    """Whether the user was excluded."""
    lift_all = "DELETE FROM tombstones WHERE key IN (...) RETURNING 1"
    return bool(sql.run_for_all(db, lift_all, _excluding(keyed, user_labels)))


def is_excluded(db: Connection, keyed: Keyed, user_labels: Iterable[str]) -> bool:
    return bool(find(db, _excluding(keyed, user_labels)))


def _excluding(keyed: Keyed, user_labels: Iterable[str]) -> list[str]:
    return [each.digest("excluded", label) for label in user_labels for each in keyed.all]


def find(db: Connection, keys: Iterable[str]) -> list[Tombstone]:
    rows = sql.run_for_all(db, "SELECT key, at, expires_at FROM tombstones WHERE key IN (...)", keys)
    return [Tombstone(*row) for row in rows]


def shed(keyed: Keyed, subject: Subject) -> Tombstone:
    """Bars the conversation for a day, unless it has a trace: then it was admitted, perhaps elsewhere."""
    return Tombstone(keyed.digest("shed", *subject[:2]), time.time(), time.time() + DAY)


def carried_over(
    keyed: Keyed, subjects: Sequence[Subject], reasons: Sequence[Skip | None]
) -> list[Tombstone]:
    """Bars a conversation that was barred by its user or its opening, as its next turn may not be."""
    return [
        Tombstone(keyed.digest(_CARRIED[reason], *subject[:2]), subject.started_at)
        for subject, reason in zip(subjects, reasons, strict=True)
        if reason and reason in _CARRIED
    ]


def barred(
    db: Connection, keyed: Keyed, subjects: Sequence[Subject], pending: Sequence[Change] = ()
) -> list[Skip | None]:
    """For each subject, why it may not be recorded, if there is a reason."""
    wanted = [_keys(keyed, subject) for subject in subjects]
    found = {each.key: each.at for each in find(db, set().union(*wanted))}
    for placed, lifted, _ in pending:
        for key in [each.key for each in lifted if found.get(each.key) == each.at]:
            del found[key]
        for key, at, _, until in placed:
            found[key] = (max if until else min)(at, found.get(key, at))
    if not found:
        return [None] * len(subjects)
    reasons = [
        _verdict(subject, [(parts, found[key]) for key, parts in each.items() if key in found])
        for subject, each in zip(subjects, wanted, strict=True)
    ]
    shed = {
        each.conversation for each, reason in zip(subjects, reasons, strict=True) if reason is Skip.OVERLOAD
    }
    begun = receipts.begun(db, shed)
    return [
        None if reason is Skip.OVERLOAD and each[:2] in begun else reason
        for each, reason in zip(subjects, reasons, strict=True)
    ]


@lru_cache(maxsize=256)  # Each is asked about again when it is committed.
def _keys(keyed: Keyed, subject: Subject) -> dict[str, tuple[str, ...]]:
    return {secret.digest(*parts): parts for secret in keyed.all for parts in _possible(subject)}


def _possible(subject: Subject) -> Iterable[tuple[str, ...]]:
    source = subject.source
    yield from (("erased-source", source), ("shed", source, subject.conversation))
    for key in (subject.conversation, *subject.aliases, *(subject.kin or ())[:1]):
        yield from ((kind, source, key) for kind in _CARRIED.values())
        yield "erased", ANY_SOURCE, key
    for key in subject.openings:
        yield from (("opted-out", source, key), ("opted-out-until", source, key))
    for label in filter(None, (subject.user_label, *subject.user_aliases)):
        yield from (("erased-user", label), ("excluded", label))


def _verdict(subject: Subject, found: list[tuple[tuple[str, ...], float]]) -> Skip | None:
    # A time in the future means that the clock has stepped back. The order is then unknown, which means no.
    now = time.time()
    holding = set()
    for (kind, *_, key), at in found:
        if (kin := subject.kin) and key == kin.key and key not in subject.aliases:
            holds = at <= kin.at or at > now or (kind == "erased" and not kin.common)
        elif kind in ("erased-user", "erased-source", "opted-out-until"):
            holds = subject.started_at < at or subject.started_at > now
        else:
            holds = (
                kind in ("erased", "excluded", "shed")
                or at <= subject.ended_at
                or (at > now and subject.ended_at > 0)
            )
        if holds:
            holding.add(kind)
    return next((reason for kind, reason in _REASONS.items() if kind in holding), None)


def place(db: Connection, given: Iterable[Tombstone]) -> None:
    """One that is there already is widened, never narrowed, so placing one twice is harmless."""
    ordered = sorted(set(given), key=lambda each: each.key)  # One order, so no deadlock.
    sql.run_for_each(db, _PLACE, ordered)


def lift(db: Connection, given: Iterable[Tombstone]) -> None:
    """Take them back, but none that someone else has widened."""
    same = "DELETE FROM tombstones WHERE key = ? AND at = ? AND expires_at = ?"
    sql.run_for_each(db, same, [each[:3] for each in given])
