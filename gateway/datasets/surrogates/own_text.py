"""Which placeholders are the app's own details, and so the same for everybody.

They stand in its system prompt, its tools and the pages that it retrieves. A suffix differs between
conversations whether or not its value does, so a detail is known again by the words before it.
"""

import hashlib
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from gateway.datasets.conversations import Conversation
from gateway.datasets.messages import Said
from gateway.datasets.surrogates.slots import hints
from gateway.datasets.wording import WORDING
from gateway.wire.jsonio import string
from redaction import PLACEHOLDER

_WHO = f"(?:{WORDING['whose']['who']})"
_CUES = {name: re.compile(cue.replace("WHO", _WHO)) for name, cue in WORDING["whose"].items()}
_FACT = re.compile(r"\W*[\w -]{1,24}\W{0,3}[:=>]|\s*[-*{]")
_SET_APART = re.compile("[\n:<]")
_LINE_END = re.compile(r"\n|\\n")
_SENTENCE_END = re.compile(r'(?<=\w{3})[.!?] |(?<=\])[.!?] |[。！？\n]|\\n|": ?"|", ?"|[<>]')
_WORD = re.compile(r"[^\W\d_]+")
_NAME_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_NEAR = 80
#: In words: the most and the least that tell one value from another, and the least that reads as a page.
_LEAD, _SHORTEST_LEAD, _SHORTEST_PAGE = 8, 3, 20
_SEEN = """INSERT INTO passages VALUES (?1, ?1, ?2, ?3, 1, ?4)
    ON CONFLICT DO UPDATE SET seen = seen + 1, said = said + ?4"""


class Whose(Enum):
    USERS = auto()
    APPS = auto()
    #: The app's, unless most users say it themselves.
    LIKELY_APPS = auto()


class Detail(NamedTuple):
    """One of the app's own, as every conversation knows it."""

    key: str
    #: The text around it, for its language, and what a title there says.
    text: str
    gender: str


#: Where a placeholder stands.
Passage = tuple[Whose, Detail]


class OwnText:
    """Let it `survey` every conversation of an export, and then ask."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("CREATE TABLE passages (key PRIMARY KEY, head, text, gender, seen, said) WITHOUT ROWID")
        db.execute("CREATE INDEX by_head ON passages (head)")

    def survey(self, conversation: Conversation) -> None:
        passages, said = _read(conversation)
        for entity, its in passages.items():
            conversation.passages[entity] = {key: whose is Whose.APPS for key, (whose, _) in its.items()}
            self._db.executemany(_SEEN, [(*detail, entity in said) for _, detail in its.values()])
            # One value in two passages: they share a surrogate even where only one is shown.
            if len(its) > 1:
                head = "SELECT head FROM passages WHERE key = ?"
                first, *others = sorted({self._db.execute(head, (key,)).fetchone()[0] for key in its})
                for other in others:
                    self._db.execute("UPDATE passages SET head = ? WHERE head = ?", (first, other))

    def details(self, conversation: Conversation) -> dict[str, Detail]:
        """By entity."""
        query = """SELECT 2 * its.said <= its.seen, head.key, head.text, head.gender
            FROM passages AS its JOIN passages AS head ON head.key = its.head WHERE its.key = ?"""
        details = {}
        for entity, its in conversation.passages.items():
            for key, is_sure in its.items():
                found = self._db.execute(query, (key,)).fetchone()
                if is_sure or found[0]:
                    details[entity] = Detail(*found[1:])
                    break
        return details


def _read(conversation: Conversation) -> tuple[dict[str, dict[str, Passage]], set[str]]:
    """By entity, the passages of those that may be the app's. Also the entities that the user wrote."""
    passages: dict[str, dict[str, Passage]] = defaultdict(dict)
    said, users, calls = set[str](), set[str](), dict[str, tuple[str, bool]]()
    for message in conversation.said:
        for call in message.calls:
            calls[call["id"]] = call["function"]["name"], "[redacted:" in call["function"]["arguments"]
        if not message.in_words or message.role == "assistant":
            continue
        found = _passages(message.blanked, conversation.source, _setting(message, calls))
        for placeholder, passage in zip(message.in_words, found, strict=True):
            entity = string(conversation.note_on(placeholder).get("entity")) or placeholder
            if not passage:
                said.update([entity] * (message.role == "user"))
            elif passage[0] is Whose.USERS:
                users.add(entity)
            else:
                passages[entity][passage[1].key] = passage
    return {entity: its for entity, its in passages.items() if entity not in users}, said


def _setting(message: Said, calls: dict[str, tuple[str, bool]]) -> str:
    """What kind of text it is: its role, or a `page` or a `record` that a tool gave."""
    if message.role != "tool":
        return message.role
    name, is_personal = calls.get(message.message["tool_call_id"], ("", False))
    name = _NAME_BREAK.sub(" ", name).lower()
    if _CUES["record"].search(name) and not _CUES["app"].search(name):
        return "record"
    if _CUES["retrieval"].search(name) or _CUES["app"].search(name):
        return "page"
    return "record" if is_personal else "tool"


@lru_cache(128)
def _passages(text: str, source: str, setting: str) -> list[Passage | None]:
    """For each placeholder in turn. None where nothing speaks for the app."""
    if setting == "user" and _SET_APART.search(text) and _CUES["pasted"].search(text.lower()):
        setting = "pasted"
    is_the_users = setting == "user" and (len(text) < 2 * _NEAR or not _speaks_for_the_app(text))
    if setting == "record" or is_the_users:
        return [None] * len(PLACEHOLDER.findall(text))
    passages: list[Passage | None] = []
    repeats: Counter[str] = Counter()
    for found, of_the_user in zip(PLACEHOLDER.finditer(text), _of_the_user(text), strict=True):
        *earlier, before = _SENTENCE_END.split(text[max(found.start() - 3 * _NEAR, 0) : found.start()])
        after = _SENTENCE_END.split(text[found.end() - 1 : found.end() + _NEAR], 1)[0]
        is_the_users = of_the_user and setting != "tools"
        if not (whose := Whose.USERS if is_the_users else _whose(setting, before.lower(), after, text)):
            passages.append(None)
            continue
        lead = _words(before)
        if len(lead) < _SHORTEST_LEAD <= len(_words(after)):
            lead += ["", *_words(after)][: _LEAD - len(lead)]
        while len(lead) < _SHORTEST_LEAD and earlier:
            lead = _words(earlier.pop()) + lead
        repeats[named := " ".join([source, found[1], *lead[-_LEAD:]])] += 1
        key = hashlib.sha256(f"{named} {repeats[named]}".encode(errors="replace")).hexdigest()[:32]
        around = text[max(found.start() - 3 * _NEAR, 0) : found.end() + _NEAR]
        passages.append((whose, Detail(key, around, hints(found[1], before[-16:])[1])))
    return passages


def _speaks_for_the_app(text: str) -> bool:
    before = (text[max(found.start() - _NEAR, 0) : found.start()] for found in PLACEHOLDER.finditer(text))
    return any(_CUES["app"].search(each.lower()) for each in before)


def _whose(setting: str, before: str, after: str, text: str) -> Whose | None:
    """By the words of its sentence."""
    is_apps = _CUES["app"].search(before)
    if setting in ("system", "tools"):
        return Whose.APPS if is_apps or _CUES["instruction"].search(before) else Whose.LIKELY_APPS
    if setting == "page":
        return Whose.APPS if is_apps else Whose.LIKELY_APPS
    if _CUES["record"].search(before, is_apps.end() if is_apps else 0):
        return None
    in_a_sentence = len(_words(before + after)) >= _SHORTEST_LEAD
    on_a_page = setting == "pasted" or (setting == "tool" and text.count(" ") >= _SHORTEST_PAGE)
    return Whose.LIKELY_APPS if is_apps or (in_a_sentence and on_a_page) else None


def _of_the_user(text: str) -> Iterator[bool]:
    """For each placeholder, whether the text says that it is the user's."""
    in_profile = False
    for line in _LINE_END.split(text):
        # A line of prose ends a block of facts, as a blank one does.
        in_profile = in_profile and bool(_FACT.match(line))
        done, follows = 0, False
        for found in PLACEHOLDER.finditer(line):
            before, done = line[max(done, found.start() - _NEAR) : found.start()].lower(), found.end()
            labelled = before.rstrip(" \"'").endswith((":", "=", ">"))
            told = _CUES["user"].search(before) or (labelled and _CUES["profile"].search(before))
            follows = bool(told or in_profile or (follows and not re.search(r"[.!?] ", before)))
            follows = follows and not _CUES["example"].search(before)
            yield follows
        in_profile = in_profile or (len(line) < _NEAR and bool(_CUES["profile"].search(line.lower())))


def _words(text: str) -> list[str]:
    return _WORD.findall(PLACEHOLDER.sub(" ", text).lower())
