"""Adds every other spelling of a strong entity to what goes from each field, and sets the field's edits."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from redaction._doubts import Place
from redaction._fields import Field
from redaction._json_text import fit
from redaction._known.people import is_used_as_a_word
from redaction._known.spellings import Known
from redaction._literals import Literals
from redaction._missed import KIND as REMOVED
from redaction._own_text import is_a_sample, names_the_assistant
from redaction._reading import Reader, in_source
from redaction._rules import vocabulary
from redaction._scan import Scan
from redaction._types import KINDS, Candidate, Covers, Edit
from redaction._whose import Sign

_WORD = re.compile(r"[^\W\d_]{2,}")
_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
# A shorter text is searched again in less time than it takes to look it up.
_WORTH_CACHING = 200

#: Each field with its text as read, and its key in the cache.
Pending = list[tuple[Field, Scan, bytes]]


def spread(fields: Sequence[Field], known: Known, reader: Reader, deadline: float | None) -> None:
    knowledge = len(fields) > 1 and reader.cache.key("", [each[:3] for each in known.entities])
    pending: Pending = []
    for field in fields:
        # Elsewhere the rules have found by themselves all that an idle conversation knows.
        is_guarded = field.is_own or not field.key or reader.is_kept
        if len(field.found) == 1 and field.found[0][:2] == (0, len(field.text)):
            _settle(field, [], deadline)
        elif field.found or (field.text and known.entities and (is_guarded or not known.is_idle)):
            key = b""
            if knowledge and field.key and len(field.text) >= _WORTH_CACHING:
                key = reader.cache.key("", (knowledge, field.key, [each[:3] for each in field.found]))
            if key and (edits := reader.cache.get(key)) is not None:
                field.edits = edits
            else:
                pending.append((field, reader.scan(field, deadline), key))
    spellings = _in_each(known, pending, deadline) if known.entities and pending else {}
    kinds = reader.options.enabled.union(each.kind for each in known.entities)
    for index, (field, scan, key) in enumerate(pending):
        if more := spellings.get(index, []):
            more = [each for each in more if each.kind in kinds and _yields(field, scan.text, each)]
            more = _unspared(field, in_source(reader.not_allowed(more, scan.text, deadline), scan))
        if more or field.found:
            _settle(field, [*more, *_repeated(field, deadline)], deadline)
        if key:
            reader.cache.put(key, tuple(field.edits))


def _in_each(known: Known, pending: Pending, deadline: float | None) -> dict[int, list[Candidate]]:
    """All texts are searched as one, since most are a few words long."""
    starts = [0, *accumulate(len(scan.text) + 1 for _, scan, _ in pending)]
    whole_names = [
        (start + shift, end + shift)
        for (field, scan, _), shift in zip(pending, starts, strict=False)
        for each in field.found
        if each.kind == "person" and field.text.count(" ", each.start, each.end)
        for start, end in [scan.view.from_source(each.start, each.end)]
    ]
    found = defaultdict(list)
    for each in known.find("\n".join(scan.text for _, scan, _ in pending), whole_names, deadline):
        index = bisect_right(starts, each.start) - 1
        if each.end < starts[index + 1]:
            found[index].append(each.at(each.start - starts[index], each.end - starts[index]))
    return found


def _yields(field: Field, text: str, mention: Candidate) -> bool:
    """A customer's id goes from anywhere. Her first name or town may stand in the app's text by chance."""
    is_anybodys = mention.kind in ("person", "address")
    if field.role == "schema" and is_anybodys and not field.kept and is_a_sample(text, mention.start):
        return False
    if mention.form != "part":
        return True
    if field.is_own and field.may_be_name:
        is_a_word = text[mention.start].isalpha() and mention.kind != "person"
        if is_a_word or field.role == "schema" or is_a_sample(text, mention.start):
            return False
        return not names_the_assistant(Place(text, mention.start, mention.end, field.role, bool))
    return field.may_be_name or (field.number is not None and not field.is_own)


def _unspared(field: Field, more: list[Candidate]) -> list[Candidate]:
    """Priya Churchill takes no part of Winston Churchill, nor Charlotte the town."""
    going = {each[:2] for each in field.found}
    spared = Covers(
        each
        for each in field.mentions
        if each.kind == "person" and each.rule != "kept" and each[:2] not in going
        if each.signs & Sign.THING or " " in field.text[each.start : each.end]
    )
    return [each for each in more if (each.kind, each.form) != ("person", "part") or not spared.hold(each)]


def _repeated(field: Field, deadline: float | None) -> Iterator[Candidate]:
    """A name goes everywhere in one text, or nowhere."""
    text, names = field.text, [each for each in field.found if each.kind == "person"]
    scores = {word: each.score for each in names for word in _WORD.findall(text, each.start, each.end)}
    # A word in lower case is a particle or a neighbour, or else spreads only if it is strong.
    words = [word for word in scores if not word.islower() and word.lower() not in vocabulary("title")]
    if words := [word for word in words if len(scores) > 50 or text.count(word) > 1]:
        decided = Covers(each for each in field.mentions if each.kind == "person")
        for span in Literals(dict.fromkeys(words, "person")).find(text, deadline):
            if not (decided.hold(span) or is_used_as_a_word(text, span.start, span.end)):
                yield Candidate(*span, "repeated", scores[text[span.start : span.end]])


def _rank(each: Candidate) -> tuple[object, ...]:
    """Of findings that overlap, the longest names the whole, but a person never outranks a rule."""
    is_named = each.kind != REMOVED, each.kind != "person"
    return *is_named, each.end - each.start, each.rule != "known", -_RANKS.get(each.kind, -1), each.score


def _settle(field: Field, more: list[Candidate], deadline: float | None) -> None:
    merged: list[Candidate] = []
    best: Candidate
    for each in sorted([*field.found, *more]):
        if merged and each.start < merged[-1].end:
            best = max(best, each, key=_rank)  # noqa: F821
            merged[-1] = best.at(merged[-1].start, max(merged[-1].end, each.end))
        else:
            merged.append(best := each)
    field.found = merged
    if field.number is not None:
        field.edits = [Edit(0, len(field.text), merged[0].kind)]
    else:
        field.edits = fit(field.text, merged, deadline)
