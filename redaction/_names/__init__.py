"""People's names and street addresses, from a tagger and from the fields that hold them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from redaction._known.renown import is_given
from redaction._known.words import is_common, plain
from redaction._names._labels import PERSONAL, hint_of, is_certain, name_shaped
from redaction._names._large import LargeTagger, Window
from redaction._names._spans import tag_all
from redaction._names._store import SHIPPED, SMALL_FILE, fetch_model, read_manifest, unavailable
from redaction._names._tagger import SmallTagger, Tagger, release_freed_memory
from redaction._rules import rule_named
from redaction._scan import MASK, Scan
from redaction._structure import Field, Form, read
from redaction._types import GOES, LIKELY, Candidate, check

__all__ = ["Names", "fetch_model"]

_LABELS = rule_named("fields", "A name's label")
_PROBE = ["Yesterday", "Maria", "Lindqvist", "flew", "to", "Berlin", "."]
# A lone value is shown with its label if it is no longer than this. Past it, the text speaks for itself.
_SHORT = 120
# One token with a digit or an underscore in it is an id, whatever field it is in.
_ID = re.compile(r"[A-Za-z.:/-]*+[\d_][\w.:/-]*+", re.ASCII)
_UNMASKED = re.compile(r"[^\0\s,](?:[^\0]*[^\0\s,])?")
_LISTED = re.compile(r"[^\0\s,](?:[^\0,]*[^\0\s,])?")


class Names:
    """Finds people and street addresses. Threads may share one.

    `model` is a hub id or a folder. Raises ModelUnavailable if it cannot be had or does not work.
    """

    def __init__(self, model: str | None = None) -> None:
        folder = fetch_model(model)
        manifest = read_manifest(folder)
        try:
            self._tagger: Tagger = SmallTagger((SHIPPED if manifest else folder) / SMALL_FILE)
            [found] = tag_all(self._tagger, [" ".join(_PROBE)], None)
            works = [each[:3] for each in found] == [(10, 25, "person")]
            if manifest:
                self._tagger = large = LargeTagger(self._tagger, folder, manifest)
                answers = [chance > 0.5 for chance in large.judge([Window(_PROBE, [1, 2, 3, 5])])]
                works &= answers == [True, True, False, False]
        except Exception as error:
            cause = f"it could not be loaded ({type(error).__name__})" + (
                f", so delete {folder}" if model else ""
            )
            raise unavailable(model or str(SHIPPED), cause) from None
        # Damaged weights, or 8-bit arithmetic that overflows on this processor, would find nothing silently.
        if not works:
            raise unavailable(model or str(SHIPPED), "it failed to find the name in a test sentence")
        release_freed_memory()
        self.identity = self._tagger.identity

    def find(self, scans: Sequence[Scan], deadline: float | None = None) -> list[list[Candidate]]:
        """Each text's candidates, which do not depend on the other texts. A form is the hint of a label."""
        check(deadline)
        readings = [_Reading(scan) for scan in scans]
        questions = list(dict.fromkeys(text for reading in readings for text, _, _ in reading.questions))
        answers = dict(zip(questions, tag_all(self._tagger, questions, deadline), strict=True))
        return [reading.settle(answers) for reading in readings]

    def is_name(self, word: str) -> bool:
        """Whether a word is a name even without its capital or any context, as Priya is and Street isn't."""
        return is_given(word) or any(
            it.score >= GOES for it in tag_all(self._tagger, [word.lower()], None)[0]
        )


class _Reading:
    """What to ask the tagger about one text, and what its fields have settled already."""

    def __init__(self, scan: Scan) -> None:
        # The tagger learned NUL as what stands where a value was removed.
        self.text = text = scan.text.replace(MASK, "\0")
        # Each is a text to tag, the offset in it where our own text starts, and the offset of that in ours.
        self.questions: list[tuple[str, int, int]] = []
        #: The values that have a name's shape and a telling label, each scored as that label alone would.
        self.labelled: dict[tuple[int, int], Candidate] = {}
        if not text or _ID.fullmatch(text):
            return
        fields = read(scan, scan.picked[_LABELS], hint_of) if _LABELS in scan.picked else []
        if (label := scan.field) and len(text) <= _SHORT:
            self._ask(label, 0, len(text))
            fields.append(Field(label, 0, len(text)))
        else:
            self.questions.append((text, 0, 0))
        has_given = any(hint_of(it.label) == "first?" and is_given(text[it.start : it.end]) for it in fields)
        for label, start, end, form in fields:
            hint = hint_of(label)
            if not hint or form is Form.GUESS or not (span := name_shaped(text, start, end)):
                continue
            value = text[slice(*span)]
            is_sure = hint in PERSONAL and is_certain(value, form is Form.QUOTED)
            is_likely = (has_given and hint[-1] == "?") or (hint != "thing" and _is_a_full_name(value))
            is_likely |= hint == "role" and _is_filed_by_surname(value)
            score = 0.99 if is_sure else LIKELY * is_likely
            if score or span not in self.labelled:
                self.labelled[span] = Candidate(*span, "person", "name field", score, hint)
            # The label, such as a column's header, may be out of the tagger's sight.
            is_far = start and label not in text[max(0, start - len(label) - 6) : start]
            if is_far and not is_sure and hint != "thing":
                self._ask(label, start, end)

    def _ask(self, label: str, start: int, end: int) -> None:
        prefix = f"{label[-40:]}: "
        self.questions.append((prefix + self.text[start:end], len(prefix), start))

    def settle(self, answers: dict[str, list[Candidate]]) -> list[Candidate]:
        found = [
            each.at(max(each.start - skipped, 0) + offset, each.end - skipped + offset)
            for text, skipped, offset in self.questions
            for each in answers[text]
            if each.end > skipped
        ]
        if self.labelled:
            found = list(self._with_labels(found))
        if not found:
            return found
        sure = _joined(each for each in found if each.score >= GOES)
        return [
            each.at(*piece.span())
            for each in (*sure, *(each for each in found if each.score < GOES))
            for piece in self._pieces(each).finditer(self.text, each.start, each.end)
        ]

    def _pieces(self, found: Candidate) -> re.Pattern[str]:
        """One comma may part a surname from a first name. More part a list."""
        return _LISTED if found.kind == "person" and self.text.count(",", *found[:2]) > 1 else _UNMASKED

    def _with_labels(self, found: list[Candidate]) -> Iterator[Candidate]:
        labelled, text = self.labelled, self.text
        things = {
            span for span in labelled if labelled[span].form == "thing" and " " not in text[slice(*span)]
        }
        yield from (each for span, each in labelled.items() if each.score or span in things)
        edges = {edge: each for span, each in labelled.items() for edge in span if each.form != "thing"}
        for each in (each for each in found if each[:2] not in things):
            if each.kind == "person" and (field := edges.get(each.start) or edges.get(each.end)):
                # A value that starts or ends with a name is one as a whole.
                whole = field if text[field.start : field.end].istitle() and each.score >= GOES else each
                start, end = min(each.start, whole.start), max(each.end, whole.end)
                each = each._replace(start=start, end=end, form=field.form)
            yield each


def _is_a_full_name(value: str) -> bool:
    first, _, last = plain(value).partition(" ")
    return value.istitle() and last.isalpha() and not is_common(last) and is_given(first)


def _is_filed_by_surname(value: str) -> bool:
    """As in "KING, ROBERT"."""
    surname, _, given = value.partition(", ")
    return surname[0].isupper() and given[:1].isupper() and is_given(given.split()[0])


def _joined(found: Iterable[Candidate]) -> list[Candidate]:
    """An address takes in the name that its street has."""
    joined: list[Candidate] = []
    for each in sorted(found):
        if joined and each.start < (last := joined[-1]).end:
            best = max(last, each, key=lambda it: (it.kind == "address", bool(it.form), it.score))
            joined[-1] = best.at(last.start, max(last.end, each.end))
        else:
            joined.append(each)
    return joined
