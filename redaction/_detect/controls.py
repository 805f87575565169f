"""What an agent types into a page's field that it names only by a reference, such as `e5`."""

import re
from collections.abc import Iterator

from redaction._detect import fields
from redaction._rules import Parts, Rule, compiled, rule_named
from redaction._scan import Scan
from redaction._structure import Field
from redaction._structure.records import cleaned
from redaction._types import Candidate

_P = Parts("fields")
_RULE = rule_named("fields", "Typed into a field by its reference")
_MOST = 16


def _sensitive(scan: Scan) -> dict[str, str]:
    """By its reference, the label of each field whose value would go."""
    found: dict[str, str] = {}
    for start, end in scan.matches(_RULE):
        line = scan.line_before(start, 80) + scan.text[start : end + 240].partition("\n")[0]
        names = [*_P.CONTROL_NAME.findall(line), *_P.NAME_ABOVE.findall(scan.before(start, 120))]
        label = next(filter(fields.is_telling, (cleaned("".join(name)) for name in names)), "")
        if label and (reference := _P.REFERENCE.search(line)):
            found[reference[reference.lastindex or 0]] = label
            if len(found) == _MOST:
                break
    return found


def shown(scan: Scan) -> str:
    """A line for each sensitive field, under which to read later calls. A page with none clears them."""
    if _RULE not in scan.picked:
        return ""
    lines = [f"{reference} {label}" for reference, label in _sensitive(scan).items()]
    return "\n".join(lines) or ("-" if _P.REFERENCE.search(scan.text) else "")


def find(scan: Scan) -> Iterator[Candidate]:
    return _typed(scan, dict(_P.SHOWN.findall(scan.question)))


def in_one_text(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    return _typed(scan, _sensitive(scan))


def _typed(scan: Scan, labels: dict[str, str]) -> Iterator[Candidate]:
    text, rule = scan.text, _RULE
    typed: list[Field] = []
    for start, end in scan.matches(rule, rule.near) if labels else ():
        if label := labels.get(re.findall(r"\w+", text[start:end])[-1]):
            value = compiled(rule.follows, rule.file).match(text, end, end + 600)
            if value := value or compiled(rule.before, rule.file).search(text, max(0, start - 300), start):
                typed.append(Field(label, *value.span(value.lastindex or 0)))
    return fields.judge(scan, typed, rule.title)
