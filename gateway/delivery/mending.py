"""When a turn shows that earlier ones held a secret or a personal value, it goes from those too."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from gateway import wire
from gateway.core.errors import StoreUnavailable
from gateway.core.reasons import Mend
from gateway.core.trace import Redacted, Subject
from gateway.core.values import Json, map_texts
from gateway.delivery import rewriting
from gateway.loop import TraceStore
from gateway.store import sql, tallies, texts
from gateway.store.database import Store
from gateway.store.tidying import Tidier

#: Gives a redacted text without the values that its conversation now knows. It holds them, so it never rests.
Tighten = Callable[[str], str]

_STRUCTURE = ("role", "type", "id", "tool_call_id", "model", "model_version", "api", "finish_reason")
_PLACES = """
    SELECT 'sample' FROM samples WHERE conversation = ? UNION ALL
    SELECT 'history' FROM history WHERE conversation = ? UNION ALL
    SELECT 'trace' FROM loop_traces WHERE conversation = ? LIMIT 2"""


class Mender:
    def __init__(self, store: Store, remote: TraceStore | None) -> None:
        self._store = store
        self.tidier = Tidier(store)
        self._replacer = None
        if remote:
            from gateway.delivery.replacing import Replacer  # It loads the hosted loop's client.

            self._replacer = Replacer(store, remote)

    def mend(self, subject: Subject, tighten: Tighten, notes: Json) -> None:
        """Call it once a captured turn is committed. Safe to repeat. Raises StoreUnavailable."""
        source, conversation = subject.source, subject.conversation
        tightened = partial(map_texts, tighten, but=_STRUCTURE)

        def change(stored: Redacted) -> Redacted:
            return Redacted(wire.dumps(tightened(texts.fields_of(stored)) | {"placeholders": notes}))

        with self._store.read() as db:
            stored = rewriting.read(db, source, conversation, rewriting.NEWEST)
        delivered = self._replacer.delivered(subject) if self._replacer else []
        if tightened(stored) != stored:
            count = rewriting.rewrite(self._store, source, conversation, change)
            with self._store.write() as db:
                tallies.add(db, {Mend.IN_PLACE.of(source): count})
            self.tidier.text_has_gone()
        if self._replacer:
            self._replacer.add(subject, delivered, tightened, notes)

    def drain(self, seconds: float) -> None:
        with suppress(StoreUnavailable):
            if self._replacer:
                self._replacer.drain(seconds)
            self.tidier.tidy(now=True)


def has_a_past(db: Connection, conversation: str) -> bool:
    """Whether it holds more than the turn just committed."""
    places = [place for (place,) in sql.run(db, _PLACES, *[conversation] * 3)]
    return len(places) > 1 or places == ["history"]
