"""Credentials that their issuers give a recognisable shape, as keys.toml lists them."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

from redaction._randomness import UUID, is_wordy, word_share
from redaction._rules import Parts, Rule, compiled, expand, rules
from redaction._scan import Scan, nearest_first, trigger
from redaction._types import Candidate, check

_P = Parts("secrets")
# A key in a URL or with marks in it reaches past its long token.
_MARGIN = 256


@cache
def _any_key(is_marked: bool) -> Any:
    """The patterns are in an order that lets RE2 share their beginnings."""
    listed = sorted(expand(rule.pattern, "keys") for rule in rules("keys") if bool(rule.before) == is_marked)
    bounded = "|".join(pattern[2:] for pattern in listed if pattern.startswith(r"\b"))
    free = [pattern for pattern in listed if not pattern.startswith(r"\b")]
    return trigger("|".join([rf"\b(?:{bounded})", *free] if bounded else free), longest=True)


@cache
def _issuers() -> Any:
    issuers = re2.Set.FullMatchSet()
    for rule in rules("keys"):
        issuers.Add(expand(rule.pattern, "keys").encode())
    issuers.Compile()
    return issuers


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """One automaton runs all formats. Only a key that it finds is asked whose it is."""
    text, done = scan.text, 0
    [(first, last, _)] = scan.picked[rule] or [(0, len(text), True)]
    first = max(0, first - _MARGIN)
    for match in nearest_first(_any_key(rule.check == "marked"), scan.plain[first : last + _MARGIN]):
        check(scan.deadline)
        start, end = first + match.start(), first + match.end()
        if end <= done or (not rule.check and _is_chance_match(scan, start, end)):
            continue
        rest = _P.FORMAT_REST.match(text, end)
        last = rest.end() if rest else end
        named = sorted(_issuers().Match(text[start:end].encode()) or (), reverse=True)
        for issuer in [rules("keys")[index] for index in named] or [rule]:
            if not issuer.before:
                done = last
                if not _is_phrase(text[start : min(last, start + 200)]):
                    yield issuer.at(start, last)
                break
            if head := compiled(rf"(?a){issuer.before}\Z", "keys").search(text, max(0, start - 80), start):
                yield issuer.at(head.start(), last)


def _is_chance_match(scan: Scan, start: int, end: int) -> bool:
    """Whether a match lies inside encoded data, such as an image or a provider's encrypted state."""
    # Runs of zero bytes give base64 these prefixes.
    if scan.text.startswith(("EAA", "AAAA", "ABIA", "ACCA", "ASIA"), start):
        body = start + (30 if scan.text.startswith("AAAAA", start) else 3)
        if _P.FORMAT_BINARY.search(scan.text, body, end):
            return True
    lead = scan.before(start, 64)
    return (
        len(lead) == 64
        and bool(_P.FORMAT_ENCODED.fullmatch(lead))
        and word_share(lead) < 0.45
        and not UUID.search(lead)
    )


def _is_phrase(token: str) -> bool:
    """Whether a match is words, as in sk-your-key-goes-here or hf_loadTheModelFromTheLocalCache."""
    if token.startswith(("sk-ecdsa-", "sk-ssh-")):  # OpenSSH's names for hardware keys.
        return True
    if _P.FORMAT_DIGITS.search(token) or "//" in token:
        return False
    body = max(_P.FORMAT_SEGMENTS.split(token), key=len)
    if len(body) < 12:
        return is_wordy(token) or token.islower()
    return len(set(body)) > 4 and is_wordy(body) and not (body.isupper() and _P.FORMAT_UNBROKEN.match(body))
