"""Proposes a text's candidates: each rule that the text picks is run by the function that the rule names."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module

from redaction._detect import answers, controls, custom, fields
from redaction._missed import KIND as REMOVED
from redaction._options import Options
from redaction._placeholders import pattern_for
from redaction._rules import Parts, Rule, running
from redaction._scan import MASK, Scan
from redaction._types import WEAK, Candidate
from redaction._view import Layer, View

_P = Parts("secrets")
_UNMASKED = re.compile(f"[^{MASK}]+")
_WORD = re.compile(r"[^\W_]")


@cache
def _reader(rule: Rule) -> Callable[[Scan, Rule], Iterable[Candidate]]:
    module, function = rule.read.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)  # type: ignore[no-any-return]


class Proposer:
    """Threads may share one."""

    def __init__(self, options: Options) -> None:
        self._enabled = options.enabled
        self._own = custom.detectors(options)
        # A rule of no one kind reads fields, whose labels give the kind.
        self._rules = {rule for rule in running() if rule.read and rule.kind in {"", *options.enabled}}
        self._placeholder = pattern_for(options.known | {REMOVED})

    def read(self, text: str, role: str, label: str, question: str, deadline: float | None) -> Scan:
        """The text without its escapes, and with its placeholders masked."""
        view = View(text)
        readable = view.text.replace(MASK, " ")
        if "[redacted:" in readable:
            readable = self._placeholder.sub(lambda match: MASK * len(match[0]), readable)
        scan = Scan(readable, view, label, deadline)
        scan.role, scan.question = role, question
        return scan

    def propose(self, scan: Scan) -> list[Candidate]:
        """Candidates may overlap, but a rule proposes a span only once."""
        text, found = scan.text, self._by_rules(scan)
        for detector in self._own:
            found += detector(scan)
        if scan.question:
            found += controls.find(scan) if scan.role == "call" else answers.find(scan)
        if MASK in text or "redacted" in text or "REDACTED" in text:
            found = [
                each.at(*piece.span())
                for each in (*found, *self._disguised(scan))
                for piece in _UNMASKED.finditer(text, each.start, each.end)
                if piece.span() == each[:2] or _WORD.search(piece[0])
            ]
        if not found:
            return found
        # In user:password@host.com, what surrounds the @ is no e-mail address.
        ends = {each.end for each in found if each.kind == "credential"}
        best = {
            # Weak evidence of one sort is seldom independent, so each file of rules gives it once.
            (*each[:3], each.rule if each.score > WEAK else each.rule.partition(":")[0]): each
            for each in sorted(found)
            if each.kind in self._enabled
            and each.start < each.end
            and (each.kind != "email" or text.find("@", each.start, each.end) not in ends)
        }
        return list(best.values())

    def _by_rules(self, scan: Scan) -> list[Candidate]:
        found: list[Candidate] = []
        for rule in scan.picked:
            if rule in self._rules:
                found += _reader(rule)(scan, rule)
        if scan.field:
            found += fields.under_its_key(scan)
        return found

    def _disguised(self, scan: Scan) -> Iterable[Candidate]:
        """The values that are glued to a placeholder or dressed as one, which no rule would take."""
        bare = Layer(scan.text, _P.DISGUISE, self._undress)
        if bare.text != scan.text:
            for each in self._by_rules(Scan(bare.text, None, scan.field, scan.deadline)):
                yield each.at(*bare.offsets.to_old(each.start, each.end))

    def _undress(self, piece: str) -> str:
        inside = _P.DRESS.sub("", piece)
        # Other tools write [redacted:email], and one with other settings [redacted:ticket:kqzx].
        return piece if inside.lower() in self._enabled or _P.NO_VALUE.fullmatch(inside) else inside
