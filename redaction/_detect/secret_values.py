"""Judges whether a value under a secret's name is the secret, or only code or talk about one."""

from collections.abc import Iterator

from redaction._detect.field_names import Secrecy, split
from redaction._known.words import is_common
from redaction._randomness import UUID, is_code, is_jumble, is_wordy, looks_random, word_share
from redaction._rules import Parts
from redaction._rules import vocabulary as words
from redaction._scan import MASK, Scan
from redaction._structure.values import MAX_BARE, Field, Form, bare

_P = Parts("secrets")


def has_grammar(parts: list[str]) -> bool:
    return not words("grammar").keys().isdisjoint(parts)


def is_stand_in(value: str) -> bool:
    """Whether a value only stands for a secret: a variable, a mask, or a hint such as YOUR_KEY."""
    if value[:1] == "/" and len(value) >= 20 and "." not in value and word_share(value) < 0.4:
        return False  # Base64, not a path.
    return MASK in value or bool(
        _P.REFERENCE.match(value) or _P.FILLER.match(value[:200]) or _P.TEMPLATE.search(value, 0, 200)
    )


def is_password_like(value: str) -> bool:
    """Whether a value stands out from the words of a sentence or the names in code."""
    if len(value) < 4 or is_code(value) or _P.PLAIN_NUMBER.fullmatch(value):
        return False
    if _P.IDENTIFIER.fullmatch(value):
        if value.islower() and value.isalpha():
            return is_jumble(value)
        return len(value) >= 8 and not (value.islower() and "_" in value) and looks_random(value)
    return value.isascii() or any(map(str.isdigit, value))


def stands_out(value: str) -> bool:
    """Whether a word in a sentence is too odd to be anything but a password."""
    if not value.isalpha():
        is_odd = len(value) >= 5 and is_password_like(value)
        return is_odd and not _P.TECHNICAL.fullmatch(value) and not is_stand_in(value)
    if value.islower():
        return len(value) >= 12 and is_jumble(value)
    is_mixed = value.isascii() and not value.isupper() and not value[1:].islower()
    return len(value) >= 8 and is_mixed and word_share(value) < 0.4


def is_plain_word(value: str) -> bool:
    """Whether a word could be a password or a login, rather than say something of one."""
    is_word = value.replace("-", "").isalpha() and value.lower() not in words("not_secret")
    return is_word and not _P.DESCRIBES.search(value)


def is_secret(level: Secrecy, value: str, *, literal: bool = True) -> bool:
    """`literal` says that the value can't be code: it was quoted, or stood in an env file or a JSON field."""
    if len(value) < 3 or value.lower().rstrip("=") in words("not_secret") or is_stand_in(value):
        return False
    if level is Secrecy.PASSWORD:
        return _is_password(value, literal)
    is_secret = level is Secrecy.SECRET
    if not _P.GENERATED.fullmatch(value):
        return is_secret and " " not in value and len(value) >= 8 and _is_password(value, literal)
    if (not literal and is_code(value)) or _P.RESOURCE_ID.match(value) or _P.STORED_AT.fullmatch(value):
        return False
    if not is_secret and (_P.SAMPLE.search(value) or (value.endswith("...") and len(value) < 40)):
        return False
    if level is Secrecy.MAYBE or level is Secrecy.COOKIE:
        return len(value) >= 16 and not value.isdigit() and (looks_random(value) or is_jumble(value))
    if value.isdigit():
        return len(value) >= (6 if is_secret else 12)
    if _P.ALGORITHM.match(value) or _P.PLAIN_NUMBER.fullmatch(value):
        return False
    if digits := sum(map(str.isdigit, value)):
        if is_secret and literal:
            return len(value) >= 6
        return len(value) >= 8 and bool(
            (literal and _P.CHOSEN.match(value)) or digits >= 3 or looks_random(value)
        )
    if len(value) >= 12 and (is_jumble if value.isalpha() and value.islower() else looks_random)(value):
        return True
    is_talk = value.isalpha() and not is_plain_word(value)
    return is_secret and literal and len(value) >= 8 and not is_talk and _is_password(value, literal)


def _is_password(value: str, literal: bool) -> bool:
    if not literal:
        return is_password_like(value)
    if _P.PLAIN_NUMBER.fullmatch(value) or (len(value) > 24 and _P.REGEX.search(value)):
        return False
    parts = split(value)
    names_one = _names_one(parts)
    if " " in value:
        # A passphrase is a few unrelated words; a label or a message has grammar in it.
        if len(parts) <= 3 and _P.LETTER_AND_DIGIT.search(value):
            return True
        is_phrase = any(map(str.isdigit, value)) or bool(_P.PHRASE.fullmatch(value))
        return is_phrase and not names_one and not has_grammar(parts)
    if not _P.IDENTIFIER.fullmatch(value):
        return value.isascii() or not value.rstrip(":").isalpha()
    if value.endswith(":") or (value[0] == "_" and is_wordy(value)):
        return False  # A prompt, or a private name.
    if len(parts) > 1 and (names_one or is_wordy(value)):
        # DB_PASSWORD and newPassword name a secret; super-secret is one.
        is_name = (names_one and parts[0] not in words("very")) or value.isupper() or "." in value
        return not is_name and parts[0] not in words("sample_word")
    return True


def is_a_phrase(value: str) -> bool:
    """Whether words with grammar in them can be a password, in a place that holds no labels or messages."""
    return bool(_P.PHRASE.fullmatch(value)) and not _names_one(split(value)) and not is_stand_in(value)


def _names_one(parts: list[str]) -> bool:
    return not words("names_a_secret").keys().isdisjoint(parts)


def several_words(text: str, start: int, label: str) -> int | None:
    """Where an unquoted secret with spaces ends: an app password's groups, or a phrase after `label`."""
    groups = _P.GROUPS.match(text, start)
    if groups and not has_grammar(groups[0].split()) and sum(map(is_common, groups[0].split())) < 2:
        return groups.end()
    if label and (phrase := _P.SAID_PHRASE.match(text, start)) and _is_password(phrase[0], True):
        return (
            phrase.end()
            if _P.PHRASE_LABEL.search(label) or all(map(is_plain_word, phrase[0].split()))
            else None
        )
    return None


def in_field(scan: Scan, field: Field, level: Secrecy) -> Iterator[tuple[int, int]]:
    label, start, end, form = field
    text, name = scan.text, label.rpartition(" ")[2]
    level, literal = Secrecy.MAYBE if form is Form.GUESS else level, form is not Form.LOOSE
    if level is Secrecy.COOKIE and (found := list(cookies(scan, start))):
        yield from found
        return
    scheme = _P.SCHEME.match(text, start, end) if level is not Secrecy.PASSWORD else None
    start = scheme.end() if scheme else start
    is_bare = form in (Form.SETTING, Form.LOOSE)
    if is_bare and " " in text[field.start : end]:
        if last := several_words(text, start, name if level is Secrecy.PASSWORD else ""):
            yield start, last
            return
        end = min(end, bare(scan, start))
    value = text[start:end]
    if scheme and "auth" in name.lower():
        level, literal = Secrecy.SECRET, not is_bare or not is_code(value)
    # In an env file or a query, `key` may hold a UUID; elsewhere that is an id.
    if level is Secrecy.MAYBE and not name.isupper() and form is not Form.PARAMETER and UUID.fullmatch(value):
        return
    is_set = form is Form.QUOTED and (name.isupper() or _P.PHRASE_LABEL.search(name)) and is_a_phrase(value)
    is_delimited = form is Form.DELIMITED and " " in value and not is_stand_in(value)
    if level is Secrecy.PASSWORD and (is_set or is_delimited):
        yield start, end
    elif value.lower() != name.lower() and is_secret(level, value, literal=literal):
        if _P.NAME_OF_SECRET.fullmatch(f"{name} {value}") or (
            level is not Secrecy.PASSWORD and _P.PAGING.search(scan.before(start, 160))
        ):
            return
        if (is_bare or form is Form.PARAMETER) and len(value) > MAX_BARE - 8:
            end = bare(scan, start, in_query=form is Form.PARAMETER, limit=len(text))
        yield start, end


def cookies(scan: Scan, position: int) -> Iterator[tuple[int, int]]:
    """The values in a cookie header that could identify a session."""
    for _ in range(200):
        if not (pair := _P.COOKIE.match(scan.text, position)):
            return
        name, value, position = pair[1], pair[3].rstrip(",)]}"), pair.end()
        is_telling = len(value) >= (4 if _P.SESSION_COOKIE.search(name) else 12) and "(" not in value
        if is_telling and name.lower() not in words("cookie_attribute") and not is_stand_in(value):
            yield pair.start(3), pair.start(3) + len(value)
