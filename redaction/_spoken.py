"""Reads what is said digit by digit, in pairs or letter by letter, as speech-to-text writes it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from redaction._randomness import is_wordy
from redaction._rules import by_language, either

_GAP = r"(?:[,.]? ?-? ?)"
_SPELLED = r"\b(?-i:[A-Z](?: [A-Z]){3,}|[A-Za-z](?:-[A-Za-z]){3,})\b"


@cache
def _languages() -> list[dict[str, str]]:
    """Each word's number, or x2 for "double", or + for the word that joins tens and units."""
    return [dict(entry.rsplit(" ", 1) for entry in each) for each in by_language("numerals").values()]


def _run(words: dict[str, str]) -> str:
    number = either((word for word, value in words.items() if value != "+"), "[ -]")
    joiner = either(word for word, value in words.items() if value == "+")
    return f"{number}(?:{_GAP}(?:{joiner}{_GAP})?{number}){{2,}}"


@cache
def _triggers() -> tuple[Any, Any]:
    """A set, which is quickest to say that there is no run, and what makes a pattern to find one."""
    import re2

    runs = f"(?i){_SPELLED}|" + "|".join(r"\b" * min(each).isascii() + _run(each) for each in _languages())
    options, any_run = re2.Options(), re2.Set.SearchSet()
    options.longest_match = True
    any_run.Add(runs)
    any_run.Compile()
    return any_run, cache(lambda: re2.compile(runs, options))


@cache
def _patterns() -> tuple[re.Pattern[str], list[re.Pattern[str]]]:
    edge = "[a-zß-ɏά-џ'’]"
    runs = re.compile(f"(?i)(?<!{edge})(?:{'|'.join(map(_run, _languages()))}|{_SPELLED})(?!{edge})")
    return runs, [re.compile(either(words, "[ -]")) for words in _languages()]


def may_be_in(text: str) -> bool:
    return bool(_triggers()[0].Match(text.encode(errors="replace")))


def finditer(text: str, /) -> Iterator[re.Match[str]]:
    """Runs of three numerals or more. RE2 can't tell where the words of all scripts end."""
    for near in _triggers()[1]().finditer(text.encode(errors="replace").decode()):
        yield from _patterns()[0].finditer(text, near.start(), near.end() + 1)


def as_written(run: str) -> str:
    if re.fullmatch(_SPELLED, run) and len(set(word := run[::2].lower())) > 2:
        is_a_word = (run[1] == "-" or is_wordy(word)) and word != "".join(sorted(word))
        return word.title() if is_a_word else run
    said = (pattern.findall(run.lower()) for pattern in _patterns()[1])
    found, words = max(zip(said, _languages(), strict=True), key=lambda each: len("".join(each[0])))
    numbers: list[int] = []
    times, previous = 1, ""
    for value in (words[word.replace("-", " ")] for word in found):
        if value[0] == "x":
            times = int(value[1:])
        elif value != "+":
            number, last = int(value), numbers[-1] if numbers and times == 1 else 0
            if number == 100 and 0 < last < 10:
                numbers[-1] *= number
            elif last >= 20 and last % 10 == 0 and 0 < number < (10 if last % 100 else 100):
                numbers[-1] += number  # Forty-two, or four hundred twelve.
            elif previous == "+" and 0 < last < 10 <= number:
                numbers[-1] += number  # Zweiundvierzig.
            else:
                numbers += [number] * times
            times = 1
        previous = value
    return "".join(map(str, numbers)) if len(numbers) > 1 else run
