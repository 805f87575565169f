"""Keeping one person out of every source."""

from collections.abc import Sequence

from sqlalchemy import select

from gateway.core.reasons import Drop
from gateway.core.values import Json
from gateway.delivery import outbox
from gateway.delivery.backend import Backend
from gateway.privacy.finding import Search, Target
from gateway.store import audit, history, schema, tombstones
from gateway.store.database import Store

_EXCLUDED = (
    "This person is no longer recorded, in any source, wherever a call carries this user id. "
    "What the loop already holds stays until it is erased."
)
_UNKNOWN = "Nothing is stored under this id. If something should be, check its spelling and case."
_HOSTED = "The hosted loop doesn't know of this, so it still records what reaches it by another way."
_INCLUDED = "This person is recorded again, where a source has consent."
_NEVER_EXCLUDED = "Nobody with this user id was excluded. It must be spelt exactly as it was then."


def decide(backend: Backend, user: str, who: str, *, excluded: bool) -> Json:
    search = Search(backend.store, None, Target("user", user))
    action = "exclude" if excluded else "include"
    with audit.recording(backend.store, who, action, marks=search.labels) as counts:
        if excluded:
            search.look_in_store()
            exclude(backend.store, search.labels)
            cases = {_EXCLUDED: True, _UNKNOWN: not search.conversations, _HOSTED: backend.remote}
            notes = [note for note, applies in cases.items() if applies]
        else:
            counts["lifted"] = int(include(backend.store, search.labels))
            notes = [_INCLUDED if counts["lifted"] else _NEVER_EXCLUDED]
    return {"excluded": excluded, "notes": notes}


def exclude(store: Store, labels: Sequence[str]) -> None:
    """As when a source is switched off, what is undelivered goes too."""
    keyed, samples = store.keyed, schema.samples.c
    with store.write(alone=True) as db:
        tombstones.exclude_user(db, keyed, labels)
        theirs = select(samples.id).where(samples.user_label.in_(labels), samples.state == "queued")
        outbox.drop(db, schema.outbox.c.sample_id.in_(db.scalars(theirs).all()), Drop.PURGED)
        history.remove(db, schema.history.c.user_label.in_(labels))
    store.scrub()


def include(store: Store, labels: Sequence[str]) -> bool:
    """Whether the person was excluded."""
    keyed = store.keyed  # Its first use is a transaction of its own.
    with store.write() as db:
        return tombstones.include_user(db, keyed, labels)
