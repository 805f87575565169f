"""What each field shows by itself: its candidates, each weighed against the words around it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from redaction import _weighing, _whose
from redaction._cache import Cache
from redaction._detect import Proposer, controls
from redaction._fields import Field
from redaction._literals import Literals, fold
from redaction._missed import Missed
from redaction._options import Options
from redaction._own_text import KeptFields, is_a_sample, is_in_a_docstring, products, role_of
from redaction._placeholders import canonical
from redaction._scan import Scan
from redaction._types import CERTAIN, KINDS, Candidate, Covers, check
from redaction._view import View
from redaction._whose import Sign

if TYPE_CHECKING:
    from redaction._names import Names

#: What the app's own text may hold. Credentials, and the kinds that a user defines, go even there.
_PERSONAL = frozenset(KINDS) - {"credential"}
# The tagger costs much less for each text when it reads many at once.
_BATCH = 256
_LONGEST_NAME = 80
#: In place of a kind, on the first mention of a browser's snapshot. It has a form if a field is sensitive.
PAGE = "a page"


class Reader:
    """Threads may share one."""

    def __init__(self, options: Options, names: "Names | None", key: bytes) -> None:
        self.options = options
        self.names = names if "person" in options.enabled else None
        self.missed = Missed()
        self.cache = Cache(key)
        self.proposer = Proposer(options)
        self._kept = KeptFields(options.kept_fields) if options.kept_fields else None
        self.is_kept = self._kept.holds if self._kept else None
        allowed = [View(value).text.strip() for value in options.allow]
        self._allowed = Literals({fold(value): "allowed" for value in allowed if value})
        self._allowed_numbers = {canonical(value, "phone") for value in allowed}

    def hook(self, text: str) -> str:
        hooked: object = self.options.hook(text) if self.options.hook else text
        if not isinstance(hooked, str):
            raise TypeError
        return hooked

    def is_name(self, word: str) -> bool:
        key = self.cache.key(word.lower(), "a word")
        if (answer := self.cache.get(key)) is None:
            self.cache.put(key, answer := (bool(self.names and self.names.is_name(word)),))
        return bool(answer[0])

    def read(self, fields: Sequence[Field], deadline: float | None) -> None:
        """Set each field's key and its mentions."""
        firsts: dict[object, Field] = {}
        repeats, new, missed = [], [], self.missed.digest
        for field in fields:
            field.kept |= field.role in self.options.kept_roles
            context = field.role, field.label, field.question, field.may_be_name, field.kept, missed
            if (first := firsts.setdefault((field.text, context), field)) is not field:
                repeats.append((field, first))
            elif field.text:
                field.key = self.cache.key(field.text, context)
                if (mentions := self.cache.get(field.key)) is None:
                    new.append(field)
                field.mentions = mentions or ()
        for batch in (new[start : start + _BATCH] for start in range(0, len(new), _BATCH)):
            scans = [self.scan(field, deadline, anew=True) for field in batch]
            asked = [scan for f, scan in zip(batch, scans, strict=True) if f.may_be_name and not f.kept]
            tagged = dict(zip(asked, self.names.find(asked, deadline), strict=True)) if self.names else {}
            for field, scan in zip(batch, scans, strict=True):
                check(deadline)
                field.mentions = mentions = self._mentions(field, scan, tagged.get(scan, []))
                self.cache.put(field.key, mentions)
        for field, first in repeats:
            field.key, field.mentions = first.key, first.mentions

    def scan(self, field: Field, deadline: float | None, *, anew: bool = False) -> Scan:
        if anew or not field.scan:
            # An assistant's words depend on the question only for whose they are.
            question = "" if field.role == "assistant" else field.question
            field.scan = self.proposer.read(field.text, field.role, field.label, question, deadline)
        return field.scan

    def not_allowed(self, found: list[Candidate], text: str, deadline: float | None) -> list[Candidate]:
        if not self._allowed or not found:
            return found
        allowed = Covers(self._allowed.find(fold(text), deadline))
        numbers = (each for each in found if each.kind in ("phone", "card", "iban", "ssn"))
        same = {it for it in numbers if canonical(text[it.start : it.end], it.kind) in self._allowed_numbers}
        return [each for each in found if each not in same and not allowed.hold(each)]

    def _mentions(self, field: Field, scan: Scan, tagged: list[Candidate]) -> tuple[Candidate, ...]:
        text, proposed = scan.text, self.proposer.propose(scan)
        kept = list(self._kept.find(scan)) if self._kept else []
        if self.names and scan.question:
            tagged += _weighing.name_in_answer(scan.question, text)
        found = self._weighed(field, scan, proposed, tagged, Covers(kept)) if proposed or tagged else []
        if self.names and (kept or '":' in text):
            own = dict.fromkeys(products(text), "product") | dict.fromkeys(kept, "kept")
            names = (span for span in own if span[1] - span[0] <= _LONGEST_NAME)
            found += (Candidate(*span, "person", own[span], 0, "", Sign.APP) for span in names)
        if self.missed:
            removed = self.missed.find(text, scan.deadline)
            mentions = [Candidate(*span, "removed by hand", CERTAIN, "", Sign.CLAIMED) for span in removed]
            found += self.not_allowed(mentions, text, scan.deadline)
        found = sorted(in_source(found, scan)) if found else found
        if field.role in ("tool", "user") and (shown := controls.shown(scan)):
            found.insert(0, Candidate(0, 0, PAGE, PAGE, 0, "sensitive" * (shown != "-")))
        return tuple(found)

    def _weighed(
        self, field: Field, scan: Scan, proposed: list[Candidate], tagged: list[Candidate], kept: Covers
    ) -> list[Candidate]:
        text, role = scan.text, role_of(scan.text, field.role)
        found = [Candidate(*each[:6], _whose.of_a_value(scan, role, each)) for each in _added_up(proposed)]
        if tagged:
            found += (each._replace(signs=Sign.THING) for each in tagged if each.form == "thing")
            tagged = [each for each in tagged if each.form != "thing" and each.kind in self.options.enabled]
            weighed = _weighing.weigh(scan, role, tagged, self.is_name, self.options.all_names)
            if not self.options.all_names:
                _weighing.add_renown(weighed, found, field.question)
            found += (each for each, _ in weighed)

        def is_own(each: Candidate) -> bool:
            is_given = role in ("system", "schema") and is_a_sample(text, each.start)
            return field.kept or is_given or kept.hold(each) or is_in_a_docstring(text, each.start)

        found = self.not_allowed(found, text, scan.deadline)
        return [each for each in found if each.kind not in _PERSONAL or not is_own(each)]


def in_source(found: list[Candidate], scan: Scan) -> list[Candidate]:
    view = scan.view
    return found if view.text is view.source else [it.at(*view.to_source(it.start, it.end)) for it in found]


def _added_up(proposed: list[Candidate]) -> list[Candidate]:
    """Rules that agree on a value are surer than either. The surest names it."""
    merged: dict[tuple[int, int, str], Candidate] = {}
    for each in sorted(proposed, key=lambda each: -each.score):
        if (best := merged.setdefault(each[:3], each)) is not each:
            score = 1 - (1 - best.score) * (1 - each.score)
            merged[each[:3]] = best._replace(score=score, form=best.form or each.form)
    return list(merged.values())
