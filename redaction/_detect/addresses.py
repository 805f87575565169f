"""Postal addresses: a core that addresses.toml describes, with the unit, town and postcode around it."""

import re
from collections.abc import Iterator

from redaction._detect.address_parts import beginning, ending
from redaction._known.words import is_common
from redaction._rules import Parts, Rule, compiled, vocabulary
from redaction._scan import Scan
from redaction._types import WEAK, Candidate

_P = Parts("addresses")


def _has_no_name(words: list[str]) -> bool:
    return not vocabulary("no_street_name").keys().isdisjoint(words)


def is_street_like(value: str) -> bool:
    """Whether a value under an address's label has a name, and a house number or a street word."""
    return bool(_P.STREET_LIKE.fullmatch(value.replace("\n", " ")) or _P.NAMED_STREET.fullmatch(value))


def is_whole_line(value: str) -> bool:
    """Whether all of an unquoted value can be an address, though some of its words have no capital."""
    return is_street_like(value) and not _has_no_name(value.split()) and not _P.NOT_STREET.fullmatch(value)


def is_not_postal(label: str) -> bool:
    return bool(_P.NOT_POSTAL.search(label))


def is_no_street(text: str, start: int, end: int) -> bool:
    """Whether a number and some words are a quantity, a year's event, or the address in a licence."""
    lead = text[max(0, start - 120) : start]
    if _P.LICENSOR.search(lead):
        return True
    is_other = (
        _P.QUANTITY.match(text, start) or _P.NO_ROAD.search(text, start, end) or _P.YEARS.match(text, start)
    )
    is_counted = text[start].isdigit() and _P.COUNTS.search(lead[-24:])
    is_dated = _P.DATING.search(lead[-16:]) and _P.YEAR.match(text, start) and _P.SUBJECT.match(text, end)
    return (
        bool(is_other or is_counted or is_dated)
        and not ending(text, end)[1]
        and not _P.HAS_POSTCODE.search(text, start + 5, end)
    )


def is_promised(text: str, start: int, end: int) -> bool:
    """Whether the words before a place lead to one, or a town or a postcode goes with it."""
    is_led = _P.LEADS_TO_PLACE.search(text, max(0, start - 20), start) or _P.ENDS_PLACE.match(text, end)
    return bool(is_led or _P.HAS_POSTCODE.search(text, start + 5, end))


def starting_at(text: str, position: int) -> tuple[int, int] | None:
    """An address of any shape, where the words before `position` promise one."""
    if not (proper := _P.PROPER.match(text, position)):
        return None
    street, start = _P.LOOSE_END.sub("", _P.STREET_END.split(proper[1])[0]), proper.start(1)
    if not is_street_like(street) or _P.NOT_PLACES.match(street) or _P.NOT_STREET.fullmatch(street):
        return None
    return None if _P.QUANTITY.match(street) else (start, ending(text, start + len(street))[0])


def announced(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    follows = compiled(rule.follows, rule.file).match
    # Of "wohne in" and "wohne in der", the longer counts.
    for start, end in dict(hit[:2] for hit in sorted(scan.words(rule))).items():
        said = follows(scan.text, end)
        if (
            said
            and not is_not_postal(scan.before(start, 12))
            and (span := starting_at(scan.text, said.end()))
        ):
            yield rule.at(*span)


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, end in scan.matches(rule, longest=True):
        end -= text[end - 1] == "."
        if _P.IN_OTHER.match(text, start) or (not text[start].isdigit() and _P.RUNS_ON.match(text, end)):
            continue
        # The postcode and town are read again, since a town may be longer than a core allows.
        postcode = _P.POSTCODE_LAST.search(text, start, end)
        right, is_placed = ending(text, postcode.start() if postcode else end)
        if _passes(scan, rule.check, start, end, right, is_placed):
            is_weak = is_no_street(text, start, end)
            yield rule.at(beginning(text, start), max(right, end), WEAK if is_weak else 0)


def _passes(scan: Scan, check: str, start: int, end: int, right: int, is_placed: bool) -> bool:
    """Whether a core is an address, given the parts that follow it up to `right`."""
    core = scan.text[start:end]
    if check == "english":
        return is_placed or _is_english_street(scan, start, end)
    if _P.NO_STREETS.match(core) or scan.before(start, 4) == " et ":
        return False
    if check == "foreign":
        is_name = not core.lstrip("0123456789/-, ")[:1].islower() and not _P.YEAR.search(core)
        has_postcode = is_placed and re.search(r"\d{5}|\d{3} \d\d", scan.text[end:right])
        around = f"{scan.before(start, 40)} {scan.text[right : right + 40]}"
        words = re.findall(r"[^\W\d_]{3,}", around.lower())[1:-1]  # The outer two may be cut.
        is_english = around.isascii() and sum(map(is_common, words)) >= max(1, len(words) * 0.75)
        return is_name and bool(has_postcode or is_english)
    if check == "loose":
        return not _has_no_name(core.split()[1:])
    if check == "plain":
        return not _P.DATED.search(core) and not _P.NOT_PLACES.search(core + " ")
    if check == "postcode":
        return core[-2:] not in vocabulary("no_postcode")
    if check == "korean":
        return core.count(" ") > 1 or not scan.text[end : end + 1].isalpha()
    if check == "weak" and not is_placed:
        # The other meanings are English ones.
        is_foreign = not core.isascii() and core[0].isupper() and len(core.split()[0]) > 2
        return (is_foreign or _stands_alone(scan, start, end)) and not _P.NOT_STREET.fullmatch(core)
    return is_placed or (check == "sure" and not re.fullmatch(r"\S+ (?:19|20)\d\d", core))


def _stands_alone(scan: Scan, start: int, end: int) -> bool:
    return scan.before(start, 1) in ("", "\n") and scan.text[end : end + 1] in ("", "\n", "\r")


def _is_english_street(scan: Scan, start: int, end: int) -> bool:
    """Many English street words are ordinary ones, so with no unit or postcode the surroundings decide."""
    text = scan.text
    house, *name, suffix = re.split(r"[ ,.]+", text[start:end])
    is_sure = any(vocabulary("street_type").get(word.lower()) for word in (*name[1:], suffix))
    is_sure = is_sure or bool(_P.STREETS.fullmatch(suffix))
    if _P.NO_END.match(text, end) or _P.COPYRIGHT.search(scan.before(start, 16)) or house.isalpha():
        return False
    is_title = is_sure and len(name) > 1 and name[0].istitle() and name[0].lower() in vocabulary("the")
    if is_title or _has_no_name(name[-1:]) or all(_has_no_name([word.lower()]) for word in name):
        return False
    is_led = is_promised(text, start, end)
    is_plain = vocabulary("plain_street").get(suffix.lower())
    if name[0].islower() and name[0][0].isalpha():
        return not _has_no_name(name) and (is_led or bool(is_plain))
    if "," in text[start + len(house) + 1 : end] or suffix.islower():
        return is_plain is not None or (is_led and (is_sure or (len(name) == 1 and name[0].istitle())))
    is_numbered = len(house) >= 3 and not _P.YEAR.fullmatch(house) and suffix.istitle()
    is_short = len(name) == 1 and (is_numbered or _stands_alone(scan, start, end))
    return is_sure or is_led or is_short or beginning(text, start) < start
