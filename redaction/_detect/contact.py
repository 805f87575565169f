"""E-mail addresses, phone numbers and IP addresses that need no label."""

import ipaddress
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from redaction._detect import columns, presidio
from redaction._rules import Parts, Rule, mention, vocabulary
from redaction._scan import Scan
from redaction._types import STRONG, Candidate, check

_P = Parts("contact")
# Where a national number of no telling layout is looked up, after a word such as "reach".
_REGIONS = ("US", "ES", "IT", "IN", "MX")


def _claimed(scan: Scan, rule: Rule, start: int, end: int) -> Candidate:
    """Stronger where it is under its label, was asked for, or is called somebody's own."""
    lead, words = scan.line_before(start, 40), mention(rule.context)
    is_own = words.search(f"{scan.field}\n{scan.question[-200:]}") or (
        words.search(lead) and _P.MINE.search(lead)
    )
    return rule.at(start, end, STRONG if is_own else 0)


@cache
def _top_levels() -> frozenset[str]:
    """tldextract's copy of the public suffix list. To import the library would cost 10 MB."""
    spec = find_spec("tldextract")
    assert spec and spec.origin
    listing = Path(spec.origin).with_name(".tld_set_snapshot").read_text(encoding="utf-8")
    public = (line.rpartition(".")[2] for line in listing.splitlines() if line[:1] != "/")
    return frozenset(filter(None, (*public, *vocabulary("private_domain"))))


def _is_top_level(label: str) -> bool:
    return label.lower() in _top_levels() or label.startswith("xn--")


def emails(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for at, _ in scan.matches(rule):
        local, domain = _P.LOCAL.match(scan.before(at, 128)[::-1]), _P.DOMAIN.match(text, at + 1)
        if not local or not domain:
            continue
        start, end = at - len(local[0].partition("..")[0].rstrip(".+%-")), domain.end()
        if start == at or _is_no_mailbox(scan, start, at, end):
            continue
        # A sentence may go on with no space after its full stop, or a name with a dash.
        while (dot := text.rfind(".", at, end)) > 0 and not _is_top_level(text[dot + 1 : end]):
            end = max(text.rfind(mark, at, end) for mark in ".-_")
        if dot > 0 and not _P.FILE_NAME.fullmatch(text, start, end):
            yield _claimed(scan, rule, start, end)


def _is_no_mailbox(scan: Scan, start: int, at: int, end: int) -> bool:
    """Whether name@domain is an account on a machine, an algorithm, a message's id or code."""
    lead = scan.line_before(start, 96)
    return bool(
        _P.NO_MAILBOX.fullmatch(scan.text, start, end)
        or (lead.endswith("/") and scan.text[at:end].isupper())  # A Kerberos principal.
        or _P.AFTER_HOST.match(scan.text, end)
        or ("://" in lead and _P.USERINFO.search(lead))
        or (_P.MAY_BE_REMOTE.search(lead) and _P.REMOTE_COMMAND.search(lead))
    )


def spelled_emails(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    for start, end in scan.matches(rule):
        last = re.split(r"\W", scan.text[start:end])[-1]
        if (
            _is_top_level(last)
            and last not in vocabulary("not_secret")
            and scan.text[start:end].split()[0].lower() not in vocabulary("before_a_site")
        ):
            yield rule.at(start, end)


def phones(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, end in scan.matches(rule):
        if _P.NOT_DIALLED.fullmatch(text, start, end):
            continue
        for left, right in _numbers(scan, start + (text[start] == "(" and ")" not in text[start:end]), end):
            extension, lead = _P.EXTENSION.match(text, right), scan.line_before(left, 48)
            if _P.JOINED.match(text, left) or (not extension and _P.CONTINUES.match(text, right)):
                continue
            if text[left] in "+(" or not (
                (text[left:right].isdigit() and _P.NOT_BY_PHONE.search(lead))
                or (text[left:right].replace(" ", "").isdigit() and _P.AMONG_FIGURES.search(lead))
                or columns.is_in_a_row(scan, left, right)
                or columns.is_in_a_table(scan, left, right)
                or (columns.is_of_a_thing(scan, left) and not scan.mentions("phone", left, left, 0))
            ):
                yield rule.at(left, extension.end() if extension else right)


def _numbers(scan: Scan, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The run itself, or the numbers in one that holds others too. Bare groups of digits are a table's."""
    text, run = scan.text, scan.text[start:end]
    if (len(run) <= 26 and _is_dialled(run)) or (
        10 <= len(run) <= 18 and _P.CONTACT.search(scan.line_before(start, 36)) and _is_in_service(run)
    ):
        yield start, end
        return
    groups, done = [group.span() for group in _P.GROUP.finditer(text, start, end)], start
    for index, (left, first_end) in enumerate(groups if len(groups) > 1 else ()):
        check(scan.deadline)
        if left >= done and (text[left] in "+(" or "-" in text[left:first_end]):
            for _, right in reversed(groups[index : index + (6 if text[left] in "+(" else 1)]):
                if 10 <= right - left <= 22 and _is_dialled(text[left:right]):
                    done = right
                    yield left, right
                    break


def _is_dialled(text: str) -> bool:
    """Whether it is laid out as a phone number is, in service or not."""
    digits = re.sub(r"\D", "", text)
    if _P.NORTH_AMERICAN.fullmatch(text):
        return len(set(digits)) > 1
    if not text.lstrip("(").startswith(("+", "00")):
        return 8 <= len(digits) <= 12 and bool(_P.NATIONAL.fullmatch(text))
    import phonenumbers

    number = digits.removeprefix("00")
    if not (10 if text[0] == "0" else 8) <= len(number) <= 16 or _P.NOT_INTERNATIONAL.fullmatch(text):
        return False
    if number[0] == "0" or not any(
        int(number[:n]) in phonenumbers.COUNTRY_CODE_TO_REGION_CODE for n in (1, 2, 3)
    ):
        return False
    is_grouped = text[0] != "0" and not text[1:].isdigit()
    return is_grouped or len(number) >= 11 or phonenumbers.is_possible_number_string(f"+{number}", "")


def _is_in_service(text: str) -> bool:
    import phonenumbers

    matches = (each for region in _REGIONS for each in phonenumbers.PhoneNumberMatcher(text, region))
    return any(each.raw_string == text for each in matches)


def ipv4(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, end in scan.matches(rule):
        parts = text[start:end].split(".", 5)
        if len(parts) == 5 and len(parts[4]) >= 4:  # tcpdump and netstat add the port with a dot.
            end -= len(parts.pop()) + 1
        if len(parts) != 4 or max(map(len, parts)) > 3 or _P.NOBODYS.match(text, start):
            continue
        is_invalid = presidio.recognizer("ip").invalidate_result(".".join(str(int(part)) for part in parts))
        if not is_invalid and not _P.AFTER_IPV.match(text, end) and not _is_version(scan, start, parts):
            yield _claimed(scan, rule, start, end)


def _is_version(scan: Scan, start: int, parts: list[str]) -> bool:
    lead = scan.before(start, 24)
    if len(parts[0]) == 3 and parts[2:] != ["0", "0"]:
        return False
    if _P.VERSION.search(lead if start else scan.field) or columns.is_of_a_thing(scan, start):
        return True
    clause = re.split(r"[,;!?\n]|\. ", scan.before(start, 96))[-1]
    if (cues := _P.CUE.findall(clause)) and cues[-1]:  # The nearest decides.
        return True
    if len(set(parts)) == 1 or parts[0] == "10" or _P.NETWORK.search(lead):
        return False
    is_small = all(len(part) == 1 for part in parts[:2]) and all(len(part) < 3 for part in parts)
    is_low = int(parts[0]) < 32 and int(parts[1]) < 64
    return is_small or (is_low and not cues and bool(_P.PACKAGE.fullmatch(clause)))


def ipv6(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for start, end in scan.matches(rule, longest=True):
        if scan.before(start, 1).isalpha() and scan.before(start, 1).isascii():
            start = text.find(":", start, end) + 1  # As in "source:2001:db8::1".
        start += text[start] == ":" and not text.startswith("::", start)
        end -= text[end - 1] == ":" and not text.endswith("::", start, end)
        if end - start > 51 or text[end : end + 1].isalnum() or not _P.ROUTABLE.match(text[start:end]):
            continue
        for value in (text[start:end], text[start:end].rpartition(":")[0]):  # The second is without a port.
            if ":" in value and not presidio.recognizer("ip").invalidate_result(value):
                if int(ipaddress.ip_address(value)) >> 32:
                    yield _claimed(scan, rule, start, start + len(value))
                break
