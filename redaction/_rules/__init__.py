"""The rules, as data: a TOML file for each sort of rule, and one in `languages/` for each language's words.

A pattern may name, in braces, an entry of its file's `[parts]` or a list in the languages' files: {my} is
that list's sure words, {my?} all of them, and {|} a word's edge in any script. Nothing is compiled until a
text needs it.
"""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from redaction._types import LIKELY, Candidate

FOLDER = Path(__file__).parent

_NAMED = re.compile(r"\{([A-Za-z_]+\??|\|)\}")
_SPECIAL = re.compile(r"[.^$*+?()\[\]{}|\\#]")
_EDGE = "(?-i:(?!(?<=[A-Za-zÀ-ɏͰ-ԯ])[A-Za-zÀ-ɏͰ-ԯ]))"


@dataclass(frozen=True, eq=False)
class Rule:
    file: str
    name: str
    #: True and false examples, which the tests run. «» mark what must go (all of it, where they are absent),
    #: <a32> stands for 32 random characters of an alphabet, and ⟶ parts a question from its answer.
    finds: Sequence[str]
    leaves: Sequence[str]
    kind: str = "credential"
    score: float = LIKELY
    form: str = ""
    #: The rule runs only on a text that holds one of its `words`, or matches the short RE2 pattern `sign`.
    words: str = ""
    sign: str = ""
    needs: str = ""  # A "digit" or a "house number" for its sign to be tried, or a long "token" in its place.
    read: str = ""  # The function in `_detect` that runs it, and that says what the keys below mean to it.
    pattern: str = ""
    follows: str = ""
    before: str = ""
    near: str = ""
    reach: Sequence[int] = ()
    check: str = ""
    presidio: str = ""  # The module of a Presidio recognizer that must accept the value.
    context: str = ""  # A list whose words, close by, speak for the value,
    against: str = ""  # and one whose words speak against it.
    usage: Sequence[str] = ()

    @cached_property
    def title(self) -> str:
        return f"{self.file}: {self.name}"

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return compiled(self.pattern, self.file)

    def at(self, start: int, end: int, score: float = 0) -> Candidate:
        return Candidate(start, end, self.kind, self.title, score or self.score, self.form)


class Parts:
    """The `[parts]` of a rule file, as Python's patterns."""

    def __init__(self, file: str) -> None:
        self._file = file

    def __getattr__(self, name: str) -> re.Pattern[str]:
        if not name.isupper():
            raise AttributeError(name)
        pattern = vars(self)[name] = compiled(_file(self._file)["parts"][name], self._file)
        return pattern


@cache
def _file(name: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _languages() -> dict[str, dict[str, str]]:
    return {path.stem: _file(f"languages/{path.stem}") for path in sorted(FOLDER.glob("languages/*.toml"))}


def by_language(name: str) -> dict[str, list[str]]:
    """A list whose order counts."""
    return {code: listed(lists[name]) for code, lists in _languages().items() if name in lists}


def listed(listing: str) -> list[str]:
    return [" ".join(entry.split()) for entry in listing.split(",") if entry.strip()]


@cache
def vocabulary(name: str) -> dict[str, bool]:
    """A list's words in every language, each with whether it is sure: a word that ends in ? is not."""
    found: dict[str, bool] = {}
    for entries in by_language(name).values():
        for entry in entries:
            word = entry.rstrip("?")
            found[word] = found.get(word, True) and word == entry
    if not by_language(name):
        raise KeyError(name)
    return found


def either(words: Iterable[str], space: str = " ") -> str:
    """A group that matches any of the words. Sorted, so that RE2 shares their beginnings; longest first."""
    escaped = (_SPECIAL.sub(r"\\\g<0>", word).replace(" ", space) for word in sorted(words, reverse=True))
    return f"(?:{'|'.join(escaped).replace(chr(39), '[’' + chr(39) + ']')})"


def expand(pattern: str, file: str) -> str:
    def fill(match: re.Match[str]) -> str:
        name = match[1]
        if name == "|" or name in parts:
            return _EDGE if name == "|" else expand(parts[name], file)
        words = vocabulary(name.rstrip("?")).items()
        return either((word for word, sure in words if sure or name[-1] == "?"), "[ _-]?")

    parts = _file(file).get("parts", {}) if file else {}
    return _NAMED.sub(fill, pattern)


@cache
def compiled(pattern: str, file: str = "") -> re.Pattern[str]:
    return re.compile(expand(pattern, file))


@cache
def mention(lists: str) -> re.Pattern[str]:
    """Matches a word of the lists, which spaces part, in any case."""
    return compiled(
        "(?i){|}(?:" + "|".join(f"{{{name}?}}" for name in lists.split()) + r")(?:(?<=\w{3})s)?{|}"
    )


@cache
def rules(file: str) -> tuple[Rule, ...]:
    entries = dict(_file(file))
    shared = entries.pop("defaults", {})
    return tuple(Rule(file, name, **shared | entry) for name, entry in entries.items() if name != "parts")


@cache
def rule_named(file: str, name: str) -> Rule:
    return next(rule for rule in rules(file) if rule.name == name)


@cache
def running() -> list[Rule]:
    """The rules that run by themselves. Those of keys.toml run as one."""
    files = sorted(path.stem for path in FOLDER.glob("*.toml") if path.stem != "keys")
    return [rule for file in files for rule in rules(file)]
