"""Deleting traces, with everything that hangs on them."""

from sqlalchemy import Connection, select

from gateway.loop.embedded import decisions, search
from gateway.loop.embedded.filters import Condition
from gateway.store import bodies, receipts
from gateway.store.schema import traces

#: Small enough that other writers hardly wait for it.
BATCH = 2000


def remove(db: Connection, which: Condition) -> int:
    """Delete up to a batch of the traces that `which` selects, and give their number."""
    seqs = db.scalars(select(traces.c.seq).where(which).limit(BATCH)).all()
    spoken_for = decisions.spoken_for_by(db, seqs)
    gone = bodies.remove(db, traces, traces.c.seq.in_(seqs), traces.c.id)
    receipts.note_erased(db, [row.id for row in gone])
    search.forget(db, seqs)
    decisions.decide_again(db, spoken_for.difference(seqs))
    return len(seqs)
