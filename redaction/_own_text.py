"""The app's own text: its assistant's name, its samples, its products, and the fields that it keeps."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from redaction._doubts import Place
from redaction._known import wording
from redaction._rules import either, vocabulary
from redaction._scan import Scan
from redaction._structure import Form, Reader

_BRACKET = re.compile(r'"[^"\n]*+"|[][{}]')
_WORD_BREAK = re.compile(r"[ _-]+|(?<=[a-z])(?=[A-Z])")
_RECORD_REACH, _SAMPLE_REACH = 200, 400
_OPEN_STRING = re.compile(r"""(?:[(\[{=:,>] ?|^\s+)["'][^"']*\Z""")
_SIGNATURE = re.compile(r"\)(?: ?->[^\n]+)?:\s*\n\s*r?\Z")
_QUOTED = r"""\s*+["'`‘’“”][^"'`‘’“”\n]{0,120}+"""
_SCHEMA = re.compile(
    r'\s*[\[{].{0,4000}?"(?:parameters|input_schema|inputSchema)":\s*\{.{0,400}?"properties":', re.S
)


class KeptFields:
    """With all that is nested in them."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._names = frozenset(map(_label, fields))
        stems = "|".join(re.escape(name).replace(r"\ ", "[ _-]?") for name in self._names)
        self._reader = Reader(stems, self.holds)
        self._nested = re.compile(rf"""(?i)["'](?:{stems})["']\s*:\s*(?=[\[{{])""")

    def holds(self, label: str) -> bool:
        return _label(label) in self._names

    def find(self, scan: Scan) -> Iterator[tuple[int, int]]:
        if self.holds(scan.field):
            yield 0, len(scan.text)
        yield from ((each.start, each.end) for each in self._reader.read(scan) if each.form is not Form.GUESS)
        done = 0
        while opening := self._nested.search(scan.text, done):
            depth, done = 0, len(scan.text)
            for token in _BRACKET.finditer(scan.text, opening.end()):
                depth += (token[0] in "[{") - (token[0] in "]}")
                if not depth:
                    done = token.end()
                    yield opening.end(), done
                    break


def _label(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip().lower()


@cache
def _keys() -> tuple[re.Pattern[str], ...]:
    """Those of a thing's name, of a product's record, and of a person's."""
    name, product, person = (
        either(vocabulary(each), "_?") for each in ("title_key", "product_key", "person_key")
    )
    patterns = rf'"({product}_?)?{name}": ?"([^"\n]{{1,80}})"', f'"{product}', rf'"\w*{person}\w*":'
    return tuple(re.compile(pattern, re.IGNORECASE) for pattern in patterns)


def products(text: str) -> Iterator[tuple[int, int]]:
    """The names in records of products, which the assistant will repeat without their records."""
    name, of_a_product, of_a_person = _keys()
    for found in name.finditer(text):
        before = text[max(0, found.start() - _RECORD_REACH) : found.start()].rpartition("{")[2]
        after = text[found.end() : found.end() + _RECORD_REACH].partition("}")[0]
        record = before.rpartition("}")[2] + after.partition("{")[0]
        if found[1] or (of_a_product.search(record) and not of_a_person.search(record)):
            yield found.span(2)


def names_the_assistant(at: Place) -> bool:
    before, after = at.before, at.after
    if at.role in ("tool", "call", "schema") or 0 in (after["owns"], after["honorific"]):
        return False
    is_an_agent = after["article"] <= 1 and min(after["machine"], after["agent"]) <= 7
    if before["introduces?"] == 0 and before["names_assistant"]:
        return is_an_agent and at.role in ("system", "assistant")
    if at.role != "system":  # Elsewhere "you are Jane" may be said to a customer.
        is_instructed = before["names_assistant"] == 0 and at.role != "assistant"
        return is_instructed and (is_an_agent or opens_a_prompt(at.text))
    if before["served?"] <= 3 or before["relation"] <= 3:
        return False
    is_called = 0 in (before["calls_assistant"], before["machine"], before["agent"])
    return (
        before["names_assistant"] == 0
        or (is_called and min(before["names_assistant"], before["machine"]) <= 12)
        or (before["name_label"] == 0 and _under_its_heading(at))
        or (before["as_you"] == 0 and after["subject"] == 0)
        or (len(at.words) == 1 and after["article"] <= 1 and after["machine"] <= 5 and after["served"] > 1)
    )


def _under_its_heading(at: Place) -> bool:
    above = wording.before(at.text[max(0, at.start - 60) : at.start].replace("\n", " "), min(60, at.start))
    return min(above["machine"], above["names_assistant?"]) <= 1 and above["served"] > 3


def opens_a_prompt(text: str) -> bool:
    return wording.after(text[:40], 0)["opens_prompt"] == 0 and not re.match(r"[^.!\n]{0,90}\?", text)


def role_of(text: str, role: str) -> str:
    """A text that was given alone may show by itself that it is a prompt or a tool's definition."""
    if role != "call" and '"properties":' in text and _SCHEMA.match(text):
        return "schema"
    return "system" if not role and opens_a_prompt(text) else role


@cache
def _sample() -> re.Pattern[str]:
    joined = either(vocabulary("conjunction"))
    sure = either(word for word, is_sure in vocabulary("sample").items() if is_sure)
    return re.compile(
        rf"""(?:(?i:\b(?:{sure}|{either(vocabulary("sample"))}(?= ["'`‘“])))[,:]? *+[(\[]?"""
        r"""|"(?:enum|const|examples?)" ?:\s*+\[?)"""
        rf"""(?:{_QUOTED}["'`‘’“”],?(?: {joined})?)*+"""
        rf"(?:{_QUOTED}|[{{[][^\n]{{0,200}}|(?:(?:[A-Z\d+(]|[a-z.]+[@_\d])[^\s,]*+,? (?:{joined} )?){{0,8}}+)"
        r"\Z"
    )


def is_a_sample(text: str, start: int) -> bool:
    """Whether a prompt or a tool's definition gives the value at `start` as an example."""
    return bool(_sample().search(text, max(0, start - _SAMPLE_REACH), start))


def is_in_a_docstring(text: str, start: int) -> bool:
    """Whether the value at `start` is in a string of an example there."""
    above = text[max(0, start - 4 * _SAMPLE_REACH) : start]
    if ('"""' not in above and "'''" not in above) or not _OPEN_STRING.search(
        above[-80:].rpartition("\n")[2]
    ):
        return False
    return bool(_SIGNATURE.search(above.replace("'''", '"""').rpartition('"""')[0][-80:]))
