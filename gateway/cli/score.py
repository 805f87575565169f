"""`loop-gateway redact --score`: recall and precision on a user's own labelled rows."""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from gateway.cli.shared import report, table
from gateway.core.errors import UserError
from redaction import Span

ROW = '{"text": "Hi Ana", "spans": [{"start": 3, "end": 6, "kind": "person"}]}'

#: The kind of a label that counts neither way.
_EITHER = "other"
_ALL = "all kinds"
_LETTER = re.compile(r"[^\W_]")
_SHOWN = 60


def labels_of(row: dict[str, Any], line: int) -> list[Span]:
    spans = row.get("spans")
    if not isinstance(spans, list):
        raise UserError(f'Line {line} has no list under "spans". Each line must look like {ROW}.')
    labels = []
    for number, span in enumerate(spans, 1):
        start, end, kind = (span.get(key, "") if isinstance(span, dict) else "" for key in Span._fields)
        if not (_is_whole(start) and _is_whole(end) and isinstance(kind, str) and kind):
            raise UserError(f"Line {line}, span {number} needs a start, an end and a kind, as in {ROW}.")
        if not 0 <= int(start) < int(end) <= len(row["text"]):
            raise UserError(
                f"Line {line}, span {number} is empty or outside its text of {len(row['text'])} characters. "
                "Offsets count characters from 0, not bytes, and the end is exclusive."
            )
        labels.append(Span(int(start), int(end), kind.lower()))
    return labels


def _is_whole(number: object) -> bool:
    return isinstance(number, float) and number.is_integer()


class Score:
    """A label is found if all its letters and digits go, under any kind. A right finding touches one."""

    def __init__(self) -> None:
        self.rows = 0
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._misses: list[dict[str, Any]] = []
        self._false: list[dict[str, Any]] = []

    def add(self, line: int, text: str, labels: Sequence[Span], findings: Sequence[Span]) -> None:
        self.rows += 1
        counted = [label for label in labels if label.kind != _EITHER]
        gone, wanted, allowed = (_cover(len(text), spans) for spans in (findings, counted, labels))
        for label in counted:
            found = all(gone[letter.start()] for letter in _LETTER.finditer(text, label.start, label.end))
            self._tallies[label.kind].update(labelled=1, found=found)
            if not found:
                self._misses.append(_entry(line, text, label))
        for finding in findings:
            if 1 in wanted[finding.start : finding.end]:
                self._tallies[finding.kind].update(findings=1, right=1)
            elif 1 not in allowed[finding.start : finding.end]:
                self._tallies[finding.kind].update(findings=1)
                self._false.append(_entry(line, text, finding))

    def report(self, args: argparse.Namespace) -> None:
        kinds = {kind: _figures(self._tallies[kind]) for kind in sorted(self._tallies)}
        total, lines = _figures(sum(self._tallies.values(), Counter())), []
        for title, entries in (("Missed", self._misses), ("Removed, but not labelled", self._false)):
            rows = [(e["line"], e["kind"], f"{e['start']}-{e['end']}", e["text"][:_SHOWN]) for e in entries]
            if rows:
                lines += [f"{title}:", table(["line", "kind", "at", "text"], rows) + "\n"]
        by_kind = [[kind, *map(_cell, each.values())] for kind, each in (kinds | {_ALL: total}).items()]
        wrong = {"misses": self._misses, "false_findings": self._false}
        found = {"rows": self.rows, **total, "kinds": kinds, **wrong}
        report(args, found, *lines, table(["kind", *total], by_kind))


def _cover(length: int, spans: Sequence[Span]) -> bytearray:
    covered = bytearray(length)
    for start, end, _ in spans:
        covered[start:end] = b"\1" * (end - start)
    return covered


def _entry(line: int, text: str, span: Span) -> dict[str, Any]:
    value = text[span.start : span.end].encode(errors="backslashreplace").decode()
    return {"line": line, **span._asdict(), "text": value}


def _figures(tally: Counter[str]) -> dict[str, float | None]:
    return {
        "labelled": tally["labelled"],
        "recall": tally["found"] / tally["labelled"] if tally["labelled"] else None,
        "findings": tally["findings"],
        "precision": tally["right"] / tally["findings"] if tally["findings"] else None,
    }


def _cell(figure: float | None) -> object:
    return "-" if figure is None else f"{figure:.3f}" if isinstance(figure, float) else figure
