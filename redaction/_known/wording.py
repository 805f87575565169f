"""Which of the languages' lists stand near a value. Words are looked up, so a longer list costs no time."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import repeat
from typing import Any

from redaction._known.words import UNSPACED, plain
from redaction._rules import vocabulary

_LISTS = """title greeting introduces mine me your us about served relation dealing contacted name_label
    asks_name office quiz names_assistant calls_assistant machine agent article owns opens_prompt as_you
    describes acts credit named_after named_before object degree_word not_owned role_mailbox runs_script
    subject label_word preposition speaking honorific addressed goods maker"""
_SIGNS = string.punctuation.replace(".", "") + "\x1a"
_SPACED = bytes.maketrans(_SIGNS.encode(), bytes(46 if sign in "!?" else 32 for sign in _SIGNS))
_NOT_ASCII = re.compile(rf"([{UNSPACED}])|([。？！])|[^\w\x00-\x7f\u0300-\u036f\u0900-\u0dff]")
_REACH = 80
_far = repeat(1000).__next__


class Near(defaultdict[str, int]):
    """By list, how many words lie between the value and its nearest phrase. Unsure ones are under `list?`."""

    words: list[str]

    def least(self, names: str) -> int:
        return min(map(self.__getitem__, names.split()))


def words_of(text: str) -> list[str]:
    """Each sentence ends in the word ".". A comma or a colon carries its line on to the next."""
    text = plain(text)
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda found: f" {found[1] or '.' * bool(found[2])} ", text)
    if "\n" in text:
        text = text.replace("\n\n", "\n").replace(",\n", " ").replace(":\n", " ").replace("\n", " . ")
    return f"{text} ".encode().translate(_SPACED).decode().replace(". ", " . ").split()


def _phrase(written: str) -> list[str]:
    return [word for word in words_of(written) if word != "."]


@cache
def _tree() -> dict[str | None, Any]:
    """Each word leads to the words that may follow it, and None to the lists of the phrase so far."""
    root: dict[str | None, Any] = {}
    for name in _LISTS.split():
        for written, is_sure in vocabulary(name).items():
            for spelling in (written, f"{written}s") if name == "named_after" else (written,):
                node = root
                for word in _phrase(spelling):
                    node = node.setdefault(word, {})
                node.setdefault(None, []).extend([name, f"{name}?"] if is_sure else [f"{name}?"])
    return root


def phrases_in(words: list[str]) -> Iterator[tuple[list[str], int, int]]:
    """Each phrase among the words: the lists that hold it, and where it starts and ends."""
    root = _tree()
    for start, word in enumerate(words):
        node, end = root.get(word), start + 1
        while node:
            if None in node:
                yield node[None], start, end
            node = node.get(words[end]) if end < len(words) else None
            end += 1


def before(text: str, start: int) -> Near:
    """In the same sentence. The stop after a title or a greeting ends none."""
    words, near = words_of(text[max(0, start - _REACH) : start])[start > _REACH :], Near(_far)
    has_ended = False
    while words[-1:] == ["."]:
        words.pop()
        has_ended = not words or words[-1] not in vocabulary("title")
    if "." in words:
        words = words[len(words) - words[::-1].index(".") :]
    near.words = [] if has_ended else words
    for names, _, end in phrases_in(words):
        for name in names:
            if not has_ended or (end == len(words) and name in ("title", "greeting")):
                near[name] = len(words) - end
    return near


def after(text: str, end: int) -> Near:
    words, near = [*words_of(text[end : end + _REACH * 3 // 4]), "."], Near(_far)
    near.words = words[: words.index(".")]
    for names, start, _ in phrases_in(near.words):
        for name in names:
            near.setdefault(name, start)
    return near


@cache
def _listed(names: tuple[str, ...]) -> dict[str, list[str]]:
    """The sure phrases of those lists, by their first words."""
    phrases = defaultdict(list)
    for words in (_phrase(it) for name in names for it, is_sure in vocabulary(name).items() if is_sure):
        phrases[words[0]].append(f" {' '.join(words)} ")
    return phrases


def among(words: list[str], *names: str) -> set[str]:
    """The sure phrases of those lists that are among the words."""
    phrases, said = _listed(names), f" {' '.join(words)} "
    return {each for word in phrases.keys() & words for each in phrases[word] if each in said}
