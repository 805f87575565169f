"""Keeping benchmarks and training apart: by their conversations, and by the questions that they ask."""

from collections import Counter

from sqlalchemy import ColumnElement, Connection, select

from gateway import wire
from gateway.datasets.conversations import Conversation
from gateway.datasets.holdout import MOST_TIED_BY_A_FOLLOW_UP, questions_in, questions_of
from gateway.datasets.messages import Messages
from gateway.store import derived
from gateway.store.texts import DEPTH


class Overlap:
    """With some frozen rows. Let it `survey` every conversation, and then ask."""

    def __init__(self, db: Connection, which: ColumnElement[bool]) -> None:
        self._conversations: set[tuple[str, str]] = set()
        self._questions: set[int] = set()
        self._openings: set[int] = set()
        self._askers: Counter[int] = Counter()
        frozen = select(*derived.table.c["source", "conversation", "body"]).where(which)
        for source, key, body in db.execute(frozen.execution_options(yield_per=50)):
            self._conversations.add((source, key))
            messages = wire.loads(body, DEPTH).get("messages", ())
            questions, openings = questions_in([list(map(Messages().read, messages))])
            self._questions.update(questions.values())
            self._openings |= openings

    def survey(self, conversation: Conversation) -> None:
        if self._questions:
            self._askers.update(self._questions.intersection(questions_of(conversation)[0].values()))

    def holds(self, conversation: Conversation) -> bool:
        """A later message that many conversations share is a stock phrase, as it is for a holdout."""
        if (conversation.source, conversation.key) in self._conversations:
            return True
        questions, openings = questions_of(conversation) if self._questions else ({}, set())
        return any(
            each in self._openings or each in openings or self._askers[each] <= MOST_TIED_BY_A_FOLLOW_UP
            for each in self._questions.intersection(questions.values())
        )
