"""Invented numbers that pass their checks, from ranges kept for fiction and tests where there are such."""

import re
import string
from collections.abc import Iterator
from functools import cache
from random import Random

import phonenumbers
from faker.utils.checksums import luhn_checksum

from gateway.datasets.surrogates.locales import seeded

_US_AREAS = (202, 206, 212, 303, 305, 312, 404, 415, 503, 512, 602, 617, 702, 713)
#: National numbers that regulators keep for films and books. `N` is a digit other than 0.
_FICTION = {
    "US": [f"{area}55501##" for area in _US_AREAS],
    "GB": ["7700900###", "2079460###"],
    "DE": ["3023125###", "6990009###", "8999998###"],
    "FR": ["63998####", "19900####"],
    "SE": ["7017406N#"],
}
#: The starts of the card networks' test numbers, by length.
_TEST_CARDS = {13: ["422222"], 14: ["305693"], 15: ["378282", "371449"]}
_OTHER_TEST_CARDS = ["411111", "424242", "400000", "555555"]
_IBAN_LOCALES = ("en_GB", "de_DE", "fr_FR", "es_ES", "nl_NL", "pl_PL", "de_CH", "de_AT", "nl_BE", "no_NO")
#: Faker's locale and maker for each national number that has a check, and its usual layout.
_CHECKED_IDS = [
    ("en_CA", "ssn", "### ### ###"),
    ("nl_NL", "ssn", "#########"),
    ("sv_SE", "ssn", "###### ####"),
    ("pl_PL", "ssn", "###########"),
    ("pt_BR", "cpf", "### ### ### ##"),
    ("tr_TR", "ssn", "###########"),
    ("no_NO", "ssn", "###### #####"),
    ("en_IN", "aadhaar_id", "#### #### ####"),
    ("fr_FR", "ssn", "#{15}"),
    ("zh_CN", "ssn", "#{17}."),
    ("es_ES", "nif", "########A"),
    ("es_ES", "nie", "A#######A"),
    ("it_IT", "ssn", "AAAAAA##A##A###A"),
]
_CHARACTERS = {"#": string.digits, "N": "123456789", "A": string.ascii_uppercase, "a": string.ascii_lowercase}


def in_shape(shape: str, random: Random) -> str:
    """It never starts with 0, which a JSON number would lose."""
    return _drawn(re.sub(r"^#", "N", shape), random)


def shape_of(value: str) -> str:
    return re.sub("[0-9]", "#", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", value)))


def phone(shape: str, region: str, seed: str) -> str:
    """One seed gives one number, in any of its spellings."""
    shape = re.sub(r"[Aa]+", lambda word: "x" if len(word[0]) == 1 else "ext", shape)
    code = re.match(r"\(?\+(#{1,3})(?!#)", shape)
    spellings = []
    for each in (region, "US", "GB"):
        country, trunk, templates = _plan(each)
        random = Random(seed)
        national = _drawn(random.choice(templates), random)
        if "+" not in shape:
            spellings += [trunk + national, national, country + national, f"00{country}{national}"]
        elif not code or len(code[1]) == len(country):
            spellings += [country + national, country + trunk + national]
    length = len(re.findall("#", shape.partition("x")[0]))
    digits = next((each for each in spellings if len(each) == length), None)
    if digits is None:
        nearest = spellings[0] if spellings else "999"  # No country has that code.
        digits = nearest if "+" in shape else nearest[-length:]
    return _laid_out(shape, digits, Random(seed))


def usual_phone_shape(region: str) -> str:
    country, _, templates = _plan(region)
    number = phonenumbers.parse(f"+{country}{re.sub('[#N]', '1', templates[0])}")
    return shape_of(phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL))


def card(shape: str, random: Random) -> str:
    """One seed gives the same last digits, for any length and for the end alone."""
    length, ending = shape.count("#"), _drawn("N###", random)
    if length < 12:
        digits = ending[-length:] if length <= 4 else _drawn("N" * (length - 4), random) + ending
        return _laid_out(shape, digits, random)
    start = _drawn(random.choice(_TEST_CARDS.get(length, _OTHER_TEST_CARDS)).ljust(length - 4, "#"), random)
    return _laid_out(re.sub("[Aa]", "", shape), passing_luhn(start + ending), random)


def passing_luhn(number: str) -> str:
    """With its fifth digit from the end changed as needed."""
    digits = re.sub(r"\D", "", number)
    tried = (digits[:-5] + digit + digits[-4:] for digit in string.digits)
    changed = next(each for each in tried if not luhn_checksum(int(each)))
    return _laid_out(re.sub(r"\d", "#", number), changed, Random(0))


def ibans(shape: str, locale: str, seed: str) -> Iterator[str]:
    """Of the locale's country if its numbers are as long as the shape, and then of others."""
    length, locales = len(re.findall("[#Aa]", shape)), (locale, *_IBAN_LOCALES)
    first = next((each for each in locales if _iban_length(each) == length), None) if shape else None
    for each in (first or locale, *locales):
        number = seeded(each, seed).iban()
        spaced = " ".join(re.findall(".{1,4}", number))
        yield from (spaced, number) if " " in shape else (number, spaced)


def passing_mod_97(iban: str) -> str:
    """With its check digits worked out. Empty if it is not laid out as an IBAN."""
    if not re.fullmatch(r"[A-Z]{2}[0-9]{2}[A-Z0-9 ]{10,40}", iban):
        return ""
    number = int("".join(str(int(each, 36)) for each in f"{iban[4:]}{iban[:2]}00".replace(" ", "")))
    return f"{iban[:2]}{98 - number % 97:02}{iban[4:]}"


def checked_id(shape: str, locale: str, seed: str) -> str:
    """A national number that passes its check, if the shape is that of one which has a check."""
    bare = re.sub("[^#A]", "", shape.upper())
    fitting = [each for each in _CHECKED_IDS if re.fullmatch(each[2].replace(" ", ""), bare)]
    if not fitting:
        return ""
    likeliest = max(fitting, key=lambda each: (each[0] == locale, each[2] == re.sub(r"[^#A]", " ", shape)))
    make = getattr(seeded(likeliest[0], seed), likeliest[1])
    made = (re.sub(r"\W", "", make()) for _ in range(50))
    characters = iter(next((each for each in made if each[0] != "0" and len(each) == len(bare)), ""))
    return re.sub("[#Aa]", lambda _: next(characters, ""), shape).strip(" .-")


def imei(random: Random) -> str:
    return passing_luhn(_drawn("35" + "#" * 13, random))


def mac(shape: str, random: Random) -> str:
    """From the range kept for documentation."""
    digits = f"00005E0053{random.randrange(256):02X}"
    rest = iter(digits.lower() if "a" in shape else digits)
    layout = shape if len(re.findall("[#Aa]", shape)) == len(digits) else "##:##:##:##:##:##"
    return re.sub("[#Aa]", lambda _: next(rest), layout)


def coordinates(shape: str, random: Random) -> str:
    """In decimal degrees. Whole degrees are drawn so that they are valid as either coordinate."""
    layout = shape if re.fullmatch(r"[-+#.,;/() ]*#[-+#.,;/() ]*", shape) else "##.#####, -##.#####"
    ranges = {1: (1, 9), 2: (10, 59)}

    def number(found: re.Match[str]) -> str:
        whole = random.randint(*ranges.get(len(found[1]), (100, 149)))
        return f"{whole}{_drawn(found[2][:-1] + 'N', random) if found[2] else ''}"

    return re.sub(r"(#+)([.,]#{2,}(?![#.])|\.#+)?", number, layout)


def ssn(shape: str, random: Random) -> str:
    """No SSN starts with 9, and no taxpayer number that does has a group below 50."""
    return _laid_out(shape, _drawn(f"9##{random.randint(1, 49):02}###N", random), random)


def ip(random: Random, *, v6: bool) -> str:
    if v6:
        return f"2001:db8:{random.randrange(1, 0xFFFF):x}::{random.randrange(1, 0xFFFF):x}"
    return f"{random.choice(('192.0.2', '198.51.100', '203.0.113'))}.{random.randint(1, 254)}"


@cache
def _iban_length(locale: str) -> int:
    return len(seeded(locale, "").iban())


@cache
def _plan(region: str) -> tuple[str, str, list[str]]:
    """A region's country code, the digit dialled before a national number, and templates of such numbers."""
    example = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    assert example
    trunk = "" if region == "US" else phonenumbers.ndd_prefix_for_region(region, True) or ""
    templates = _FICTION.get(region, [f"{str(example.national_number)[:-4]}####"])
    return str(example.country_code), trunk, templates


def _drawn(template: str, random: Random) -> str:
    return "".join(random.choice(_CHARACTERS[each]) if each in _CHARACTERS else each for each in template)


def _laid_out(shape: str, digits: str, random: Random) -> str:
    rest = iter(digits)
    return re.sub("#", lambda _: next(rest, None) or random.choice(string.digits), shape)
