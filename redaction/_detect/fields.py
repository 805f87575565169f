"""Judges the fields that the structure reader finds, and a JSON value by the key above it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache

from redaction import _structure
from redaction._detect import addresses, labels, logins
from redaction._detect.address_parts import town_at
from redaction._detect.field_names import secrecy, split
from redaction._detect.secret_values import in_field, is_stand_in
from redaction._rules import Parts, Rule, mention, vocabulary
from redaction._scan import MASK, Scan
from redaction._structure import Field, Form, commands, kubernetes
from redaction._structure.parsed import SEALED
from redaction._types import LIKELY, STRONG, WEAK, Candidate, check

_P = Parts("fields")
_NEAR = 200


@lru_cache(maxsize=4096)
def _meanings(label: str) -> dict[str, bool]:
    return {"address": True} if _P.LINE.search(label) else labels.meanings(label)


@lru_cache(maxsize=4096)
def is_telling(label: str) -> bool:
    return bool(secrecy(label) or _meanings(label))


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    return judge(scan, _structure.read(scan, scan.picked[rule], is_telling), rule.title)


def in_commands(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    return judge(scan, commands.read(scan, rule), rule.title)


def in_secrets(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    return judge(scan, kubernetes.read(scan, rule), rule.title)


def under_its_key(scan: Scan) -> Iterable[Candidate]:
    label = scan.field[-80:]
    if label != SEALED and not is_telling(label):
        return ()
    value = scan.text.strip()
    start = scan.text.index(value)
    field = Field(label, start, start + len(value), Form.SEALED if label == SEALED else Form.QUOTED)
    is_value = 0 < len(value) <= 8192 and MASK not in value
    return judge(scan, [field] * is_value, "fields: Under its key")


def judge(scan: Scan, fields: Iterable[Field], title: str) -> Iterator[Candidate]:
    places: list[int] = []
    doubtful: list[Candidate] = []
    last = Candidate(0, 0, "", "", 0)
    for field in fields:
        check(scan.deadline)
        if last.start <= field.start and field.end <= last.end and last.score > WEAK:
            continue
        for last in _values(scan, field, title):
            places += [last.start] if last.kind == "address" and last.score > WEAK else []
            yield last
        if end := _part_of_address(scan, field):
            doubtful.append(Candidate(field.start, end, "address", title, LIKELY))
            places += [field.start] if _P.OWNED.search(field.label) else []
    places.sort()
    # A town is somebody's in "billing_city", or beside their other details; not in a weather call.
    for part in doubtful:
        left, right = max(0, part.start - _NEAR), part.end + _NEAR
        is_placed = bisect_left(places, left) < bisect_left(places, right)
        if is_placed or _P.COMPANION.search(scan.text, left, right):
            yield part


def _values(scan: Scan, field: Field, title: str) -> Iterator[Candidate]:
    label, start, end, form = field
    if form is Form.SEALED:
        if start < end and not is_stand_in(scan.text[start:end]):
            yield Candidate(start, end, "credential", title, STRONG)
        return
    for name, sure in _meanings(label).items() if form is not Form.GUESS else ():
        if found := _personal(scan, field, name, sure):
            yield found._replace(rule=title)
            if found.score > WEAK:
                return
    if level := secrecy(label):
        score = LIKELY if form in (Form.LOOSE, Form.GUESS) else STRONG
        yield from (Candidate(*at, "credential", title, score) for at in in_field(scan, field, level))


def _personal(scan: Scan, field: Field, name: str, sure: bool) -> Candidate | None:
    label, start, end, form = field
    value, score = scan.text[start:end], STRONG if sure else LIKELY
    if rule := labels.labelled().get(name):
        # Where the value may run on, the reading of sentences has found it.
        if form is Form.LOOSE or labels.value_end(rule, value, 0) != len(value) or not value:
            return None
        if rule.against and mention(rule.against).search(" ".join(split(label))):
            return None
        is_bare = rule.context and not sure and not scan.mentions(rule.context, start, end)
        return rule.at(start, end, WEAK if is_bare and not mention(rule.context).search(label) else score)
    if name == "user_id":
        login = value if form is Form.QUOTED else value.partition(" ")[0].rstrip(",.")
        end = start + len(login)
        return Candidate(start, end, name, "", score) if _is_login(field, login, sure) else None
    if name not in ("address", "street") or addresses.is_not_postal(label):
        return None
    if form is Form.QUOTED:
        is_whole = addresses.is_street_like(value)
    else:
        is_line = scan.text[end : end + 1] in ("", "\r", "\n") and not (value.isascii() and value.islower())
        is_whole = is_line and addresses.is_whole_line(value)
    if is_whole or (name == "street" and _is_place(value) and (form is not Form.LOOSE or " " in value)):
        return Candidate(start, end, "address", "", score)
    span = None if form is Form.QUOTED else addresses.starting_at(scan.text, start)
    return Candidate(*span, "address", "", score) if span else None


def _is_login(field: Field, login: str, sure: bool) -> bool:
    if login.isdigit() and not sure and not _P.NUMBERING.search(field.label):
        return False  # A count, as in "user": 88902660.
    if field.form is Form.LOOSE:
        is_no_variable = login[:1] == "@" or login[-2:].isdigit() or " " in field.label
        return is_no_variable and logins.is_personal(login)
    return logins.is_said_login(login) and not _meanings(login) if sure else logins.is_personal(login)


def _is_place(value: str) -> bool:
    is_word = not value or value[0].islower() or value.lower() in vocabulary("not_secret")
    return not is_word and bool(_P.PLACE.fullmatch(value)) and (" " in value or not _meanings(value))


def _part_of_address(scan: Scan, field: Field) -> int:
    """The end of a town or a unit, which is personal only as a part of somebody's address. Otherwise 0."""
    label, start, end, form = field
    names, value = {} if form is Form.GUESS else _meanings(label), scan.text[start:end]
    if "town" in names:
        town = value if form is Form.QUOTED else town_at(value)
        is_type = form is not Form.QUOTED and scan.text.startswith(("(", "[", ";"), start + len(town))
        return start + len(town) if _is_place(town) and not is_type else 0
    is_unit = "unit" in names or ("address" in names and label[-1] in "23")
    return end if is_unit and _P.UNIT.fullmatch(value) else 0
