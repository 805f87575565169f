"""Run a tagger over many texts at once, and turn its chances into spans."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from redaction._names._features import DIGIT, GAP, MARK, NEWLINE, SEPARATOR, Tokens
from redaction._names._tagger import ADDRESS, PERSON, Chances, Tagger
from redaction._rules import either, vocabulary
from redaction._types import Candidate, check, shifted


class _Kind(NamedTuple):
    column: int
    # A candidate needs one word that is this likely. It scores 0.5 at the next, in prose and technical text.
    least: float
    in_prose: float
    in_technical: float
    # It then takes in the neighbours that are this likely, if their class of token may be part of it.
    neighbour: float
    classes: NDArray[np.bool_]


_CLASSES = np.arange(GAP + 1)
_KINDS = {
    "person": _Kind(PERSON, 0.1, 0.3, 0.92, 0.07, ~np.isin(_CLASSES, (GAP, DIGIT, NEWLINE))),
    "address": _Kind(ADDRESS, 0.7, 0.7, 0.97, 0.35, _CLASSES != GAP),
}
# In code, Markdown and records, an unfamiliar word is seldom a person, and a false finding breaks more.
# Text with a placeholder has been judged once already, when it had more context.
_TECHNICAL = re.compile(r"[`{}\0]|\*\*| = |\);|\| |^[ \t]*+(?:#+|[-*]|//|\d+[.:\t]) ", re.MULTILINE)
_TECHNICAL_REACH = 150
_WORTH_WEIGHING, _BEYOND_DOUBT = 0.2, 0.99
# A file that a tool lists with line numbers is technical throughout, however long its lines are.
_LISTING = re.compile(r"\n {2,6}\d{1,5}[\t→]")
# A batch of this many characters stays in the processor's cache. A longer text is read in parts that
# overlap by more than the tagger can see.
BATCH, MARGIN = 4000, 150

# One lower-case word that is joined to more, as in get_maria() or /home/maria, is an identifier.
_JOINED_BEFORE = re.compile(r"(?<=[\d_/\\@$])|(?<=\w[.-])")
# No name ends in a particle.
_PARTICLE = re.compile(rf" {either(vocabulary('particle'))}\Z")
_NEXT_WORD = re.compile(r" [^\W\d_]{2,30}")
_DEGREE = re.compile(rf",? {either(vocabulary('degree'))}\Z")
# A password or an id, which no address holds.
_SCRAMBLED = re.compile(r"[a-z]{2}\d{1,12}+[a-z]{4}")
_NEXT_SENTENCE = re.compile(r"\d \w{3,40}+([.!?] [^\W\d]+)$")
_JOINED_AFTER = re.compile(r"[\d_/\\@(=\[]|[.-]\w")


class _Part(NamedTuple):
    owner: int
    offset: int
    text: str
    answers_for: range


def tag_all(tagger: Tagger, texts: Sequence[str], deadline: float | None) -> list[list[Candidate]]:
    found: list[list[Candidate]] = [[] for _ in texts]
    for parts in _batches(texts):
        check(deadline)
        text = SEPARATOR.join(["", *(part.text for part in parts), ""])
        tokens = Tokens(text)
        offsets = [
            len(SEPARATOR) + at
            for at in accumulate((len(it.text) + len(SEPARATOR) for it in parts), initial=0)
        ]
        for start, end, kind, chance in _decode(text, tokens, tagger.tag(text, tokens, deadline)):
            index = bisect_right(offsets, start) - 1
            part = parts[index]
            start, end = start - offsets[index], end - offsets[index]
            near = part.text[max(0, start - _TECHNICAL_REACH) : end + _TECHNICAL_REACH]
            is_technical = chance < _BEYOND_DOUBT and (_TECHNICAL.search(near) or _LISTING.search(part.text))
            needed = _KINDS[kind].in_technical if is_technical else _KINDS[kind].in_prose
            score = shifted(chance, math.log((1 - needed) / needed))
            if start + part.offset in part.answers_for and score > _WORTH_WEIGHING:
                found[part.owner].append(
                    Candidate(start + part.offset, end + part.offset, kind, "tagger", score)
                )
    return found


def _batches(texts: Sequence[str]) -> Iterator[list[_Part]]:
    parts: list[_Part] = []
    size = 0
    for owner, text in enumerate(texts):
        for start in range(0, len(text), BATCH):
            offset = max(0, start - MARGIN)
            parts.append(
                _Part(owner, offset, text[offset : start + BATCH + MARGIN], range(start, start + BATCH))
            )
            size += len(parts[-1].text) + len(SEPARATOR)
            if size >= BATCH:
                yield parts
                parts, size = [], 0
    if parts:
        yield parts


def _decode(text: str, tokens: Tokens, chances: Chances) -> Iterator[tuple[int, int, str, float]]:
    for kind, (column, needed, _, _, enough, parts) in _KINDS.items():
        likely = chances[:, column] * parts[tokens.kinds]
        inside = np.flatnonzero(likely > enough)
        if not len(inside):
            continue
        runs = np.cumsum(inside[1:] != inside[:-1] + 1).tolist()
        columns = (part[inside].tolist() for part in (tokens.starts, tokens.ends, tokens.kinds, likely))
        for _, run in groupby(zip([0, *runs], *columns, strict=True), itemgetter(0)):
            words = [token for token in run if token[3] not in (MARK, NEWLINE)]
            if words and (chance := max(token[4] for token in words)) > needed:
                start, end = words[0][1], words[-1][2]
                if kind == "address" and (more := _NEXT_SENTENCE.search(text, start, end)):
                    end = more.start(1)
                if kind == "person" and text[start].isupper() and _PARTICLE.search(text, start, end):
                    end = rest.end() if (rest := _NEXT_WORD.match(text, end)) and rest[0].istitle() else end
                if kind == "person" and (degree := _DEGREE.search(text, start, end)):
                    end = degree.start()
                if _is_name(text, start, end) if kind == "person" else _is_address(text[start:end]):
                    yield start, end, kind, chance


def _is_name(text: str, start: int, end: int) -> bool:
    name = text[start:end]
    if name.islower() and " " not in name:
        return len(name) > 1 and not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end))
    return len(name) > 1 or not name.isascii()


def _is_address(text: str) -> bool:
    """A street without a number is a place, and a number without a street is a number."""
    return any(map(str.isdigit, text)) and sum(map(str.isalpha, text)) > 3 and not _SCRAMBLED.search(text)
