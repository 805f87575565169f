"""Passwords given in a sentence. A rule's `follows` must match after its word, and may hold a `link`."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from mnemonic import Mnemonic

from redaction._detect.field_names import Secrecy
from redaction._detect.secret_values import has_grammar, is_plain_word, is_secret, several_words, stands_out
from redaction._rules import Parts, Rule, compiled, vocabulary
from redaction._scan import Scan
from redaction._structure.values import QUOTES, bare, quoted
from redaction._types import LIKELY, Candidate

_P = Parts("secrets")


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    follows = compiled(rule.follows, rule.file)
    for start, end, sure in scan.words(rule):
        said = follows.match(scan.text, end)
        is_linked = bool(said and said["link"])
        if said and (sure or is_linked or not rule.check):
            is_vague = not sure or bool(rule.check)
            if found := _after(scan, rule, start, said.end(), is_linked, is_vague):
                yield found
                yield from _others(scan, found)
        if sure and not rule.check and (named := _P.NAMED_AFTER.search(scan.text, max(0, start - 40), start)):
            word = _P.LAST_WORD.search(scan.text, max(0, named.start() - 80), named.start())
            if word and stands_out(word[1]) and not word[1].isalpha():
                yield rule.at(*word.span(1))


def _after(
    scan: Scan, rule: Rule, start: int, position: int, linked: bool, is_vague: bool
) -> Candidate | None:
    """Walk the next words. The more directly one is called the password, the less odd it must look."""
    text, is_login, is_announced = scan.text, rule.check == "login", linked
    is_aside, label, said = text[position - 2] in ",)", text[start:position], ""
    for distance in range(9):
        space = _P.SPACE.match(text, position)
        position = space.end() if space else position
        if is_login and (pair := _P.LOGIN_PAIR.match(text, position)):
            value = text[pair.end() : bare(scan, pair.end())]
            is_close = distance < 2 or linked or _P.MIXED.match(value)
            if is_close and any(map(str.isdigit, value)) and stands_out(value):
                return rule.at(pair.end(), pair.end() + len(value))
        if text[position : position + 1] in QUOTES:
            left, right = quoted(scan, position)
            value, direct = text[left:right], not is_vague and (text[position] != "`" or linked)
            found = (direct and value[:1].isalnum() and is_secret(Secrecy.PASSWORD, value)) or (
                " " not in value and stands_out(value) and (direct or _P.MIXED.match(value))
            )
            if found and (linked or not (distance or is_aside)):
                return rule.at(left, right)
            if " " in value or not any(map(str.isdigit, value)):
                return None
            position = left  # It may still be odd enough for a word without quotes.
        is_owned = linked and not is_vague and _is_owned(scan, start)
        if not is_login and (last := several_words(text, position, label * (linked and not is_vague))):
            return rule.at(position, last)
        right = bare(scan, position)
        right -= 2 * text.endswith("**", position, right)
        value = text[position:right]
        is_chosen = (distance < 2 and _P.PIN.fullmatch(value)) or _is_joined_phrase(value)
        if stands_out(value) or (linked and not is_vague and is_chosen):
            is_mixed = bool(_P.MIXED.match(value))
            if not is_vague:
                is_meant = linked or distance == 0 or (is_mixed and len(value) >= 8)
                is_meant |= (
                    distance < 4 and said not in vocabulary("for") and bool(_P.DATED_WORD.match(value))
                )
                is_meant |= distance == 1 and any(_others(scan, rule.at(position, right)))
            elif is_login:  # The first word is the user's name.
                is_meant = is_mixed and 0 < distance < 5 and value.count("_") < 2
            elif is_announced or distance:
                is_meant = linked and (is_announced or distance == 1 or (is_mixed and not rule.check))
            else:
                is_meant = len(value) < 32 and (is_mixed or value[-1].isdigit())
            if is_meant and not (is_vague and (len(value) < 7 or value.isdigit())):
                return rule.at(position, right, 0 if linked else LIKELY)
        elif is_owned and distance < 6 and _is_said_plainly(scan, position, right):
            return rule.at(position, right, LIKELY)
        if word := _P.PLAIN_WORD.match(text, position):
            said = word[0].lower().replace("’", "'")
            is_link = said in vocabulary("is") or said[-1] in ":=>|—-"
            linked, position = is_link or (linked and said in vocabulary("still")), word.end()
        elif value and not linked and distance < 4 and text[right : right + 1] in (" ", ":"):
            linked = text[right] == ":"  # As in "the password for db-01 is".
            position = right + linked
        else:
            break
    return None


def _others(scan: Scan, found: Candidate) -> Iterator[Candidate]:
    """As in "from X to Y", or "X or Y"."""
    for _ in range(4):
        if not (joint := _P.ANOTHER.match(scan.text, found.end)):
            return
        found = found.at(joint.end(), bare(scan, joint.end()))
        if not stands_out(value := scan.text[found.start : found.end]) or value.isalpha():
            return
        yield found


def _is_owned(scan: Scan, start: int) -> bool:
    return not scan.line_before(start, 8) or bool(_P.OWNER.search(scan.before(start, 32)))


def _is_said_plainly(scan: Scan, start: int, end: int) -> bool:
    """As in "my password is swordfish." but not "my password is expired."."""
    is_last = _P.SAID_TO_BE.search(scan.before(start, 12)) and _P.SENTENCE_END.match(scan.text, end)
    return bool(is_last) and end - start >= 5 and is_plain_word(scan.text[start:end])


def _is_joined_phrase(value: str) -> bool:
    parts = value.split("-")
    return len(parts) > 2 and all(part[2:].isalpha() for part in parts) and not has_grammar(parts)


def codes(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """Each match of `pattern`, one after another, from where `follows` ends."""
    done = 0
    for _, end, _ in scan.words(rule):
        if end >= done and (said := compiled(rule.follows, rule.file).match(scan.text, end)):
            done = said.end()
            while code := rule.regex.match(scan.text, done):
                done = code.end()
                yield rule.at(*code.span(1))


@cache
def _bip39() -> frozenset[str]:
    return frozenset(Mnemonic("english").wordlist)


def wallet_words(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    """Twelve or more words in a row, few of them twice, from BIP 39's list, which lacks "the" and "and"."""
    done = 0
    for hit, _, _ in scan.words(rule):
        if hit + rule.reach[1] // 2 < done:
            continue
        left, done = max(0, hit - rule.reach[0]), hit + rule.reach[1]
        words = rule.regex.finditer(scan.text, left, done)
        for is_listed, group in groupby(words, lambda word: word[0].lower() in _bip39()):
            if is_listed and len(run := [*group]) >= 12 and len({word[0] for word in run}) >= 10:
                yield rule.at(run[0].start(), run[-1].end())
