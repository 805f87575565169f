"""Weighs the tagger's findings: what speaks for and against each, and the signs of whose it is."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache

from redaction import _doubts, _whose
from redaction._known import wording
from redaction._known.people import parts_of
from redaction._known.renown import Renown, is_given, renown_of
from redaction._known.words import is_common
from redaction._rules import either, vocabulary
from redaction._scan import Scan
from redaction._types import GOES, LIKELY, STRONG, Candidate, check, shifted
from redaction._whose import Sign

_DETAILS = frozenset({"email", "phone", "address", "card", "iban", "ssn", "user_id"})
_NEARBY, _LONGEST_ANSWER = 60, 160
_WORD = re.compile(r"\b([^\W\d_]{3,})\b(?!['’][^s])")
_ABOUT_NAMES = re.compile(either([*vocabulary("name_label"), *vocabulary("asks_name")]))
#: What a doubt takes from the log-odds. The tagger's own never pass 6.
_DOUBT = 8
_LEADS = {"introduces", "names_assistant", "title"}
_PIECE = re.compile(r"[^\s'’]+")
#: By the hint of the label above a name.
_BY_LABEL = dict.fromkeys(["first", "last", "first?", "last?", "personal"], Sign.CLAIMED)
_BY_LABEL |= {"role": Sign.PERSONAL, "named": Sign.RECORDED}
_BY_RENOWN: dict[int, int] = {Renown.SHARED: Sign.SHARED, Renown.LISTED: Sign.LISTED}

Weighed = list[tuple[Candidate, _doubts.Place]]


def weigh(
    scan: Scan, role: str, tagged: list[Candidate], is_name: Callable[[str], bool], all_names: bool
) -> Weighed:
    """In the order of the text. With `all_names`, what is named after a person goes too."""
    text, question, weighed = scan.text, scan.question, []
    # A short value under a key was judged with that key, which is not in the text.
    is_judged = bool(scan.field) and role != "schema" and "\n" not in text
    for start, end, kind, rule, score, form, _ in _doubts.by_their_lists(text, tagged):
        check(scan.deadline)
        start, end = _trimmed(text, start, end) if kind == "person" else (start, end)
        if start == end:
            continue
        at, signs, weight = _doubts.Place(text, start, end, role, is_name), 0, 0.0
        if kind == "person":
            signs = _whose.of_a_name(at, question) | _BY_LABEL.get(form, 0)
            if signs & Sign.CLAIMED:
                weight = 2
            elif not all_names and _doubts.is_a_product(at):
                weighed.append((Candidate(start, end, kind, "product", 0, "", Sign.GOODS), at))
                continue
            elif score < STRONG and is_given(at.words[0]) and not is_common(at.words[-1]):
                # The tagger is unsure, and a list speaks for it.
                weight = 1.5 if signs else 1
        if not is_judged and rule != "answer" and shifted(score, weight) >= GOES:
            is_doubted = _doubts.is_no_name(at) if kind == "person" else _doubts.is_no_address(at)
            is_nobodys = kind == "person" and not (signs or all_names)
            weight -= _DOUBT * (is_doubted or (is_nobodys and _doubts.is_a_namesake(at)))
        if (score := shifted(score, weight)) >= GOES or signs & Sign.ASSISTANT:
            weighed.append((Candidate(start, end, kind, rule, score, form, signs), at))
    return weighed


def add_renown(weighed: Weighed, others: list[Candidate], question: str) -> None:
    """Adds the signs that a name is a well-known person's, unless it is the nearest to a contact detail."""
    weighed.sort(key=lambda pair: pair[0].kind != "person")
    if not (people := [pair for pair in weighed if pair[0].kind == "person"]):
        return
    starts, reached = [each.start for each, _ in people], set()
    for detail in (*others, *(each for each, _ in weighed)):
        if detail.kind in _DETAILS and detail.score >= GOES and not detail.signs & (Sign.APP | Sign.OFFERED):
            index = bisect_left(starts, detail.start)
            if index and detail.start - people[index - 1][0].end <= _NEARBY:
                reached.add(index - 1)
            elif index < len(starts) and starts[index] - detail.end <= _NEARBY:
                reached.add(index)
    setting = _whose.Setting(people[0][1].text, question * (people[0][1].role == "assistant"))
    renown = [_renown(at) for _, at in people]
    # Customers in a list lend each other no fame.
    public = [
        known == Sign.LISTED and not each.signs for known, (each, _) in zip(renown, people, strict=True)
    ]
    for index, (each, at) in enumerate(people):
        signs = each.signs | Sign.PERSONAL * (index in reached)
        if not signs & _whose.PRIVATE:
            peers = sum(public[max(0, index - 3) : index + 4]) - public[index]
            signs |= _whose.of_renown(at, setting, peers, renown[index])
        weighed[index] = each._replace(signs=signs), at


def _renown(at: _doubts.Place) -> int:
    """Anna-Marie is one given name, and the tagger may take a word along: "Barack Obama Foundation"."""
    parts = parts_of(at.value)
    known = renown_of(parts) if len(parts) == 1 or " " in at.value else 0
    for rest, other in ((parts[:-1], parts[-1]), (parts[1:], parts[0])) if len(parts) > 2 else ():
        if not known and is_common(other) and (known := renown_of(rest)) and at.is_name(other):
            known = 0
    if not known and len(parts) > 2 and renown_of(parts[-1:]) == Renown.LISTED:  # Barack Hussein Obama
        known = renown_of((parts[0], parts[-1]))
    return _BY_RENOWN.get(known, 0)


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """The tagger may take the words beside a name with it: "Hi I am", "Ms", "PIN", a possessive's "s"."""
    start += 2 * (text.startswith(("'s ", "’s "), start - 1, end) and start > 0)
    if " " not in text[start:end] and text[start:end].istitle():
        return start, end
    pieces = list(_PIECE.finditer(text, max(0, start - 12), end))
    for names, left, right in wording.phrases_in([piece[0].lower().strip(",.") for piece in pieces]):
        if right < len(pieces):
            leads = pieces[left].start() <= start and not _LEADS.isdisjoint(names)
            start = max(start, pieces[right].start()) if leads else start
        elif "label_word" in names and not pieces[-1][0].istitle():
            end = max(start, pieces[left - 1].end() if left else start)
    return start, end


def name_in_answer(question: str, answer: str) -> Iterator[Candidate]:
    """The tagger, which sees one text at a time, takes "hope winter" for words and "Poppy" for a flower."""
    question = question.rstrip(" *\n")
    if (
        len(answer) > _LONGEST_ANSWER
        or question[-1:] not in "?:？"
        or not _ABOUT_NAMES.search(question[-80:].lower())
    ):
        return
    asked = wording.before(question, len(question) - 1)
    is_asked = asked["asks_name"] <= 1
    if not (is_asked or (asked["name_label"] <= 8 and asked["served?"] <= 6)):
        return
    bare = _bare_name().fullmatch(answer)
    # Three words that are not all capitalised are a sentence.
    names = [bare] if bare and (bare[1].istitle() or (is_asked and bare[1].count(" ") < 2)) else []
    names += (each for each in _WORD.finditer(answer) if each[1].istitle() and not is_common(each[1].lower()))
    for name in names:
        words = wording.words_of(name[1])
        if parts_of(name[1]) and not wording.among(words, "replies", "no_name", "label_word"):
            yield Candidate(
                *name.span(1),
                "person",
                "answer",
                0.99 if name is bare and not all(map(is_common, name[1].split())) else LIKELY,
            )
            return


@cache
def _bare_name() -> re.Pattern[str]:
    lead = either(vocabulary("introduces"))
    name = r"[^\W\d_]{2,}(?:[ '’-][^\W\d_]{2,}){0,2}"
    return re.compile(rf'(?i)\s*(?:{{"\w+": ?")?(?:{lead} )?({name})[.!]?(?:"}})?\s*')
