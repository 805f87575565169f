"""The people of a conversation, and the ways in which their names are spelled.

"Jane Doe" is also "Jane", "Ms. DOE", "Doe, J.", `jane_doe_4821`, `/home/jdoe` and `JaneDoe-CV.pdf`.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation
from anyascii import anyascii

from redaction._known import wording
from redaction._known.words import UNSPACED, is_common, plain
from redaction._rules import vocabulary
from redaction._types import Candidate, check

#: A name's parts in `plain` spelling, the first name first.
Person = tuple[str, ...]

_LETTER = rf"[^\W\d_{UNSPACED}]"
_RUN = re.compile(f"{_LETTER}+")
_JOINED = re.compile(rf"{_LETTER}|\d")
_HUMP = re.compile(r"[A-Z]{2,}(?![a-z])|.[^A-Z]*")
_NOT_PARTS = {plain(word) for each in ("title", "name_suffix", "particle") for word in vocabulary(each)}
_GERMAN = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "ø": "oe", "å": "aa"})
_GREEK_OR_CYRILLIC = re.compile("[\u0370-\u04ff]")
_MOST_PARTS = 6
_LONGEST_RUN = 64
# Fewer letters than this turn up by chance in ids and digests.
_UNLIKELY = 6

_JOINTS = ("", ".", "_", "-", "+")
_SERIAL = re.compile(r"[_.-]?\d[a-f\d]{0,11}(?![^\W_])|\d{1,12}")
_INITIAL_BEFORE = re.compile(r"(?<![^\W\d_])(?<!['’])([^\W\d_])([._-]|\. )\Z")
_INITIAL_AFTER = re.compile(r"([._-]|,? )([^\W\d_])(?![^\W_]|['’])")
_MID_SENTENCE = re.compile(r"(?:(?<![\w'’])[a-z][\w'’]*,?|,) \Z")
_CONTINUES_A_TITLE = re.compile(r" (?:[A-Z][a-z]|\d)|-[A-Za-z]")
_STANDS_APART = re.compile(r"""['’]s\b|[,"'*|\r\n]|[.!]?\Z""")


class _Hit(NamedTuple):
    start: int
    end: int
    word: str


def parts_of(name: str) -> Person:
    surname, comma, given = name.partition(",")
    words = _RUN.findall(plain(f"{given} {surname}" if comma else name))
    return tuple([word for word in words if len(word) > 1 and word not in _NOT_PARTS][:_MOST_PARTS])


class People:
    def __init__(self) -> None:
        self._parts: dict[str, dict[Person, None]] = {}
        #: Parts written as one word, each with its owner and its template.
        self._glued: dict[str, tuple[Person, str]] = {}
        self._variants: dict[str, str] = {}
        #: For each part, the first letters of the parts that go with it.
        self._initials: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, name: str) -> None:
        """Add full names before lone parts, so that a part finds its owner."""
        person = parts_of(name)
        if not person or self._owner(tuple(self._variants.get(part, part) for part in person)):
            return
        # As a login would have it: mueller, or petrov.
        in_latin = anyascii(name).replace("'", "") if _GREEK_OR_CYRILLIC.search(name) else name
        written_out = person if name.isascii() else parts_of(in_latin.lower().translate(_GERMAN))
        for spelling in dict.fromkeys([person, written_out if len(written_out) == len(person) else person]):
            for part, variant in zip(person, spelling, strict=True):
                self._parts.setdefault(part, {})[person] = None
                self._initials.setdefault(part, set()).update(other[0] for other in person if other != part)
                self._variants[variant] = part
            if len(spelling) > 1:
                for word, template in _glue(spelling):
                    if len(word) > 3 and not is_common(word):
                        self._glued.setdefault(word, (person, template))

    def owner(self, value: str) -> Person | None:
        """Whose name, or whose id or mailbox, `value` is."""
        words = parts_of(value)
        glued = next((self._glued[word][0] for word in words if word in self._glued), None)
        parts = tuple(self._variants[word] for word in words if word in self._variants)
        return glued or (self._owner(parts) if parts else None)

    def template(self, word: str, person: Person) -> str | None:
        """Which of the person's parts a run of letters spells, as in "{f}{last}"."""
        word = plain(word)
        if word in self._glued:
            return self._glued[word][1]
        word = self._variants.get(word, word)
        if word in person:
            return "{first}" if word == person[0] else "{last}" if word == person[-1] else "{middle}"
        return "{f}" if word == person[0][0] else "{l}" if word == person[-1][0] else None

    def _owner(self, parts: Person) -> Person | None:
        owners = min((self._parts.get(part, {}) for part in parts), key=len)
        return next((person for person in owners if set(parts) <= set(person)), None)

    def find(self, text: str, folded: str, deadline: float | None) -> Iterator[Candidate]:
        group: list[_Hit] = []
        for hit in self._hits(text, folded):
            check(deadline)
            if group and not self._continues(text, group, hit):
                yield from self._judge(text, group)
                group = []
            group.append(hit)
        if group:
            yield from self._judge(text, group)

    def _hits(self, text: str, folded: str) -> Iterator[_Hit]:
        for start, end in self._runs(folded):
            word = folded[start:end]
            if word in self._variants or word in self._glued:
                yield _Hit(start, end, word)
            elif not text[start + 1 : end].islower() and end - start <= _LONGEST_RUN:
                for hump in _HUMP.finditer(text, start, end):
                    if (word := folded[hump.start() : hump.end()]) in self._variants:
                        yield _Hit(*hump.span(), word)

    def _runs(self, folded: str) -> Iterator[tuple[int, int]]:
        """The runs of letters that hold a spelling."""
        end = 0
        for _, start, _ in self._automaton.find_matches_as_indexes(folded):
            if start >= end and (run := _RUN.match(folded, start)):
                end = run.end()
                while start and _RUN.match(folded, start - 1, start):
                    start -= 1
                yield start, end

    @cached_property
    def _automaton(self) -> AhoCorasick:
        return AhoCorasick([*self._variants, *self._glued], implementation=Implementation.NoncontiguousNFA)

    def _continues(self, text: str, group: list[_Hit], hit: _Hit) -> bool:
        words = [*(each.word for each in group), hit.word]
        return (
            text[group[-1].end : hit.start] in (*_JOINTS, " ", ", ")
            and len(set(words)) == len(words)
            and all(word in self._variants for word in words)
            and self._owner(tuple(self._variants[word] for word in words)) is not None
        )

    def _judge(self, text: str, group: list[_Hit]) -> Iterator[Candidate]:
        """Whether parts that stand together are the person, and whether as a name or as an id."""
        start, end, word = group[0].start, group[-1].end, group[0].word
        if len(group) == 1 and word in self._variants:
            start, end = self._with_initial(text, start, end, self._variants[word])
        written = text[start:end]
        serial = _SERIAL.match(text, end)
        if len(written) < _UNLIKELY and _is_within_a_token(text, start, serial.end() if serial else end):
            return
        if len(written) > len(word) or word not in self._variants:
            if " " in written or (not serial and "-" in written and written.istitle()):
                yield Candidate(start, end, "person")
            else:
                yield Candidate(start, serial.end() if serial else end, "user_id")
        elif len(word) > 2 and not is_common(word):
            if serial and text[end] != ".":
                yield Candidate(start, serial.end(), "user_id", form="part")
            else:
                yield Candidate(start, end, "person", form="part")
        elif written.istitle() and _is_used_as_a_name(text, start, end):
            yield Candidate(start, end, "person", form="part")

    def _with_initial(self, text: str, start: int, end: int, part: str) -> tuple[int, int]:
        before = _INITIAL_BEFORE.search(text, max(0, start - 3), start)
        after = _INITIAL_AFTER.match(text, end)
        if not (before or after) or (is_common(part) and not text[start].isupper()):
            return start, end  # In code, p.price is no Paula Price.
        initials = self._initials[part]
        if before and plain(before[1]) in initials and (" " not in before[2] or before[1].isupper()):
            return before.start(), end
        if after and plain(after[2]) in initials and (" " not in after[1] or after[2] not in "AIaiy"):
            return start, after.end()
        return start, end


def _glue(person: Person) -> Iterator[tuple[str, str]]:
    first, last = person[0], person[-1]
    yield first + last, "{first}{last}"
    yield last + first, "{last}{first}"
    yield first[0] + last, "{f}{last}"
    yield first + last[0], "{first}{l}"
    yield last + first[0], "{last}{f}"
    if len(person) > 2:
        yield "".join(person), "{first}{middle}{last}"
        yield first[0] + person[1], "{f}{middle}"


def _is_within_a_token(text: str, start: int, end: int) -> bool:
    return bool(_JOINED.match(text, start - 1, start) and start) or bool(_JOINED.match(text, end))


def _is_used_as_a_name(text: str, start: int, end: int) -> bool:
    """For a capitalised word that is also a name: "Thanks, Will", not "Will it fit?" or "Brown Belt"."""
    before = text[max(0, start - 24) : start]
    if _is_within_a_token(text, start, end) or _CONTINUES_A_TITLE.match(text, end):
        return False
    if _MID_SENTENCE.search(before):
        return True
    said = wording.before(text, start)
    if 0 in (said["title"], said["greeting"], said["introduces?"]):
        return True
    opens = not before.rstrip(" ")[-1:].isalnum()
    return opens and bool(_STANDS_APART.match(text, end) or wording.after(text, end)["acts"] == 0)


def is_used_as_a_word(text: str, start: int, end: int) -> bool:
    """The same, where its own text has shown it to be a name: only "Will it" and "May 20" are words."""
    opens = not text[max(0, start - 2) : start].rstrip(" ")[-1:].isalnum()
    is_a_verb = opens and text[end : end + 1] == " " and wording.after(text, end)["object"] == 0
    is_a_date = text[start:end] in vocabulary("months") and bool(_CONTINUES_A_TITLE.match(text, end))
    return is_a_date or (is_a_verb and is_common(text[start:end].lower()))
