"""A bad answer from one trace, as the rejected side of a pair in another that asked the same question."""

import re
from typing import NamedTuple

from gateway import wire
from gateway.core.values import Json
from gateway.datasets.conversations import Conversation, Trace
from gateway.datasets.messages import Said, name_of
from redaction import PLACEHOLDER

_UNSEEN = re.compile(r"\[(?:image|audio|video|file|compacted history)\]")


def may_pair(trace: Trace) -> bool:
    """Two questions that read alike may be about different pictures."""
    is_good = trace.feedback and trace.feedback.verdict != "rejected" and not trace.on_candidate
    return bool(is_good) and not any(_UNSEEN.search(said.text) for said in trace.prompt)


class Rival(NamedTuple):
    said: Said
    origin: Json
    #: The placeholders of its question, in order, and the notes on those and on its own.
    shown: list[str]
    notes: Json

    @classmethod
    def of(cls, conversation: Conversation, trace: Trace) -> "Rival":
        said, shown = trace.answer.said, trace.shown()
        notes = {each: conversation.note_on(each) for each in (*shown, *said.placeholders)}
        return cls(said, conversation.origin(trace), shown, notes)

    def moved_to(self, conversation: Conversation, trace: Trace) -> "Rival":
        """With that conversation's placeholders, or the pair would differ by whom it speaks of."""
        same = dict(zip(self.shown, trace.shown(), strict=True))
        entities = {self.notes[e].get("entity"): conversation.note_on(same[e]).get("entity") for e in same}
        for each in sorted(self.said.placeholders - same.keys()):  # Such as the first name of a full one.
            note = self.notes[each]
            owner = {"entity": entities.get(note["entity"])} if "entity" in note else {}
            conversation.notes.setdefault(name_of(each), note | owner)
        text = wire.dumps(self.said.message).decode()
        said = Said.of(wire.loads(PLACEHOLDER.sub(lambda found: same.get(found[0], found[0]), text)))
        conversation.said[said] = trace.tools
        return self._replace(said=said)
