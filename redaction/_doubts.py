"""Is it a name? What speaks against a finding of the tagger, which sees only a few words to each side.

To it, `walker` in a program or "Splunk" in a list of skills can look like anybody.
"""

import re
from collections.abc import Callable

from redaction._detect.addresses import is_no_street, is_promised
from redaction._known import wording
from redaction._known.renown import Renown, renown_of
from redaction._known.words import is_common, plain
from redaction._rules import either, vocabulary
from redaction._types import GOES, LIKELY, Candidate

_REACH, _LINE_REACH = 240, 60
_STATEMENT = re.compile(
    rf"(?mx)^[\d\s]{{0,24}}+(?: (?:{either(vocabulary('statement'))}|\#\w+)"
    r"""\ (?!\w+\ \w+\ \w+\ \w)
      | [^\n"]{0,120}\ [-+|=!]?==?\x20 | [^\n]{0,200}(?:\);?|\)\ ?[{:]|\w;)$ )"""
)
# Also acronyms, as in "ANSI escape", and bare initials.
_IDENTIFIER = re.compile(
    r"\b[a-z]+[A-Z]\w|[a-z]{2}\.[a-z]|[\[\]{}#=<>]|^(?:[A-Z]{3,}(?:s| [a-z]{4,})|(?:[A-Z]\b\W*)+)$"
    rf"|^{either(vocabulary('keyword'))}\b"
)
_GOES_ON_AS_CODE = re.compile(r"""[(\[_]|[.:]\w| ?[=!]=? |["']:""")
_CELL_BEFORE, _CELL_AFTER = re.compile(r"(?:[^\d\s]\t|\w[,;]|\| *)\Z"), re.compile(r"\t|[,;]\w| *\|")
_HUMPS = re.compile(r"([A-Z]{2,}|[A-Z][a-z]++)(?:[A-Z][a-z]++)*?([A-Z][a-z]{2,}|(?<=[a-z])[A-Z]{2,})")
_SURNAME_PREFIX = re.compile(f"{either(vocabulary('surname_prefix'))}[A-Z]")
_SURNAME = re.compile(
    rf"(?:(?i:{either(vocabulary('particle'))}) ){{0,2}}([A-ZÀ-Þ][^\W\d_]+(?:[-–][A-ZÀ-Þ][^\W\d_]+)*)"
)
_JOINT = re.compile(r"(['’]s?)?(?:[ -]([A-Za-z][ -])?(\w+))?")
_LISTED = re.compile(r"\n(?: *\d+[\t→:])?[ \t]{2,}(\w+),(?=\r?\n)")
_ITEM = re.compile(r"[A-ZÀ-Þ][^\W\d_A-Z]{2,20}+")
_LIST_START = re.compile(rf"\b(?:{_ITEM.pattern}, ){{0,11}}{_ITEM.pattern}\Z")
# Far quicker to look for, because it starts with a literal.
_LIST_END = re.compile(
    rf", {_ITEM.pattern},? {either(vocabulary('conjunction'))} {_ITEM.pattern}\b(?! [A-Z])"
)
_BULLETS = re.compile(rf"\n(?: {{0,4}}(?:[-*•]|\d\d?[.)]) {_ITEM.pattern}(?:\r?\n|\Z)){{3,}}")
# NUL stands for the name.
_OF_A_PLACE = re.compile(
    rf"\b{either(vocabulary('before_a_namesake'))}\.? \0|\0 {either(vocabulary('after_a_namesake'))}\b(?! of)"
)
_TITLE = r"[A-Z\d][\w'’&-]*+(?: (?:[A-Z\d][\w'’&-]*+|[a-z]{1,3}\b(?= [A-Z]))){0,6}+"
_AND = either(vocabulary("conjunction"))
_NEXT_ITEM, _LAST_ITEM = re.compile(rf"(?:,|,? {_AND}) [A-Z]"), re.compile(rf" {_AND} (?:{_TITLE} )?\Z")
# "Shows like Fargo, Better Call "
_IN_A_CATEGORY = re.compile(
    rf"\b(?i:{either(vocabulary('category'))})(?: [io][nf] \w+)?(?::|,? {either(vocabulary('namely'))}:?) "
    rf"(?:{_TITLE},? )*+(?:{_AND} (?:{_TITLE} )?)?\Z"
)
_NAMESAKES = {name.lower(): rare for each in ("eponym", "illness") for name, rare in vocabulary(each).items()}
_LONGEST_WORD_AS_A_SURNAME = 7


class Place:
    """Where a candidate stands."""

    def __init__(self, text: str, start: int, end: int, role: str, is_name: Callable[[str], bool]) -> None:
        self.text, self.start, self.end, self.role, self.is_name = text, start, end, role, is_name
        self.value = text[start:end]
        self.words = self.value.split()
        self.line = text[max(0, start - _LINE_REACH) : start].rpartition("\n")[2]
        self.before, self.after = wording.before(text, start), wording.after(text, end)


def is_no_address(at: Place) -> bool:
    if not at.value.isascii():
        return False
    is_bare = at.role in ("system", "schema") and not any(map(str.istitle, at.words[1:]))
    is_code = not any(map(str.istitle, at.words)) and _is_in_code(at)
    is_counted = not re.search(r"\d(?![^\W\d]{2})", re.sub(r"\d+", "0", at.value))  # "44th US"
    words = wording.words_of(at.value)
    last = next((word for word in reversed(words) if word.isalpha()), "")
    # "2019 Honda Civic Sport", "1 avocado"
    is_wordy = (len(last) > 3 and is_common(last)) or at.value.islower()
    is_counted |= is_wordy and not is_promised(at.text, at.start, at.end)
    is_bare |= is_counted and not wording.among(words, "street_type")
    return len(at.words) < 2 or is_bare or is_code or is_no_street(at.text, at.start, at.end)


def is_no_name(at: Place) -> bool:
    is_labelled = at.before["credit"] == 0
    if not is_labelled and _is_an_eponym(at):
        return True
    if not at.value.isascii() or (is_labelled and at.role != "schema"):
        return False
    return _is_nobodys(at) or _is_code(at) or _is_an_acronym(at)


def is_a_namesake(at: Place) -> bool:
    """Lake Eleanor, the Marshall Plan or El Salvador. Asked only of a name that nobody has claimed."""
    if _OF_A_PLACE.search(f"{at.line[-12:]}\0{at.text[at.end : at.end + 16]}"):
        return len(at.words) == 1
    if len(at.words) > 1 and _OF_A_PLACE.search(f"{at.words[0]} \0 {at.words[-1]}"):
        return True
    own, before, after = wording.words_of(at.value), at.before.words[-2:], at.after.words[:1]
    phrases = {(*before[-1:], *own), (*before, *own), (*own, *after), (*own,)}
    return any(1 < len(each) < 4 and renown_of(each) == Renown.THING for each in phrases)


def is_a_product(at: Place) -> bool:
    """The Billy bookcase, Olivia Dress, a Skoda Octavia, or one in a list of things."""
    is_an_item = _NEXT_ITEM.match(at.text, at.end) or _LAST_ITEM.search(at.line)
    if is_an_item and _IN_A_CATEGORY.search(at.text, max(0, at.start - _REACH), at.start):
        return True
    if at.after["goods"] == 0 and at.text[at.end] == " ":
        return at.before["article"] == 0 or at.text[at.end + 1].isupper()
    if len(at.words) > 1:
        return at.words[-1].lower() in vocabulary("goods")
    return at.before["maker"] == 0 and at.before["article"] == 1 and at.line[-2:-1].isalpha()


def _is_an_acronym(at: Place) -> bool:
    """ATL or PIN, unless somebody is called so or the writer shouts."""
    if not at.value.isupper() or len(at.value) > 4 or at.before.least("introduces greeting title") == 0:
        return False
    around = at.line[-12:], at.text[at.end : at.end + 12]
    return not (len(at.value) == 4 or any(map(str.isupper, around))) or not at.is_name(at.value)


def _is_nobodys(at: Place) -> bool:
    """In the app's instructions, a name needs somebody to be said of."""
    if at.role not in ("system", "schema"):
        return False
    is_described = at.before.least("describes served? relation title greeting") <= 3
    if at.role == "schema":
        return not (_is_a_full_name(at) and (at.value == at.text or is_described))
    if is_described or at.after["acts"] == 0:
        return not (at.value.istitle() or any(at.is_name(w) for w in at.words if not is_common(w.lower())))
    return not _is_a_full_name(at)


def _is_a_full_name(at: Place) -> bool:
    first, last = at.words[0], at.words[-1]
    if len(at.words) < 2 or len(last) < 2 or not (first[0].isupper() and last[0].isupper()):
        return False
    if first.isupper() != last.isupper() and not at.is_name(last):
        return False  # "Baidu SEO", but not "Jean DUPONT".
    if is_common(last.lower()):
        return len(last) <= _LONGEST_WORD_AS_A_SURNAME and at.is_name(first)
    return at.is_name(first) or at.is_name(last)


def _is_code(at: Place) -> bool:
    value, text = at.value, at.text
    if _IDENTIFIER.search(value) or _is_listed_in_code(at) or _is_a_type(at):
        return True
    if at.role in ("system", "schema"):
        return False
    goes_on = bool(_GOES_ON_AS_CODE.match(text, at.end))
    if not (value.islower() or value.isupper()):
        is_a_word = goes_on or len(value) < 4 or is_common(value.lower())
        return len(at.words) == 1 and is_a_word and _is_in_code(at)
    # Names are all in one case in chat and in tables, and nearly everything is in code.
    is_quoted = at.line[-1:] in ("'", '"') and at.line[-1] == text[at.end : at.end + 1]
    if is_quoted and " " in value:
        return False
    around = text[max(0, at.start - 2) : at.start], text[at.end : at.end + 2]
    in_a_sentence = re.fullmatch(r"[\w,.!?] |", around[0]) or re.fullmatch(r"[ ,'’]\w|, ", around[1])
    is_a_cell = _CELL_BEFORE.search(at.line) or _CELL_AFTER.match(text, at.end)
    is_a_word = is_common(value.lower()) and not is_a_cell
    if " " not in value and (is_quoted or not in_a_sentence) and (is_a_word or goes_on):
        return True
    return at.before["runs_script"] == 0 or (is_quoted and not at.is_name(value)) or _is_in_code(at)


def _is_a_type(at: Place) -> bool:
    """JobSpec or MCPAuth, but not McBride, SarahBrown or @StephJWA."""
    humps = _HUMPS.fullmatch(at.value)
    if not humps or _SURNAME_PREFIX.match(at.value) or at.line.rstrip(" ").endswith(("@", "#")):
        return False
    first, last = humps.groups()
    is_wordy = first.isupper() or last.isupper() or is_common(last.lower())
    return is_wordy and not (first.istitle() and at.is_name(first))


def _is_listed_in_code(at: Place) -> bool:
    """One of several bare words, each on an indented line that ends in a comma, as imports are."""
    line = at.start - len(at.line) - 1
    own = _LISTED.match(at.text, line) if line >= 0 else None
    if not own or own.span(1) != (at.start, at.end):
        return False
    above = at.text.rfind("\n", max(0, line - _LINE_REACH), line)
    neighbours = (_LISTED.match(at.text, position) for position in (above, own.end()) if position >= 0)
    return any(each and (not each[1].istitle() or is_common(each[1].lower())) for each in neighbours)


def _is_in_code(at: Place) -> bool:
    """Whether statements stand on both sides of it, so that a question above a listing is not part of it."""
    text, start, end = at.text, at.start, at.end
    line = text.rfind("\n", max(0, start - _REACH), start) + 1 or max(0, start - _REACH)
    if not line:
        return False
    if _STATEMENT.match(text, line, end + _REACH):
        return True
    above = _STATEMENT.search(text, max(0, start - 2 * _REACH), line)
    return bool(above and _STATEMENT.search(text, end, end + 2 * _REACH))


def _is_an_eponym(at: Place) -> bool:
    """A Kalman filter. People own tests and methods too, so the commoner the name, the more must be said."""
    surname = _SURNAME.fullmatch(at.value)
    if not surname or at.before["title"] == 0:
        return False
    parts = plain(surname[1]).replace("–", "-").split("-")
    is_known, is_rare = any(map(_NAMESAKES.__contains__, parts)), any(map(_NAMESAKES.get, parts))
    is_illness = is_known and parts[0].title() in vocabulary("illness")
    owns, letter, noun = _JOINT.match(at.text, at.end).groups()  # type: ignore[union-attr]
    skipped = (len(owns or "") > 1) + bool(letter)
    is_sure = at.after["named_after"] == skipped
    # Before an object, "sign" or "test" is a verb or somebody's.
    if noun and (is_sure or (at.after["named_after?"] == skipped and at.after["object"] != skipped + 1)):
        if owns:
            return is_rare or (is_known and (is_sure or is_illness))
        has_article = at.before["article"] == (at.before["degree_word"] == 0)
        return is_rare or is_sure or has_article or (len(parts) > 1 and not noun.endswith("s"))
    if is_illness and owns and (not noun or at.after["not_owned"] == skipped):
        return True
    return (is_rare and len(parts) > 1) or (is_known and at.before["named_before"] == 0)


def by_their_lists(text: str, people: list[Candidate]) -> list[Candidate]:
    """A list's items are of one sort: all people, as in "Tervo, Maalouf and Szabo", or all software."""
    found = {each[:2]: each for each in sorted(people, key=lambda each: each.score)}
    lists = [each.span() for each in _BULLETS.finditer(text)]
    for last in _LIST_END.finditer(text):
        first = _LIST_START.search(text, max(0, last.start() - 200), last.start()) or last
        lists.append((first.start(), last.end()))
    for start, end in lists:
        items = {item.span(): item[0].lower() for item in _ITEM.finditer(text, start, end)}
        software = {span for span, word in items.items() if word in vocabulary("software")}
        sure = {span for span in items if span in found and found[span].score >= GOES}
        if len(software) > max(2, len(items) - 2):
            found.update((span, found[span]._replace(score=0)) for span in software & found.keys())
        elif 2 * len(sure) > len(items):
            rest = (span for span in items.keys() - sure - software if not is_common(items[span]))
            found.update((span, Candidate(*span, "person", "list of people", LIKELY)) for span in rest)
    return sorted(found.values())
