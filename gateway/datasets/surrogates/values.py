"""One invented value for one placeholder. What belongs together is drawn from one seed, and so agrees."""

import re
import string
from collections.abc import Callable, Iterator, Mapping
from random import Random

from anyascii import anyascii
from faker.providers.lorem import en_US

from gateway.datasets.surrogates import dates, numbers
from gateway.datasets.surrogates.locales import seeded
from gateway.datasets.surrogates.slots import Slot

#: A value may land inside a JSON string, a quoted argument or a line of a table.
UNSAFE = re.compile(r"""["'\\|\x00-\x1f]""")

_EXAMPLE, _WORDS = "example", en_US.Provider.word_list
#: How people make a login of one word.
_LOGINS = ("{first}", "{last}", "{first}{last}", "{last}{first}", "{f}{last}", "{first}{l}")
_ROLES = ("support", "help", "info", "contact", "service", "office")
_DOMAINS = ("example.com", "example.org", "example.net")
#: What stands between the family name and the given one, where that is their order.
_FAMILY_FIRST = {"ja_JP": " ", "ko_KR": "", "zh_CN": "", "hu_HU": " ", "vi_VN": " "}
_EAST_ASIAN = ("ja_JP", "ko_KR", "zh_CN")
_TOWN_AFTER_POSTCODE = ("de", "fr", "es", "it", "nl", "pl", "sv", "da", "no", "fi", "cs", "ro", "hu", "el")
_NAME_PARTS = {key: part for part in ("first", "middle", "last") for key in (part, part[0])}
_ADDRESS_PARTS = ("street", "unit", "town", "region", "postcode")
#: By form, or else by kind. Tried in turn after the note's own shape, until one fits the tool's schema.
_SHAPES = {
    "email": ["{first}.{last}", "{f}{last}#"],
    "user_id": ["{first}_{last}_####", "{first}{last}##", "{f}{last}", "########"],
    "phone": ["+###########", "+############", "##########", "###-###-####", "(###) ###-####"],
    "card": ["################", "#### #### #### ####", "####-####-####-####", "####"],
    "last4": ["####"],
    "code": ["###", "####"],
    "expiry": ["##/##", "##/####", "####-##", "####"],
    "expiry_month": ["##"],
    "expiry_year": ["####", "##"],
    "iban": ["#########", "########", "##########"],
    "ssn": ["###-##-####", "#########"],
    "national_id": ["A########", "#########"],
    "date": [
        *("%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT00:00:00Z"),
        *("%d %B %Y", "%B %d, %Y", "%d-%b-%Y", "%m/%d/%y", "%d.%m.%y", "%y%m%d"),
    ],
    "postcode": ["", "#####", "#####-####", "AA# #AA"],
    "pin": ["####", "######"],
    "plate": ["AA## AAA"],
    "location": ["", "##.#####"],
}


class Entity:
    """An invented person, with one home, one birthday and one of each number."""

    def __init__(self, locale: str, seed: str, gender: str = "", home: Mapping[str, str] = {}) -> None:
        """`home` holds the parts of its address that are settled already, by form."""
        self.seed, self._locale, self._home = seed, locale, dict(home)
        self._gender = gender or ("female", "male")[sum(seed.encode()) % 2]
        self._names: dict[str, str] = {}

    def spellings(self, slot: Slot) -> Iterator[str]:
        """The likeliest first."""
        for value in self._values(slot):
            yield (value := UNSAFE.sub("", value))
            plain = UNSAFE.sub("", anyascii(value))
            yield plain
            if slot.places:
                yield from (plain.upper(), plain.lower(), re.sub(r"\W", "", plain))

    def like(self, slot: Slot, drawn: str) -> Iterator[str]:
        """Values that may fit where `drawn` does, which is random. None that would not read as its kind."""
        digits = sum(map(str.isdigit, drawn))
        if slot.kind == "email":
            login = self._login("{first}.{last}", slot)
            yield from (f"{each}@{drawn.rpartition('@')[2]}" for each in (login, login.replace(".", "")))
        elif slot.kind == "iban" and drawn[:2].isalpha():
            yield numbers.passing_mod_97(drawn)
        elif (slot.kind == "card" or slot.form == "imei") and digits >= 12:
            yield numbers.passing_luhn(drawn)
        elif slot.kind == "phone" and digits >= 7:
            yield from (numbers.phone(numbers.shape_of(drawn), self._locale[-2:], self.seed), drawn)
        elif slot.kind in ("card", "iban", "ssn", "phone"):
            yield from [drawn] * (digits > len(drawn) / 2)
        elif slot.form in ("postcode", "unit", "region") or not (
            slot.kind in ("person", "address", "ip", "location") or slot.form in ("date", "vin")
        ):
            yield drawn

    def settle(self, slot: Slot, value: str) -> None:
        if slot.kind == "address" and slot.form in _ADDRESS_PARTS:
            self._home.setdefault(slot.form, value)

    def names_used(self) -> list[str]:
        return list(self._names.values())

    def _values(self, slot: Slot) -> Iterator[str]:
        kind, form, shape = slot.kind, slot.form, slot.shape
        if kind == "iban" and (not shape or re.match(r"[Aa]{2} ?##", shape)):
            yield from numbers.ibans(shape, self._locale, self.seed)
        elif shape:
            yield self._value(slot, form, shape)
        elif kind == "phone":
            yield self._value(slot, form, numbers.usual_phone_shape(self._locale[-2:]))
        usual = _SHAPES.get(form) or _SHAPES.get(kind, [""])
        yield from (self._value(slot, form, each) for each in usual)
        # Where a tool won't take the whole, it wants a part.
        for part in {"person": ["first"], "address": ["postcode"]}.get(kind, []) * (form == "full"):
            yield self._value(slot, part, "")

    def _value(self, slot: Slot, form: str, shape: str) -> str:
        match slot.kind:
            case "person":
                return self._name(form)
            case "email":
                return f"{self._login(shape, slot)}@{_DOMAINS[sum(f'{self.seed}{shape}'.encode()) % 3]}"
            case "user_id":
                return self._login(shape, slot)
            case "address":
                return self._place(form, shape)
            case "phone":
                return numbers.phone(shape, self._locale[-2:], self.seed)
        return self._number(slot.kind, form, shape)

    def _number(self, kind: str, form: str, shape: str) -> str:
        language, random = self._locale[:2], Random(f"{self.seed} {kind} {form == 'code'}")
        match kind, form:
            case "card", "expiry" | "expiry_month" | "expiry_year":
                return dates.expiry(form, shape, language, random)
            case "card", _ if form != "code":
                return numbers.card(shape, random)
            case "iban", _ if shape == "#" * 9:  # It may be a routing number, which has a check.
                return _faked("en_US", self.seed, "aba", _is_code)
            case "ssn", _:
                return numbers.ssn(shape, random)
            case "ip", _:
                return numbers.ip(random, v6=form == "v6")
            case "national_id", "date":
                return dates.birthday(shape, language, random)
            case "national_id", _ if checked := numbers.checked_id(shape, self._locale, self.seed):
                return checked
            case "vehicle", _ if form == "vin" or not shape:
                return _faked("en_US", self.seed, "vin")
            case "device", _:
                return numbers.imei(random) if form == "imei" else numbers.mac(shape, random)
            case "location", _:
                return numbers.coordinates(shape, random)
            case "credential", _ if form != "pin":
                return _password(random) if form == "password" else _token(form, random)
        return numbers.in_shape(shape, random) if shape else self._fake("word", kind, _is_one_word).title()

    def _part_of_name(self, part: str) -> str:
        if part not in self._names:
            maker = f"{'last' if part == 'last' else 'first'}_name_{self._gender}"
            self._names[part] = self._fake(maker, part, _is_one_word)
        return self._names[part]

    def _name(self, form: str) -> str:
        # These languages write a whole name as one word.
        is_whole = form in ("full", "last_first") or (form == "name" and self._locale in _EAST_ASIAN)
        if not is_whole:
            return self._part_of_name(form if form in ("middle", "last") else "first")
        first, last = map(self._part_of_name, ("first", "last"))
        if form == "last_first":
            return f"{last}, {first}"
        between = _FAMILY_FIRST.get(self._locale)
        return f"{first} {last}" if between is None else f"{last}{between}{first}"

    def _login(self, shape: str, slot: Slot) -> str:
        # Letters of no known name read best as a name all the same.
        if shape.count("{") == 1 and "{word}" in shape:
            shape = shape.replace("{word}", Random(f"{self.seed} {slot.kind} {shape}").choice(_LOGINS))
        spare = [part for part in ("first", "last") if f"{{{part[0]}" not in shape.lower()]

        def piece(found: re.Match[str]) -> str:
            seed, word = f"{self.seed} {slot.kind} {shape} {found.start()}", (found[1] or "").lower()
            if not word:
                return numbers.in_shape(found[0], Random(seed))
            if word == "role":
                return Random(seed).choice(_ROLES)
            part = _NAME_PARTS.get(word) or (spare and spare.pop(0))
            name = self._part_of_name(part) if part else Random(seed).choice(_WORDS)
            name = re.sub("[^a-z]", "", anyascii(name).lower())[: 1 if len(word) == 1 else None]
            return name.title() if found[1][0].isupper() else name

        return re.sub(r"\{(\w+)\}|#+", piece, shape)

    def _place(self, form: str, shape: str) -> str:
        if form == "postcode" and shape and form not in self._home:
            if re.fullmatch("[Aa]{1,2}#[#Aa]? ?#[Aa]{2}", shape):
                return _faked("en_GB", self.seed, form)
            return numbers.in_shape(shape, Random(self.seed))
        if form in _ADDRESS_PARTS:
            return self._part(form)
        self._home |= {each: self._part(each) for each in ("street", "town", "postcode")}
        street, town, postcode = self._home["street"], self._home["town"], self._home["postcode"]
        street += f", {self._home['unit']}" if "unit" in self._home else ""
        if self._locale == "en_US":
            return f"{street}, {town}, {self._part('region')} {postcode}"
        if self._locale in _EAST_ASIAN:
            return f"{postcode} {town} {street}"
        if self._locale.startswith(_TOWN_AFTER_POSTCODE):
            return f"{street}, {postcode} {town}"
        return f"{street}, {town} {postcode}"

    def _part(self, form: str) -> str:
        if form in self._home:
            return self._home[form]
        match form:
            case "street":
                return self._fake("street_address", form, _is_street)
            case "unit":
                return self._fake("secondary_address", form) or numbers.in_shape("#A", Random(self.seed))
            case "region":
                maker = "state_abbr" if self._locale == "en_US" else "administrative_unit"
                return self._fake(maker, form) or self._fake("city", form)
            case "postcode":
                return self._fake(form, form, _is_code)
        return self._fake("city", form)

    def _fake(self, maker: str, what: str, good: Callable[[str], object] = bool) -> str:
        return _faked(self._locale, f"{self.seed} {what}", maker, good)


def _password(random: Random) -> str:
    """It says that it is an example, but in no fixed place or case: a model would learn that, not to copy."""
    words = [_EXAMPLE, *random.choices(_WORDS, k=random.randint(1, 2))]
    random.shuffle(words)
    case = random.choice((str.title, str.title, str.lower, str.upper))
    text = random.choice(("", "", "", "-", "_")).join(random.choice((case, str.lower))(e) for e in words)
    return f"{text}{random.randrange(10 ** random.randint(1, 4))}{random.choice(('', '', '!'))}"


def _token(form: str, random: Random) -> str:
    """It says that it is an example, and has no vendor's prefix."""
    length = 64 if form == "private_key" else random.randint(16, 40)
    characters = random.choices(string.ascii_letters + string.digits, k=length)
    characters.insert(random.randint(0, length), _EXAMPLE.upper())
    return "".join(characters)


def _faked(locale: str, seed: str, maker: str, good: Callable[[str], object] = bool) -> str:
    """Empty if the locale has no such thing."""
    make = getattr(seeded(locale, seed), maker, str)
    for _ in range(20):
        if good(value := str(make())):
            break
    return " ".join(value.split())


def _is_one_word(name: str) -> bool:
    return not re.search(r"[\s'’.-]", name)


def _is_code(code: str) -> bool:
    return code[:1] != "0"


def _is_street(street: str) -> bool:
    return bool(re.search(r"\d", street)) and not re.search(r"\b0|Apt\.|Suite", street)
