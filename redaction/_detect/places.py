"""Credentials and logins that their place gives away, as places.toml lists them."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator

from redaction._detect.field_names import Secrecy, secrecy
from redaction._detect.logins import is_login, is_personal, is_said_login
from redaction._detect.secret_values import cookies, is_a_phrase, is_plain_word, is_secret, stands_out
from redaction._known.renown import is_given
from redaction._known.words import is_common
from redaction._randomness import looks_random
from redaction._rules import Parts, Rule, compiled, mention
from redaction._scan import Scan
from redaction._structure.values import argument, bare
from redaction._types import Candidate

_P = Parts("places")
_REACH = 300


def _is_password(value: str) -> bool:
    return is_secret(Secrecy.PASSWORD, value)


def _is_chosen(value: str) -> bool:
    return _is_password(value) and (stands_out(value) or is_plain_word(value))


def _is_odd(value: str) -> bool:
    return len(value) >= 7 and stands_out(value) and not _P.OF_CODE.search(value)


def _is_basic_login(value: str) -> bool:
    try:
        login = b64decode(value + "==").decode()
    except ValueError:
        return len(value) >= 16 and looks_random(value)
    return ":" in login and login.isprintable()


def _is_a_persons_handle(value: str) -> bool:
    """A firm's is short, and people must glue words together."""
    return is_personal(value) or (len(value) > 9 and is_login(value))


# Each takes the value and the text that follows it.
_CHECKS: dict[str, Callable[[str, str], object]] = {
    "password": lambda value, _: _is_password(value),
    # A word is a password only where a device's setting could end, and not in a sentence about one.
    "device": lambda value, rest: (
        (_is_password(value) or is_a_phrase(value))
        and not _P.SETTING_WORD.fullmatch(value)
        and (not value.replace("-", "").isalpha() or (_P.ENDS_SETTING.match(rest) and is_plain_word(value)))
    ),
    "paired": lambda value, _: len(value) > 5 and value[-1] != ")" and _is_chosen(value),
    "below": lambda value, _: is_secret(Secrecy.MAYBE, value) or (_is_odd(value) and _P.STRONG.match(value)),
    "printed": lambda value, _: value[0] == "{" or (" " not in value.rstrip() and len(value) > 3),
    "jumbled": lambda value, _: not any(map(is_common, value.lower().split("-"))),
    "any": lambda *_: True,
    "strong": lambda value, _: _is_odd(value) and _P.STRONG.match(value),
    "listed": lambda value, _: _is_odd(value) and (_P.STRONG.match(value) or _P.LISTED.fullmatch(value)),
    "token": lambda value, _: is_secret(Secrecy.TOKEN, value, literal=False),
    "generated": lambda value, _: is_secret(Secrecy.MAYBE, value),
    "basic": lambda value, _: _is_basic_login(value),
    "login": lambda value, _: is_login(value),
    "folder": lambda value, _: not value.isdigit() and is_login(value.replace(" ", ".")),
    "owner": lambda value, _: is_login(value) and is_login(value[:-1]) and not is_common(value[:-1].lower()),
    "said": lambda value, _: is_said_login(value) and not _P.PARTICIPLE.search(value),
    "numbered": lambda value, rest: rest[:1] not in ("(", "=", "[", "@") and is_personal(value),
    "personal": lambda value, _: is_personal(value),
    "gamer": lambda value, _: _is_a_persons_handle(value),
    "profile": lambda value, _: is_login(value.replace("/", ".")),
    "page": lambda value, _: _is_a_persons_handle(value.partition(".bsky")[0].replace("-", "_")),
    "named": lambda value, _: is_given(re.split("[._]", value)[0]),
    "handle": lambda value, rest: rest[:1] not in ("(", "/") and is_login(value),
}


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text = scan.text
    for match in _matches(scan, rule):
        position, named = match.end(), match.groupdict()
        if rule.check == "cookies":
            yield from (rule.at(*span) for span in cookies(scan, position))
            continue
        if rule.check == "groups":
            yield from (rule.at(*span) for span in match.regs[1:] if span[0] >= 0)
            continue
        if match.lastindex and (group := "value" if "value" in named else match.lastindex):
            value = match[group].rstrip(".\\/") if rule.kind == "user_id" else match[group]
            is_quoted = value[:1] in ("'", '"') and value[-1] == value[0]
            start, end = match.start(group) + is_quoted, match.start(group) + len(value) - is_quoted
        elif rule.check == "generated":
            start, end = position, bare(scan, position, in_query=True, limit=4096)
        else:
            start, end = argument(scan, position - (text[position - 1] in "\"'"))
        if "label" in named:
            level = secrecy(named["label"])
            others = _P.MORE_STRINGS.match(text, match.end())  # As in `password in ("a", "b")`.
            listed = (
                _P.LITERAL.finditer(text, *others.span()) if others and _P.IN_LIST.search(match[0]) else ()
            )
            spans = [(start, end), *(each.span("value") for each in listed)]
            yield from (rule.at(*span) for span in spans if level and is_secret(level, text[slice(*span)]))
        elif _CHECKS[rule.check](text[start:end], text[end : end + 16]):
            yield rule.at(start, end)


def _matches(scan: Scan, rule: Rule) -> Iterator[re.Match[str]]:
    text, searched = scan.text, 0
    if rule.follows:
        match_at = compiled(rule.follows, rule.file).match
        places = ((start, end, match_at(text, end)) for start, end, sure in scan.words(rule) if sure)
    else:
        spans = scan.matches(rule, rule.near)
        places = ((start, end, rule.regex.match(text, start, end + _REACH)) for start, end in spans)
    for start, end, match in places:
        if not match and (rule.follows or not rule.reach):
            continue
        if rule.before and not compiled(rule.before, rule.file).search(scan.before(start, 64)):
            continue
        if rule.against and mention(rule.against).search(scan.line_before(start, 16)):
            continue
        if rule.reach:
            left, searched = max(start - rule.reach[0], searched - 80, 0), end + rule.reach[1]
            if rule.check != "listed" or scan.has_digit(left, searched):
                yield from rule.regex.finditer(text, left, searched)
        elif match:
            yield match
