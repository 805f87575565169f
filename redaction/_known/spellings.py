"""What a conversation has shown to be personal or secret, and every other place where that is written.

A value is looked for only in spellings that are distinctive: the password "postgres" must not take the
word with it, nor the user id 12 every other 12.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from redaction._known import dates, places
from redaction._known.people import People, parts_of
from redaction._known.words import UNSPACED, is_common, plain
from redaction._literals import Literals
from redaction._rules import either, vocabulary
from redaction._types import Candidate, Entity, Span, check

LONGEST = 256
_MOST_GLUED = 96
# Each costs a question to the tagger. The customer comes early, and a long list of others is a table.
_MOST_OWNERS = 32
_WORDS_ONLY = re.compile(r"[A-Za-z][a-z]*(?:[ _.-][A-Za-z][a-z]*)?|[A-Z_]+")
_NAME_IN_CODE = re.compile(f"(?i)_|{either(vocabulary('secret_in_code'))}")
_NUMBERED = frozenset({"phone", "ssn", "national_id", "card", "iban"})
_DIGITS = re.compile(r"[+(]{0,2}\d(?:[ ()./-]{0,2}\d){6,}+")
_NOT_DIGITS = re.compile(r"\D")
_SHORT_NUMBER = re.compile(r"(?!(?:19|20)\d\d\Z)(?!\d{1,2}0+\Z)\d{4,6}")
_IN_AN_AMOUNT = re.compile(r"(?:[$€£¥#]|\d[.,:/-])\Z")
_GOES_ON = re.compile(r"[.,:/]\d|-\d(?!\d{3}\b)")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_FAMILY_THEN_GIVEN = re.compile(r"[\u3400-\u9fff]{3,4}|[\uac00-\ud7af]{3}")
_HONORIFIC = re.compile(rf"{either(vocabulary('honorific'))}\Z")
_TOKEN = re.compile(r"""[^\s"'`,;:()<>\[\]{}=/\\\x1a]{3,64}""")
_TWO_WORDS = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]{2,20})[ ._-]([^\W\d_]{2,20}))")
_LETTERS = re.compile(r"[^\W\d_]+")


class Known:
    """The strong entities. `is_name` tells a name from other words, if there is a model."""

    def __init__(self, entities: list[Entity], is_name: Callable[[str], bool] | None) -> None:
        self.entities = entities
        self._is_name = is_name

    def _values(self, *kinds: str) -> Iterator[str]:
        return (each.value for each in self.entities if each.kind in kinds)

    @cached_property
    def people(self) -> People:
        people = People()
        names = list(self._values("person"))
        for name in names:
            if len(parts_of(name)) > 1:
                people.add(name)
        for name in (*self._names_in_ids(), *names):
            people.add(name)
        return people

    def _names_in_ids(self) -> Iterator[str]:
        """The owner of mia_li_3668 is Mia Li, though nobody has said so."""
        for value in islice(self._values("email", "user_id"), _MOST_OWNERS):
            words = _LETTERS.findall(value.partition("@")[0])
            rare = [word for word in words if not is_common(word.lower())]
            if (
                self._is_name
                and len(words) == 2
                and min(map(len, words)) > 1
                and any(map(self._is_name, rare))
            ):
                yield " ".join(words if rare[0] == words[0] and len(words[1]) < 3 else rare)

    @cached_property
    def _unspaced(self) -> list[str]:
        names = filter(_UNSPACED.search, self._values("person"))
        return [_HONORIFIC.sub("", "".join(name.split())) for name in islice(names, _MOST_OWNERS)]

    def part_of_unspaced(self, name: str) -> tuple[str, str] | None:
        """For a name in a script without spaces: the whole name that it is of, and which part it is."""
        if not _UNSPACED.search(name):
            return None
        part = _HONORIFIC.sub("", "".join(name.split()))
        fitting = (each for each in self._unspaced if each.startswith(part) or each.endswith(part))
        whole = max(fitting, key=len, default=part)
        if whole == part or _HONORIFIC.search(name):
            return whole, "name"
        return whole, "last" if whole.startswith(part) else "first"

    @cached_property
    def _index(self) -> "_Index":
        wholes = filter(_FAMILY_THEN_GIVEN.fullmatch, self._unspaced)
        parts = (part for whole in wholes for part in (whole[:-2], whole[-2:]) if len(part) > 1)
        named = (Entity("person", part) for part in parts if self._is_name and self._is_name(part))
        return _Index([*named, *self.entities])

    @cached_property
    def is_idle(self) -> bool:
        """Whether the rules find by themselves all that is known, as they do e-mail addresses."""
        return not self._index.is_needed and not self.people

    def find(self, text: str, names: list[tuple[int, int]], deadline: float | None) -> Iterator[Candidate]:
        """`names` are where whole names have been found already, in order."""
        folded = plain(text)
        yield from self._index.find(text, folded, deadline)
        if self.people:
            done, pieces = 0, list[str]()
            for start, end in names:
                pieces += folded[done:start], "\n" * (end - max(start, done))
                done = max(done, end)
            yield from self.people.find(text, "".join([*pieces, folded[done:]]), deadline)


def guesses(text: str, kinds: Container[str]) -> Iterable[tuple[str, str]]:
    """Each value that the text may hold, with its kind, to compare with placeholders.

    A suffix has four letters, so each guess has one chance in 457,000 of passing for a given value.
    """
    tokens = {token for written in _TOKEN.findall(text) for token in (written, written.strip(".!?*"))}
    rare = sorted(token for token in tokens if not is_common(token.lower()))
    pairs = (
        " ".join(pair) for pair in _TWO_WORDS.findall(text) if not all(is_common(w.lower()) for w in pair)
    )
    by_kind = {
        "user_id": rare,
        "credential": (token for token in rare if len(token) > 5),
        "person": chain(filter(str.istitle, rare), map(str.title, pairs)),
    }
    return dict.fromkeys(
        (value, kind) for kind, values in by_kind.items() if kind in kinds for value in values
    )


class _Index:
    def __init__(self, entities: list[Entity]) -> None:
        self._exact: dict[str, str] = {}
        self._any_case: dict[str, str] = {}
        #: Secrets that nothing else could spell, which go also from within a word, as in `mysql -pSECRET`.
        self._glued: list[str] = []
        #: Of `_exact`, those that identify nobody by themselves.
        self._towns: set[str] = set()
        #: Of `_any_case`, logins that are also words.
        self._wordlike: set[str] = set()
        self._numbers: dict[str, str] = {}
        self._days: set[tuple[int, int, int]] = set()
        for entity in entities:
            self._add(*entity[:3])
        self.is_needed = bool(self._exact or self._any_case or self._days)
        self._any_case |= {plain(each.value): each.kind for each in entities if each.kind in ("email", "ip")}
        self._literals = Literals(self._exact), Literals(self._any_case)

    def _add(self, kind: str, value: str, form: str) -> None:
        if kind == "credential":
            self._add_secret(value)
        elif kind == "person" and _UNSPACED.search(value):
            parts = (value, "".join(value.split()), *re.split(r"[\s・·]", value))
            self._exact.update((part, kind) for part in parts if len(part) > 1)
        elif kind == "user_id":
            self._add_login(value.removeprefix("@"))
        elif kind == "email":
            mailbox = value.partition("@")[0].partition("+")[0]
            # A word in it, as in pandas-dev, makes it a list's, unless a number makes it somebody's.
            is_shared = all if any(map(str.isdigit, mailbox)) else any
            if not mailbox.isalpha() and not is_shared(map(is_common, _LETTERS.findall(mailbox.lower()))):
                self._add_login(mailbox)
        elif kind == "address":
            self._add_address(value)
        elif form == "last4" and _SHORT_NUMBER.fullmatch(value):
            self._exact[value] = kind
        elif kind in _NUMBERED:
            self._add_number(value, kind)
        elif kind in ("vehicle", "device", "location") and len(value) > 5:
            self._any_case.update(dict.fromkeys([plain(value), re.sub("[ :-]", "", plain(value))], kind))

    def _add_secret(self, value: str) -> None:
        if value.lower() in vocabulary("software") or value.lower() in vocabulary("stock_password"):
            return
        if value.isdigit():
            distinctive = len(set(value)) > 2 and (len(value) > 6 or bool(_SHORT_NUMBER.fullmatch(value)))
        elif _WORDS_ONLY.fullmatch(value):
            shortest = 8 if is_common(value.lower()) else 6
            distinctive = len(value) >= shortest and not _NAME_IN_CODE.search(value)
        elif (distinctive := len(value) >= 6) and len(value) >= 8 and len(self._glued) < _MOST_GLUED:
            self._glued.append(value)
        if distinctive:
            self._exact[value] = "credential"

    def _add_login(self, value: str) -> None:
        login = plain(value)
        if len(login) >= (5 if login.isdigit() else 3) and len(set(login)) > 1:
            self._any_case.setdefault(login, "user_id")
            if is_common(login) or (len(login) == 3 and login.isalpha()):
                self._wordlike.add(login)

    def _add_address(self, value: str) -> None:
        for part, form in ((value, "full"), *places.parts_of(value)):
            if form == "town" and len(part) > 3 and not is_common(part.lower()):
                self._exact.setdefault(part, "address")
                self._towns.add(part)
            elif form == "postcode" and (not part.isdigit() or _SHORT_NUMBER.fullmatch(part)):
                self._any_case.update(dict.fromkeys([plain(part), plain(part).replace(" ", "")], "address"))
            elif " " in part and len(part) > 5 and any(map(str.isdigit, part)):
                self._any_case[plain(part)] = "address"

    def _add_number(self, value: str, kind: str) -> None:
        days = [reading.day for reading in dates.readings(value)] if kind == "national_id" else []
        # A day without its year is also that of a flight or a meeting.
        self._days.update(day for day in days if day[0])
        if days and (dates.DATE.fullmatch(value) or not days[0][0]):
            return
        digits = _NOT_DIGITS.sub("", value)
        if len(value) >= 7 and len(set(value)) > 2:
            self._any_case[plain(value)] = kind
            if len(digits) >= 7:
                self._numbers[number_key(digits, kind)] = kind

    def find(self, text: str, folded: str, deadline: float | None) -> Iterator[Candidate]:
        exact, any_case = self._literals
        for start, end, kind in (*exact.find(text, deadline), *any_case.find(folded, deadline)):
            written = text[start:end]
            if written.isdigit() and _is_part_of_a_number(text, start, end):
                continue
            if folded[start:end] not in self._wordlike or _is_used_as_a_login(text, start, end):
                is_part = written in self._towns or len(written) < 6 or folded[start:end] in self._wordlike
                yield Candidate(start, end, kind, form="part" * (is_part or is_common(written.lower())))
        for secret in self._glued:
            start = text.find(secret)
            while start >= 0:
                yield Candidate(start, start + len(secret), "credential")
                start = text.find(secret, start + len(secret))
        yield from (Candidate(*span) for span in self._regrouped(text, deadline))

    def _regrouped(self, text: str, deadline: float | None) -> Iterator[Span]:
        for number in _DIGITS.finditer(text) if self._numbers else ():
            check(deadline)
            digits, (start, end) = _NOT_DIGITS.sub("", number[0]), number.span()
            kind = self._numbers.get(digits) or (len(digits) < 16 and self._numbers.get(number_key(digits)))
            if kind and not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
                yield Span(start + (number[0][0] == "(" and ")" not in number[0]), end, kind)
        done = 0
        for year in dates.YEAR.finditer(text) if self._days else ():
            check(deadline)
            if int(year[0]) in self._years:
                date = dates.DATE.search(text, max(done, year.start() - 24), year.end() + 9)
                if date and any(reading.day in self._days for reading in dates.readings(date[0])):
                    yield Span(*date.span(), "national_id")
                done = date.end() if date else done

    @cached_property
    def _years(self) -> set[int]:
        return {year for year, _, _ in self._days}


def number_key(digits: str, kind: str = "phone") -> str:
    """A phone number is the same with its country code, with its trunk prefix and with neither."""
    return f"+{digits[-9:]}" if kind == "phone" else digits


def _is_part_of_a_number(text: str, start: int, end: int) -> bool:
    return end - start < 7 and bool(
        _IN_AN_AMOUNT.search(text, max(0, start - 2), start) or _GOES_ON.match(text, end)
    )


def _is_used_as_a_login(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    return after == "@" or before == "~" or text.endswith(("home/", "Users/", "Users\\", "home-"), 0, start)
