"""Turns the structure inside a text into labelled fields, without parsing it.

Pasted files are cut short, wrapped in prose and nested in one another, so each reader starts from a label
that is wanted and reads only as far as that label's values.
"""

from collections.abc import Callable, Sequence

from redaction._rules import Parts, rule_named
from redaction._rules.index import Hit
from redaction._scan import Scan, trigger, trigger_for
from redaction._structure import pairs, records, tables
from redaction._structure.values import Field, Form
from redaction._types import check

__all__ = ["Field", "Form", "Reader", "read"]

_P = Parts("fields")
_NAMING = rule_named("fields", "A label that is itself a value")
_LEAD, _BATCH = 100, 1000


def read(scan: Scan, words: Sequence[Hit], wanted: Callable[[str], object]) -> list[Field]:
    """The fields under the wanted labels that hold one of `words`, in no order. They may overlap."""
    text, fields = scan.text, list[Field]()
    pairs_end = tables_end = 0
    for hit, after, _ in words:
        if hit < pairs_end or not (link := _P.AFTER_LABEL.match(text, after)):
            continue
        check(scan.deadline)
        start, stop = pairs.label_at(text, hit, link.end())
        label, pairs_end = text[start:stop], link.start("link")
        is_wanted = wanted(label)
        if is_wanted and (found := list(pairs.read(scan, label, start, stop))):
            fields += found
            pairs_end = found[-1].start
        if hit >= tables_end and (is_wanted or " " in label) and text[link.end() - 1] not in ":={-":
            cells, tables_end = tables.read(scan, hit, tables_end, wanted)
            fields += cells
    for start in _namings(scan, [hit[0] for hit in words]) if _NAMING in scan.picked else ():
        fields += records.read(scan, start, wanted)
    return fields


def _namings(scan: Scan, starts: list[int]) -> list[int]:
    """Where `name=`, `--` and the like lead to a word. RE2 reads what stands before many at once."""
    found, text = set(), b"\n" * _LEAD + scan.plain
    for first in range(0, len(starts), _BATCH):
        check(scan.deadline)
        leads = b"\1".join([text[start : start + _LEAD] for start in starts[first : first + _BATCH]])
        for lead in trigger_for("{NAMING}\1", "fields").finditer(leads + b"\1"):
            index, offset = divmod(lead.start(), _LEAD + 1)
            found.add(max(0, starts[first + index] - _LEAD + offset))
    return sorted(found)


class Reader:
    def __init__(self, stems: str, wanted: Callable[[str], object]) -> None:
        """A label is read if it holds a match of `stems`, an RE2 pattern, in any case, and is `wanted`."""
        self._stems, self._wanted = trigger(f"(?i:{stems})"), wanted

    def read(self, scan: Scan) -> list[Field]:
        return read(scan, [(start, end, True) for start, end in scan.hits(self._stems)], self._wanted)
