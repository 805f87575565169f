"""Personal data that only its label gives away, as labels.toml lists it: in a sentence, or in a field."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from redaction._detect import presidio
from redaction._detect.accounts import rest_of_card
from redaction._detect.field_names import split
from redaction._rules import Parts, Rule, mention, rules, vocabulary
from redaction._scan import Scan
from redaction._types import LIKELY, STRONG, WEAK, Candidate

_P = Parts("labels")


def _has_digits(value: str, least: int, most: int) -> bool:
    count = sum(map(str.isdigit, value))
    return least <= count <= most and bool(value.strip("0 -.")) and not _P.DATE_LIKE.fullmatch(value)


def _is_card(value: str) -> bool:
    digits = re.sub(r"\D", "", value)
    is_plain = len(digits) in (15, 16) and not value.strip("0123456789 -")
    return _has_digits(value, 12, 19) and (is_plain or presidio.luhn(digits))


_CHECKS: dict[str, Callable[[str], bool]] = {
    "": lambda _: True,
    "digits": lambda value: _has_digits(value, 9, 9),
    "id": lambda value: len(value) >= 6 and _has_digits(value, 1 if _P.CODE.fullmatch(value) else 5, 20),
    "member": lambda value: len(value) >= 5 and _has_digits(value, 3, 24) and not _P.DATED.fullmatch(value),
    "card": _is_card,
    "account": lambda value: _has_digits(value, 8, 32) or bool(re.fullmatch(r"\d\d-\d\d-\d\d", value)),
    "phone": lambda value: (
        _has_digits(re.split(r"[xe#]", value)[0], 7, 16)
        and not re.fullmatch(r"\d+\.\d{1,2}|0\.\d+", value)
        and value.count("(") == value.count(")")
    ),
    "plate": lambda value: 4 <= sum(map(str.isalnum, value)) <= 11 and _has_digits(value, 1, 8),
}


@cache
def labelled() -> dict[str, Rule]:
    return {rule.name: rule for rule in rules("labels")}


def value_end(rule: Rule, text: str, position: int) -> int:
    """Where the value that starts at `position` ends, or 0 if it is none of the rule's."""
    value = rule.regex.match(text, position)
    return value.end() if value and _CHECKS[rule.check](value[0]) else 0


def weigh(scan: Scan, rule: Rule, start: int, end: int, sure: bool) -> float:
    """The score that the label at `start` gives. One that is not sure needs the rule's context."""
    beside = scan.line_before(start, 24) + scan.text[start : end + 12]
    if rule.against and mention(rule.against).search(beside):
        return 0
    if sure or not rule.context:
        return STRONG if sure else LIKELY
    is_mine = _P.MINE.search(scan.before(start, 24)) and _P.LINKED.match(scan.text, end)
    is_by_card = rule.kind == "card" and _P.CARD_DIGITS.search(scan.around(start, end, 100))
    return LIKELY if is_mine or is_by_card or scan.mentions(rule.context, start, start) else WEAK


@cache
def _lists() -> dict[str, dict[str, bool]]:
    """By a label's letters: its lists. fields.py judges the values under the last five."""
    lists: dict[str, dict[str, bool]] = {}
    for name in (*labelled(), "user_id", "address", "street", "unit", "town"):
        for label, sure in vocabulary(name).items():
            key = re.sub(r"[^\w#]|_", "", label)
            lists.setdefault(key if key.isupper() and not sure else key.lower(), {})[name] = sure
    return lists


@lru_cache(maxsize=4096)
def meanings(field: str) -> dict[str, bool]:
    """The lists that hold the end of a field's name, each with whether it is sure."""
    whole, parts = re.sub(r"[\W_]", "", field.lower()), split(field)
    if not whole.isalpha() and (found := _lists().get(whole) or _lists().get(whole[-5:])):
        return found  # A label with a digit in it, as last4 is.
    while parts:
        for first in range(max(0, len(parts) - 4), len(parts)):
            key = "".join(parts[first:])
            found = _lists().get(key) or (_lists().get(key.upper()) if key.upper() in field else None)
            if found and key not in vocabulary("no_field"):
                return found
        if parts.pop() not in vocabulary("label_tail"):
            break
    return {}


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text, done = scan.text, 0
    for start, end, sure in scan.words(rule):
        if not scan.has_digit(start - 48, end + (128 if sure else 48)):
            continue
        tail = _P.ENDING.match(text, end) or _P.TAIL.match(text, end)
        if not tail or (tail.lastgroup and not vocabulary("label_tail").keys() >= set(split(tail[0]))):
            continue
        spans = [*_after(text, tail.end(), rule, sure)] or _before(text, start, rule, sure)
        is_owned = rule.reach and (text[start:end].isupper() or _P.OWNED.search(scan.before(start, 24)))
        if is_owned and sure and not _P.NUMBERED.match(text, end):
            left, done = max(done, start - rule.reach[0]), end + rule.reach[1]
            spans += loose_numbers(text, left, done, _P.LOOSE_PIN)
        is_key = text[start:end] in vocabulary("no_field") and _P.IS_KEY.match(text, end)
        score = weigh(scan, rule, start, tail.end(), sure) if spans and not is_key else 0
        if score == WEAK and rule.form == "pin" and spans[0][1] < start:
            score = LIKELY  # "482913 is your Acme code"
        for left, right in spans if score else ():
            # A day with no year is anybody's birthday, unless it is labelled or the speaker's own.
            is_day = rule.form == "date" and not _P.YEAR.search(text[left:right])
            is_day = is_day and ":" not in text[end:left] and not scan.mentions("speaker", start, start, 40)
            # A confirmation code with letters in it is a booking's.
            is_lettered = rule.form == "pin" and not sure and text[left:right].isupper()
            if is_day or (is_lettered and mention("thing").search(text, max(0, start - 24), end)):
                yield rule.at(left, right, WEAK)
            # A weak label is enough for a code that stands right after it.
            elif (
                score == WEAK
                and rule.check == "member"
                and left == end + 1
                and _P.POLICY.fullmatch(text, left, right)
            ):
                yield rule.at(left, right, LIKELY)
            # call(1700000000) and cell = 12345678 are code.
            elif sure or not (text[left:right].isdigit() and _P.IN_CODE.fullmatch(text, end, left)):
                yield rule.at(left, right, score)
                yield from rest_of_card(scan, right) if rule.name == "card" else ()


def loose_numbers(text: str, start: int, end: int, shape: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The numbers of a shape that no word beside them explains."""
    for number in shape.finditer(text, max(0, start), end + 16):
        lead = text[max(0, number.start() - 32) : number.start()]
        if number.end() <= end and not _P.EXPLAINED.search(lead) and not _P.COUNTED.match(text, number.end()):
            yield number.span()


def _before(text: str, position: int, rule: Rule, sure: bool) -> list[tuple[int, int]]:
    """As in "7402 is my PIN"."""
    link = (sure or rule.form == "pin") and _P.NAMED_AFTER.search(text, max(0, position - 48), position)
    end = link.start() if link else 0
    starts = (each.start() for each in _P.VALUE_START.finditer(text, max(0, end - 34), end))
    return [(start, end) for start in starts if value_end(rule, text, start) == end][:1]


def _after(text: str, position: int, rule: Rule, sure: bool) -> Iterator[tuple[int, int]]:
    """The first value of a label's kind within a few words of plain text, and its alternatives."""
    said = ""
    for distance in range(8 if sure or rule.form == "pin" else 5 if rule.context else 2):
        link = _P.LINK.match(text, position)
        start = link.end() if link else position
        is_linked = sure or distance < 2 or text[position : position + 1] != " " or _P.LINKING.fullmatch(said)
        # A link that ends in a bracket may have taken the start of a phone number.
        for left in (start - 1, start) if text[start - 1 : start] == "(" else (start,):
            if is_linked and (right := value_end(rule, text, left)):
                while right and not _P.COUNTED.match(text, right):
                    yield left, right
                    other = _P.OR.match(text, right)
                    left, right = (other.end(), value_end(rule, text, other.end())) if other else (0, 0)
                return
        word = _P.FILLER.match(text, position)
        if not word or (word[0][0] == "." and len(word[0]) > 5):
            return  # The next sentence.
        said = word[0].lstrip(" .,(").lower()
        if rule.follows and any(said in vocabulary(name) for name in rule.follows.split()):
            return
        if rule.name == "postcode" and (distance > 3 or not (sure or said in vocabulary("is"))):
            return
        position = word.end()
