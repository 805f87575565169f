"""Examples in which «» mark what must go, and all else must stay.

`question ⟶ answer` is an assistant's question and the user's reply, `question ⟹ result` a tool that asks the
user, and `page ⟼ arguments` a page's snapshot and the next call.
"""

import functools
import re

from redaction._detect import Proposer, controls
from redaction._types import LIKELY
from tests.redaction.helpers import made_up, plain

ROLES = {"⟶": "user", "⟹": "tool", "⟼": "call"}


@functools.cache
def proposer() -> Proposer:
    return plain()._reader.proposer


def parts_of(case):
    """The scan of an example, and its text with the marks."""
    *asked, case = re.split(f" ([{''.join(ROLES)}]) ", made_up(case).replace("¦", ""))
    question, role = (asked[0], ROLES[asked[1]]) if asked else ("", "")
    if role == "call":
        question = controls.shown(proposer().read(question, "tool", "", "", None))
    return proposer().read(re.sub("[«»]", "", case), role, "", question, None), case


def proposed(case):
    return [each for each in proposer().propose(parts_of(case)[0]) if each.score >= LIKELY]


def marks_of(case):
    """The example's text as the rules mark it, and as they should."""
    scan, wanted = parts_of(case)
    text, spans = scan.view.source, []
    for start, end in sorted(scan.view.to_source(*each[:2]) for each in proposed(case)):
        if spans and start < spans[-1][1]:
            start, last = spans.pop()
            end = max(end, last)
        spans.append((start, end))
    for start, end in reversed(spans):
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    return text, wanted


def check_example(case):
    found, wanted = marks_of(case)
    assert found == wanted
