"""Cards, IBANs and social security numbers that need no label."""

import re
from collections.abc import Iterator
from itertools import pairwise

from redaction._detect import columns, presidio
from redaction._rules import Parts, Rule, mention
from redaction._scan import Scan
from redaction._types import CERTAIN, LIKELY, STRONG, Candidate, check

_P = Parts("accounts")
_GROUP = re.compile(r"\d+")
# How cards are printed: the sizes of the groups.
_LAYOUTS = {(8, 8), (6, 13), (4, 12), (6, 10), (4, 6, 5), (4, 6, 4), (4, 4, 5), (4, 4, 4), (4, 3, 3, 3)}
_LAYOUTS |= {(4, 4, 4, last) for last in (1, 2, 3, 4, 7)} | {(4, 4, 4, 4, last) for last in (1, 2, 3)}


def cards(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    for start, end in scan.matches(rule):
        groups = [group.span() for group in _GROUP.finditer(scan.text, start, end)]
        sizes, done = tuple(right - left for left, right in groups), 0
        for index, (left, _) in enumerate(groups):
            check(scan.deadline)
            counts = [
                n for n in (5, 4, 3, 2) if index + n <= len(sizes) and sizes[index : index + n] in _LAYOUTS
            ]
            # A long row of numbers is a table, in which one window in ten would pass the check.
            if len(groups) > 7 and (len(groups) % 4 or index % 4):
                counts = []
            for count in [1] if sizes[index] >= 12 else counts:
                if left >= done and _is_card(scan, left, right := groups[index + count - 1][1]):
                    done = right
                    yield rule.at(left, right)
                    yield from rest_of_card(scan, right)


def _is_card(scan: Scan, start: int, end: int) -> bool:
    value, lead = scan.text[start:end], scan.before(start, 16)
    digits = "".join(groups := _GROUP.findall(value))
    if not _P.ISSUED.fullmatch(digits) or not presidio.luhn(digits) or scan.is_in_uuid(start):
        return False
    if len(groups) > 2 and all(0 < abs(int(b) - int(a)) <= 10 for a, b in pairwise(groups)):
        return False  # Years, ports or builds, one after another.
    if len(digits) < 15 and re.search(r"[^\d .-]", value):
        return False
    # Maestro's shortest numbers are as long as AWS's account ids, and as three groups of a longer card.
    if len(digits) == 12 and (_P.CLOUD_ACCOUNT.search(lead) or _P.GOES_ON.match(scan.text, end)):
        return False
    if (
        _P.NOT_A_CARD.search(lead)
        or _P.JOINED_AFTER.match(scan.text, end)
        or (
            columns.is_in_a_column(scan, start)
            if value == digits
            else columns.is_in_a_table(scan, start, end)
        )
    ):
        return bool(mention("card").search(re.sub(r"\B(?=[A-Z])", " ", lead)))
    return True


def rest_of_card(scan: Scan, position: int) -> Iterator[Candidate]:
    """The expiry and the security code, in either order, where they follow a card's number with no label."""
    seen = set()
    while (part := _P.REST.match(scan.text, position)) and (form := part.lastgroup or "") not in seen:
        seen.add(form)
        position = part.end()
        yield Candidate(*part.span(form), "card", "accounts: After a card's number", STRONG, form)


def ibans(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, _ in scan.matches(rule):
        start += 4 if text.startswith("IBAN", start) else text[start] == "_"
        country = text[start : start + 2]
        listed = _P.LENGTHS.match(country.upper())
        length = 14 + (listed.lastindex or 0) if listed else 0
        if (not length and (not country.isupper() or text[start + 2] == " ")) or scan.is_in_uuid(start):
            continue
        exact = re.compile(rf"(?:[ .-]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9])").match(text, start)
        # Some countries' accounts are written as IBANs though the registry gives another length, or none.
        forms = (exact, _P.IBAN_SHAPE.match(text, start), _P.IBAN_GROUPS.match(text, start))
        if valid := next((each for each in forms if each and each[0] and _has_iban_digits(each[0])), None):
            if not _P.LOWER_HEX.fullmatch(valid[0]):
                yield rule.at(*valid.span(), CERTAIN)
        # A mistyped IBAN still gives the account away, if its country, layout and length are right.
        elif (like := _P.IBAN_LIKE.match(text, start)) and len(like[0].replace(" ", "")) == length:
            yield rule.at(*like.span(), LIKELY)


def _has_iban_digits(value: str) -> bool:
    compact = re.sub(r"\W", "", value)
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1


def ssns(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """With dashes, any digits will do: taxpayer ids share that form."""
    text = scan.text
    for start, end in scan.matches(rule):
        value, lead = text[start:end], scan.before(start, 4)
        if (_P.BEFORE_SSN.search(lead) and "SSN" not in lead) or _P.AFTER_SSN.match(text, end):
            continue
        in_row = value[3] == " " and (
            lead[-2:-1].isdigit()
            or text[end + 1 : end + 2].isdigit()
            or columns.is_in_a_table(scan, start, end)
        )
        if not in_row and value.strip("0-") and (value[3] == "-" or presidio.score(rule.presidio, value)):
            yield rule.at(start, end)
