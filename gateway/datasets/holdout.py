"""Which conversations are held out. Nothing here knows the format, so the split is the same in all.

Conversations that ask the same question stay together, and the newest such groups are held out. A question
that very many ask ties nothing, or there would be one group: it is trained on, and so it is never held out.
"""

import hashlib
import math
import re
import sqlite3
from array import array
from fractions import Fraction
from itertools import groupby

from gateway.datasets.conversations import Conversation
from gateway.datasets.messages import Said
from gateway.datasets.options import Reason
from gateway.datasets.rows import Example
from gateway.datasets.wording import WORDING

_TABLES = """
CREATE TABLE sides (conversation INTEGER PRIMARY KEY, newest, judged, held DEFAULT 0, head);
CREATE TABLE asked (question, conversation, opens, PRIMARY KEY (question, conversation)) WITHOUT ROWID;
"""
_BY_SIDE = "asked JOIN sides USING (conversation)"
_SMALL_TALK = frozenset(WORDING["small_talk"].split())
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡¿’…、。，！？]+")
_BLANK = re.compile(r"\[redacted:\w+:xxxx\]")
#: A later message as short as "Why?" or "Go on" asks nothing by itself.
_SHORTEST_FOLLOW_UP_BYTES = 12
#: A later message that more conversations share is a stock phrase, such as "My e-mail address is ...".
MOST_TIED_BY_A_FOLLOW_UP = 5


def questions_of(conversation: Conversation) -> tuple[dict[Said, int], set[int]]:
    return questions_in([trace.prompt for trace in conversation.traces])


def questions_in(prompts: list[list[Said]]) -> tuple[dict[Said, int], set[int]]:
    """A digest for each of the users' messages that asks something, and those that open a prompt."""
    users = {said for prompt in prompts for said in prompt if said.role == "user"}
    texts = {said: _question(said) for said in users}
    first = {next((said for said in prompt if texts.get(said)), None) for prompt in prompts}
    questions = {
        said: int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)
        for said, text in texts.items()
        if said in first or len(text) >= _SHORTEST_FOLLOW_UP_BYTES
    }
    return questions, {questions[said] for said in first if said}


def _question(said: Said) -> bytes:
    """Apart from case, punctuation and personal data. Empty for small talk."""
    words = _WORD.findall(_BLANK.sub(" ", said.blanked).casefold())
    asks = any(word not in _SMALL_TALK and any(map(str.isalnum, word)) for word in words)
    return " ".join(words).encode(errors="replace") if asks else b""


class Holdout:
    """Let it `survey` every conversation, numbered from 1, then `split`, and then ask."""

    def __init__(self, db: sqlite3.Connection, share: float) -> None:
        self._db = db
        self._share = Fraction(str(share))
        db.executescript(_TABLES)

    def survey(self, number: int, conversation: Conversation) -> None:
        is_judged = any(trace.feedback or trace.has_candidates for trace in conversation.selected)
        side = (number, conversation.selected[-1].created_at, is_judged)
        self._db.execute("INSERT INTO sides (conversation, newest, judged) VALUES (?, ?, ?)", side)
        questions, openings = questions_of(conversation)
        asked = [(each, number, each in openings) for each in set(questions.values())]
        self._db.executemany("INSERT INTO asked VALUES (?, ?, ?)", asked)

    def split(self) -> None:
        """Judged conversations first and by themselves, so that adding the unreviewed moves none of them."""
        self._hold_newest(judged=True)
        only_held = f"SELECT question FROM {_BY_SIDE} WHERE judged GROUP BY question HAVING min(held)"
        asking = f"SELECT conversation FROM asked WHERE question IN ({only_held})"
        self._db.execute(f"UPDATE sides SET held = 1 WHERE conversation IN ({asking})")
        self._hold_newest(judged=False)
        self._db.execute("CREATE TABLE trained (question INTEGER PRIMARY KEY)")
        self._db.execute(f"INSERT INTO trained SELECT DISTINCT question FROM {_BY_SIDE} WHERE NOT held")

    def questions_if_held(self, number: int, conversation: Conversation) -> dict[Said, bool] | None:
        """For a held-out conversation: its questions, each with whether it is also asked in training."""
        if not self._db.execute("SELECT held FROM sides WHERE conversation = ?", (number,)).fetchone()[0]:
            return None
        return {
            said: bool(self._db.execute("SELECT 1 FROM trained WHERE question = ?", (question,)).fetchone())
            for said, question in questions_of(conversation)[0].items()
        }

    def _hold_newest(self, *, judged: bool) -> None:
        db = self._db
        [(count, held)] = db.execute("SELECT count(), total(held) FROM sides WHERE judged = ?", (judged,))
        wanted = min(math.ceil(self._share * count), count - 1)
        most = min(2 * wanted + 1, count - 1)
        self._group(judged, most)
        groups = "SELECT head, count() FROM sides WHERE judged = ? AND NOT held AND head GROUP BY head"
        db.execute("CREATE TABLE chosen (head INTEGER PRIMARY KEY)")
        for head, size in db.execute(f"{groups} ORDER BY max(newest) DESC, head DESC", (judged,)):
            if held < wanted and held + size <= most:
                db.execute("INSERT INTO chosen VALUES (?)", (head,))
                held += size
        db.executescript("UPDATE sides SET held = 1 WHERE head IN chosen; DROP TABLE chosen")

    def _group(self, judged: bool, most: int) -> None:
        """Give tied conversations one head. One that has only stock phrases gets none."""
        [last] = self._db.execute("SELECT coalesce(max(conversation), 0) FROM sides").fetchone()
        heads, stock, own = array("i", range(last + 1)), bytearray(last + 1), bytearray(last + 1)

        def head(number: int) -> int:
            while heads[number] != number:
                heads[number] = heads[heads[number]]
                number = heads[number]
            return number

        asked = f"SELECT question, conversation, opens FROM {_BY_SIDE} WHERE judged = ? AND NOT held"
        for _, rows in groupby(self._db.execute(f"{asked} ORDER BY 1", (judged,)), lambda row: row[0]):
            _, numbers, opens = zip(*rows, strict=True)
            ties = len(numbers) <= (most if any(opens) else min(most, MOST_TIED_BY_A_FOLLOW_UP))
            for number in numbers:
                (own if ties else stock)[number] = True
                if ties:
                    heads[head(number)] = head(numbers[0])
        found = ((head(n), n, judged) for n in range(1, last + 1) if own[n] or not stock[n])
        self._db.executemany("UPDATE sides SET head = ? WHERE conversation = ? AND judged = ?", found)


def is_held(example: Example, trained: dict[Said, bool]) -> bool | Reason:
    """For a row of a held-out conversation, given `questions_if_held`."""
    messages, targets = example.row.messages, example.row.targets
    asked = (next((said for said in messages[at::-1] if said.role == "user"), None) for at in targets)
    if not any(trained.get(question) for question in asked if question):
        return True
    return False if all(trained.get(said, True) for said in messages) else Reason.ASKED_IN_TRAINING
