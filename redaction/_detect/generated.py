"""Generated strings of unknown format, judged by their randomness and the words around them."""

from base64 import b64decode
from collections.abc import Iterator

from redaction._detect.field_names import Secrecy
from redaction._detect.secret_values import is_secret
from redaction._randomness import HEX, UUID, is_jumble, looks_random, word_share
from redaction._rules import Parts, Rule
from redaction._scan import Scan
from redaction._types import Candidate

_P = Parts("secrets")


def _value_start(text: str, start: int, end: int) -> int:
    """Where the value begins in a long token, past any `name=`; `end` if it is plainly a name or a path."""
    if end - start > 1024 or _P.PLAINLY_WORDS.fullmatch(text, start, end):
        return end
    assigned = _P.ASSIGNED.match(text, start, end)
    return assigned.end() if assigned else start


def _whole(scan: Scan, rule: Rule, start: int, end: int) -> Iterator[Candidate]:
    if is_secret(Secrecy.MAYBE, scan.text[start:end]):
        rest = _P.DOTTED_REST.match(scan.text, end)
        yield rule.at(start, rest.end() if rest else end)


def _is_digest(value: str) -> bool:
    return bool(HEX.fullmatch(value) or UUID.fullmatch(value))


def introduced(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """A long token within a few words after one such as "key", or just before it."""
    text, done = scan.text, 0
    for word, after, _ in scan.words(rule):
        for start, end in scan.tokens(16, max(done, word - 160), after + 116):
            start = _value_start(text, start, end)
            if end - start >= 16 and (
                _P.EXPLAINED.fullmatch(text, end, word)
                if end < word
                else _is_introduced(scan, word, after, start, end)
            ):
                done = end
                yield from _whole(scan, rule, start, end)


def _is_introduced(scan: Scan, word: int, after: int, start: int, end: int) -> bool:
    between, lead = _P.BETWEEN.fullmatch(scan.text, after, start), scan.before(word, 24).lower()
    if (
        after > start
        or not between
        or (lead[-1:].isalpha() and lead[-1:].isascii() and not lead.endswith("api"))
    ):
        return False
    gap, link, value = between[1].lower(), between[2], scan.text[start:end]
    if link.endswith(".") or _P.NO_SECRET.search(lead[-14:] + scan.text[word:start].lower()):
        return False
    if not gap and (link[:2] in ('":', "':") or (link != ", " and link.strip("\"' ")[:1] in tuple("=,.("))):
        return False  # Code, or a field's name, which has been judged as one.
    if _is_digest(value):
        if _P.LOGIN.match(scan.text, word) and (gap or link != " " or "-" in value):
            return False  # A user's id.
        is_vague = (
            _P.VAGUE.match(scan.text, word) and not _P.OWNER.search(lead) and not _P.OF_A_KEY.search(lead)
        )
        return not is_vague and bool(_P.DIRECT.search(gap) or ":" in link)
    if (value.isupper() and "_" in value) or (word_share(value) >= 0.45 and not is_jumble(value)):
        return False  # A constant or a class.
    return bool(link or not gap.isascii()) and (
        "\n" not in link or ":" in link or bool(_P.DIRECT.search(gap))
    )


def alone(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """A token that calls itself a key, or a long one in mixed case, which is more often a key than not."""
    text = scan.text
    for start, end in scan.tokens(23):
        if end - (start := _value_start(text, start, end)) < 23:
            continue
        named = _P.SELF_NAMED.fullmatch(text, start, end)
        if named and not _is_digest(named[0][-36:]) and word_share(named[1]) < 0.4 and looks_random(named[1]):
            yield rule.at(start, end)
        elif end - start >= 32 and _is_bare_key(scan, start, end):
            yield from _whole(scan, rule, start, end)


def _is_bare_key(scan: Scan, start: int, end: int) -> bool:
    text, value, lead = scan.text, scan.text[start:end], scan.before(start, 160)
    if (
        not _P.BARE_KEY.fullmatch(value)
        or not _P.OPENS_WORD.search(lead[-4:])
        or not _P.ENDS_WORD.match(text, end)
    ):
        return False
    if lead[-1:] in ('"', "'") and not _P.KEY_LIKE.fullmatch(value):
        return False  # In code, encoded data is quoted too.
    if _P.PREFIXED.match(value) and (len(value) == len(text) or len(value) < 36):
        return False  # An id of a kind that isn't listed.
    label = _P.HUMP.sub(
        "_",
        (lead.rstrip() if lead.rstrip()[-1:] == ":" else lead)[-40:].rpartition("\n")[2]
        if start
        else scan.field,
    ).lower()
    if (
        _P.NO_SECRET.search(label)
        or _P.CURSOR.search(label)
        or _P.PAGING.search(lead)
        or word_share(value) >= 0.45
    ):
        return False
    if _P.CALLED_A_CURSOR.match(text, end):
        return False
    beside = lead[-120:].rstrip("b\"'").split()[-1:] + text[end + 1 : end + 60].split()[:1]
    if any(_P.ENCODED_LINE.match(word) or word.endswith("-----") for word in beside):
        return False  # One line of a certificate or of other encoded data.
    try:
        return not b64decode(value[:32]).decode().isprintable()
    except ValueError:
        return True
