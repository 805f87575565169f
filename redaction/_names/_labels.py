"""What a field's name or a column's header says about its value, beyond what a model can tell."""

import re
import unicodedata
from functools import cache, lru_cache

from redaction._rules import either, vocabulary

#: Labels whose value is nearly always a name.
PERSONAL = {"first": "given_label", "last": "family_label", "personal": "person_label"}
_BREAK = re.compile(r"[\s_.:*#/'\"-]+|(?<=[a-z])(?=[A-Z])")
# Python's \w leaves out combining accents and the vowel signs of Indic scripts and Thai.
_WORD = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u0652\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e])++"
# SQL doubles an apostrophe, and writes "%Rossi%" to search.
_NAME = re.compile(rf"[\s%]*+({_WORD}(?:(?:''|['’·・\u3000 -]|[.,] ){_WORD}){{0,5}})\.?[\s%]*+")


def _any(name: str, sure: bool | None = None) -> str:
    return either((word for word, is_sure in vocabulary(name).items() if sure in (None, is_sure)), " ?")


@cache
def _hints() -> list[tuple[str, re.Pattern[str]]]:
    name = _any("name_label")
    endings = [
        *((hint, _any(each, True)) for hint, each in PERSONAL.items()),
        ("thing", f"(?:{_any('thing_label')}|{_any('place_label')})(?: ?{name})?"),
        *((f"{hint}?", f"^{_any(PERSONAL[hint], False)}") for hint in ("first", "last")),
        ("credit", f"{_any('role_label', False)}(?: ?{name})?"),
        ("role", f"{_any('role_label')}(?: ?{name})?"),
        ("named", rf"\w*{name}|^{name} .*|^{_any('addressed')}"),
    ]
    return [(hint, re.compile(f"(?:^| )(?:{ending})s?$")) for hint, ending in endings]


@lru_cache(4096)
def hint_of(label: str) -> str:
    """Under one that is not PERSONAL or "thing", the tagger decides. Empty for a label that says nothing."""
    words = _BREAK.sub(" ", unicodedata.normalize("NFC", label[-80:])).lower().strip(" 0123456789")
    return next((hint for hint, pattern in _hints() if pattern.search(words)), "")


def name_shaped(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Where the value is, without its padding, if it is a few words and not one that stands for no value."""
    match = _NAME.fullmatch(text, start, end) if end - start <= 120 else None
    if not match or all(word in vocabulary("blank") for word in match[1].lower().split()):
        return None
    return None if _is_a_label().fullmatch(match[1]) else match.span(1)


@cache
def _is_a_label() -> re.Pattern[str]:
    return re.compile("|".join(map(_any, PERSONAL.values())), re.IGNORECASE)


def is_certain(value: str, is_quoted: bool) -> bool:
    """Under a label such as first_name: False for what may be a variable, a type, a sentence or a firm."""
    words = value.split()
    if words[-1].lower() in vocabulary("firm"):
        return False
    if is_quoted:
        return len(words) < 3 or all(not word.islower() for word in (words[0], words[-1]))
    return all(word.istitle() or word.isupper() or not word.isascii() for word in words)
