"""A row at rest, for built sets and benchmarks: its redacted text, with the surrogates that it was given."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, select

from gateway import wire
from gateway.core.values import Json
from gateway.datasets.conversations import Conversation
from gateway.datasets.messages import Messages, name_of
from gateway.datasets.rows import Example, Row
from gateway.datasets.surrogates.cast import Cast
from gateway.delivery.backend import Backend
from gateway.store import derived
from gateway.store.texts import DEPTH
from gateway.wire.jsonio import obj

if TYPE_CHECKING:
    from gateway.datasets.surrogates.casting import Casting

#: Each trace that a row came from, with the text that it took from there.
Parts = list[tuple[Json, Json]]


def casting_for(backend: Backend, db: sqlite3.Connection) -> "Casting":
    from gateway.datasets.surrogates.casting import Casting  # Its libraries are large.

    return Casting(backend.config, backend.store.keyed, db)


def parts_of(conversation: Conversation, example: Example, cast: Cast) -> Parts:
    """Other traces whose words it holds get a part with no text, by which an erasure finds it."""
    row, trace = example.row, example.trace
    rejected = [row.rejected] if row.rejected else []
    held = sorted(row.tools.placeholders.union(*(said.placeholders for said in (*row.messages, *rejected))))
    body = {
        "messages": [said.message for said in row.messages],
        "tools": wire.loads(row.tools.text, DEPTH),
        "metadata": {"placeholders": {name_of(each): conversation.note_on(each) for each in held}},
        "row": {"targets": row.targets, "good": row.good, "rubric": row.rubric},
        "surrogates": {name_of(each): cast.slots[each].value for each in held if cast.slots},
    }
    origin = conversation.origin(trace)
    of_rejected = example.rival.origin if example.rival else origin
    parts: Parts = [(origin, body), *((of_rejected, {"messages": [each.message]}) for each in rejected)]
    others = [*example.merged, *(e for e in conversation.first_of_each_user if e.users != trace.users)]
    return parts + [(conversation.origin(each), {}) for each in others if each.created_at <= trace.created_at]


def stored(db: Connection, owner: str, place: int) -> Sequence[Any]:
    """An item's rows in `derived`, in order. None once it has been erased."""
    return db.execute(select(derived.table).filter_by(owner=owner, place=place).order_by("seq")).all()


class Thawed(NamedTuple):
    row: Row
    #: The body of its first part.
    body: Json
    messages: Messages
    conversation: Conversation

    @classmethod
    def of(cls, stored: Sequence[Any]) -> "Thawed":
        body, *others = (wire.loads(each.body, DEPTH) for each in stored)
        messages, notes = Messages(), Json()
        tools, said = messages.offer(body.get("tools")), list(map(messages.read, body["messages"]))
        rejected = next((messages.read(each["messages"][0]) for each in others if each.get("messages")), None)
        for each in (*others, body):
            notes |= obj(obj(each.get("metadata")).get("placeholders"))
        conversation = Conversation(stored[0].source, stored[0].conversation, "", messages.all, notes, [])
        return cls(Row(said, tools, rejected=rejected, **body["row"]), body, messages, conversation)

    def cast(self, backend: Backend) -> Cast:
        """The surrogates that it had, and new ones for what has been redacted since."""
        with closing(sqlite3.connect(":memory:")) as scratch:
            casting = casting_for(backend, scratch)
            casting.survey(self.conversation)
            settled = {f"[redacted:{name}]": value for name, value in self.body["surrogates"].items()}
            return casting.cast(self.conversation, settled)
