"""Ids, devices and places that their shape gives away, with a check digit or the words around them."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from redaction._detect import presidio
from redaction._rules import Parts, Rule, compiled, either, mention
from redaction._scan import Scan
from redaction._types import LIKELY, WEAK, Candidate

_P = Parts("devices")
# What Presidio adds to a score for a context word.
_CONTEXT = 0.35
_VIN_VALUES = str.maketrans("ABCDEFGHJKLMNPRSTUVWXYZ", "12345678123457923456789")


def _has_vin_digit(value: str) -> bool:
    terms = zip(value.translate(_VIN_VALUES), "8765432A098765432", strict=True)
    return "0123456789X"[sum(int(digit) * int(weight, 11) for digit, weight in terms) % 11] == value[8]


def _has_chinese_digit(value: str) -> bool:
    digits = reversed(value.upper().replace("X", "A"))
    return sum(int(digit, 11) << power for power, digit in enumerate(digits)) % 11 == 1


_CHECKS: dict[str, Callable[[str], bool]] = {
    "": lambda _: True,
    "french": lambda value: 97 - int(value[:13]) % 97 == int(value[13:]),
    "chinese": _has_chinese_digit,
    "luhn": presidio.luhn,
    "vin": _has_vin_digit,
}


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """A match of `pattern` that stands by itself. Presidio's score and context words count too."""
    text = scan.text
    for start, end in scan.matches(rule, rf"\b(?:{rule.pattern})\b", longest=True):
        value, score = text[start:end], rule.score
        before, follows = compiled(rule.before, rule.file), compiled(rule.follows, rule.file)
        if (
            before.search(scan.before(start, 4) + value[0])
            or follows.match(text, end)
            or "0000 0000" in value
        ):
            continue
        theirs = presidio.score(rule.presidio, value) if rule.presidio else score
        if theirs and _CHECKS[rule.check](re.sub(r"\W", "", value)):
            around = scan.around(start, end, 60)
            is_near = any(words.search(around) for words in _context(rule))
            score = max(score, theirs) if score > WEAK else score
            yield rule.at(start, end, min(1, round(score + _CONTEXT * is_near, 2)))


@cache
def _context(rule: Rule) -> list[re.Pattern[str]]:
    lists = [mention(rule.context)] if rule.context else []
    if rule.presidio:
        lists.append(compiled(rf"(?i)\b{either(presidio.recognizer(rule.presidio).context)}\b"))
    return lists


def coordinates(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """Two decimals in range. Four places fix a town's centre as often as a house, so they take an owner."""
    text = scan.text
    for start, end in scan.matches(rule):
        numbers = re.findall(r"(\d+)\.(\d+)", text[start:end])
        low, high = sorted(int(whole[:4]) for whole, _ in numbers)
        lead = scan.before(start, 60)
        is_in_a_row = _P.AFTER_FIGURE.search(lead) or _P.MORE_FIGURES.match(text, end)
        if low > 90 or not 0 < high <= 180 or is_in_a_row:
            continue
        is_precise = min(len(places) for _, places in numbers) > 4
        is_placed = is_precise and (
            text[end - 1].isalpha()
            or len(text.strip("()[] \n.")) == end - start
            or scan.mentions(rule.context, start, end, 60)
        )
        yield rule.at(start, end, LIKELY if is_placed or _P.SOMEBODY_AT.search(lead) else WEAK)


def spoken(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """Nobody reads out seven digits but to count, or to give a number that names something."""
    for start, end in scan.matches(rule) if scan.view.has_numerals else ():
        digits, said = scan.text[start:end], scan.view.spelling(end - 1)
        steps = [int(b) - int(a) for a, b in pairwise(digits[:10])]
        is_counting = max(map(steps.count, (1, 0, -1))) >= max(5, len(steps) - 2)
        if len(said) > 6 and said[0].isalpha() and not is_counting:
            score = WEAK if scan.mentions("thing", start, start, 40) else LIKELY
            yield rule.at(start, end, score)._replace(kind="card" if len(digits) > 14 else rule.kind)
