"""What a reviewer should read next. One item in five is drawn at random, to measure quality."""

import time
from collections.abc import Iterable, Iterator
from functools import cache

from sqlalchemy import Connection, and_, exists, func, select, tuple_, update

from gateway.core.values import Json
from gateway.judging import behaviour
from gateway.judging.tables import reviews
from gateway.loop.embedded import reading
from gateway.loop.embedded.filters import Condition
from gateway.loop.embedded.tables import signals, traces
from gateway.loop.embedded.values import author_digest
from gateway.loop.ranks import DISPUTED, UNCERTAIN, Rank
from gateway.store.database import Store, batches, upsert

RANDOM = "random"
_EVERY = 5
_HOLD_SECONDS = 1800
#: Holds what was skipped. No caller can name it, since it is not printable.
_NOBODYS_SEAT = "\n"

_REJECTED = traces.c.verdict == "rejected"
_LEFT = select(signals.c.trace).where(signals.c.author == author_digest(behaviour.AUTHOR))
_REASONS: dict[str, Condition] = {
    "disputed": traces.c.verdict == DISPUTED,
    "thumbs_down": _REJECTED & (traces.c.rank == Rank.PERSON.value),
    "uncertain": traces.c.verdict == UNCERTAIN,
    "regenerated": (_REJECTED & (traces.c.rank == Rank.BEHAVIOURAL.value))
    | (traces.c.seq.in_(_LEFT) & (traces.c.rank > Rank.PERSON.value)),
    "unjudged": traces.c.verdict.is_(None),
}


def take(store: Store, reviewer: str, limit: int, seat: str = "") -> list[Json]:
    """First what they hold already. `seat` tells apart the people who share one key."""
    now, rows = time.time(), reviews.c
    held = {"reviewer": reviewer, "seat": seat, "held_until": now + _HOLD_SECONDS}
    with store.write(alone=True) as db:
        unread = [traces.c.rank.is_distinct_from(Rank.REVIEWER.value), *reading.unexpired(db)]
        theirs = (rows.reviewer == reviewer) & (rows.seat == seat) & (rows.held_until > now)
        # A drawn item that nobody judged is handed out again, or the hard ones would leave the sample.
        abandoned = rows.sampled & (rows.held_until <= now)
        begun = select(rows.trace).join(traces).where(theirs | abandoned, *unread).order_by(rows.place)
        seqs = db.scalars(begun.limit(limit)).all()
        db.execute(update(reviews).where(rows.trace.in_(seqs)).values(held))
        taken = exists().where(rows.trace == traces.c.seq, (rows.held_until > now) | rows.sampled)
        for seq, reason, place in _choose(db, [*unread, ~taken.correlate(traces)], limit - len(seqs)):
            row = {"trace": seq, "reason": reason, "place": place, "sampled": reason == RANDOM, **held}
            adding = upsert(db, reviews).values(row)
            db.execute(adding.on_conflict_do_update(index_elements=["trace"], set_=row))
        handed = select(traces.c.id.label("trace_id"), rows.reason).join_from(reviews, traces)
        handed = handed.where(theirs, *unread).order_by(rows.place).limit(limit)
        return [row._asdict() for row in db.execute(handed)]


def skip(store: Store, reviewer: str, trace_id: str) -> bool:
    """Put off an item that they hold. A random one stays drawn, so it is handed out first once it is free."""
    put_off = update(reviews).values(seat=_NOBODYS_SEAT, held_until=time.time() + _HOLD_SECONDS)
    with store.write(alone=True) as db:
        theirs = put_off.filter_by(trace=reading.number_of(db, trace_id), reviewer=reviewer)
        return bool(db.execute(theirs).rowcount)


def note_removal(db: Connection, reviewer: str, conversations: Iterable[tuple[str, str]]) -> None:
    """A reviewer has removed a value from these conversations, each a source and a key."""
    for some in batches(conversations):
        its = select(traces.c.seq).where(traces.c.conversation.in_([key for _, key in some]))
        its = its.where(tuple_(traces.c.source, traces.c.conversation).in_(some))
        theirs = update(reviews).where(reviews.c.reviewer == reviewer, reviews.c.trace.in_(its))
        db.execute(theirs.values(leaked=True))


def _choose(db: Connection, free: list[Condition], count: int) -> Iterator[tuple[int, str, int]]:
    """Each trace with its reason and place. It must cease to be `free` before the next is asked for."""
    query = select(traces.c.seq).where(*free)
    first = 1 + (db.scalar(select(func.max(reviews.c.place))) or 0)
    # The draw is a fifth of what is handed out, however much was asked for.
    places = range(first, first + len(db.scalars(query.limit(count)).all()))
    drawn, rest = [at for at in places if at % _EVERY == 0], [at for at in reversed(places) if at % _EVERY]
    yield from ((seq, RANDOM, drawn.pop()) for seq in _draw(db, free, len(drawn)))
    for reason, condition in _REASONS.items():
        newest = query.where(condition).order_by(traces.c.created_at.desc(), traces.c.seq.desc())
        yield from ((seq, reason, rest.pop()) for seq in db.scalars(newest.limit(len(rest))).all())
    # Nothing else needs a person.
    yield from ((seq, RANDOM, rest.pop()) for seq in _draw(db, free, len(rest)))


def _draw(db: Connection, free: list[Condition], count: int) -> list[int]:
    """Free traces, drawn from those that were handed out for a reason too: the doubtful ones go out first.

    Where the draw falls on one of these, a free trace with the same reason stands in for it. If none is left,
    it joins the sample itself, with the verdict that it has or will get.
    """
    if not count:
        return []
    shuffled, unsampled = select(traces.c.seq).order_by(func.random()), ~reviews.c.sampled
    alike = cache(lambda reason: db.scalars(shuffled.where(*free, _REASONS[reason]).limit(count)).all())
    everything = shuffled.add_columns(and_(*free), reviews.c.reason).outerjoin(reviews)
    enough = 2 * count + (db.scalar(select(func.count()).where(unsampled)) or 0)
    drawn: list[int] = []
    for seq, is_free, reason in db.execute(everything.where(and_(*free) | unsampled).limit(enough)).all():
        if len(drawn) == count:
            break
        if seq in drawn:
            continue
        if found := seq if is_free else next((each for each in alike(reason) if each not in drawn), None):
            drawn.append(found)
        else:
            db.execute(update(reviews).filter_by(trace=seq).values(sampled=True))
    return drawn
