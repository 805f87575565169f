"""A program's arguments, on a command line or in a list. commands.toml says what they mean.

The arguments are copied with their separators and quotes masked, so that one pattern reads every way of
writing them, and its offsets are the text's.
"""

import re
from collections.abc import Iterator
from functools import cache

from redaction._rules import Parts, Rule
from redaction._scan import Scan
from redaction._structure.values import Field, Form, bare, quoted

_GAP, _QUOTE = "\0", "\1"
_ANY = f"[^{_GAP}{_QUOTE}]"
_PIECES = {
    "PASSWORD": rf"{_QUOTE}?(?!-|\d+:\d+{_GAP})(?P<password>{_ANY}+)",
    "KEY": rf"{_QUOTE}?(?P<secret>{_ANY}+)",
    "USER": r"(?P<login>[\w.-]+)",
    "ACCOUNT": r"(?:\w+\\+)?+(?P<user>[\w.-]++)(?!@)",
    " _": rf"{_GAP}+(?:-\w+{_GAP}+)*[^-{_GAP}][^{_GAP}]*+",  # One argument, after any switches.
    "_": f"{_QUOTE}?{_ANY}*?",
    " ": f"[={_GAP}]{_GAP}*+{_QUOTE}?",
}


@cache
def _compile(usage: str) -> re.Pattern[str]:
    pieces = re.findall(r"PASSWORD|KEY|USER|ACCOUNT| _(?= )|_(?![a-z])|.", usage)
    return re.compile(f"(?<!{_ANY})" + "".join(_PIECES.get(piece) or re.escape(piece) for piece in pieces))


_P = Parts("commands")
_MOST_ARGUMENTS = 48


def read(scan: Scan, rule: Rule) -> Iterator[Field]:
    text, done = scan.text, 0
    program = rule.pattern.replace(" ", """(?: |["'], ?["'])""")
    for start, end in scan.matches(rule, rf"""\b(?:{program})(?:\.exe)?(?:[ \n]|["'][,\]])"""):
        end -= 1 if text[end - 1].isspace() else 2
        if start < done:
            continue
        line = text[start:end].removesuffix(".exe").ljust(end - start, _GAP) + _arguments(scan, end)
        done = start + len(line)
        for usage in map(_compile, rule.usage):
            for match in usage.finditer(line + _GAP):
                label = match.lastgroup or ""
                left, right = (start + index for index in match.span(label))
                if line.rfind(_QUOTE, 0, left - start) < line.rfind(_GAP, 0, left - start):  # It is unquoted.
                    right = min(right, bare(scan, left, limit=4096))
                yield Field(label, left, right, Form.SEALED if label == "secret" else Form.QUOTED)


def _arguments(scan: Scan, position: int) -> str:
    text, pieces = scan.text, []
    following = _P.NEXT_ITEM if _P.NEXT_ITEM.match(text, position) else _P.NEXT_WORD
    for _ in range(_MOST_ARGUMENTS):
        gap = following.match(text, position)
        if not gap or not (word := _P.WORD.match(text, gap.end())):
            break
        pieces.append(_GAP * len(gap[0]))
        if word["quote"]:
            start, end = quoted(scan, word.start("quote"))
            closing = _QUOTE if following is _P.NEXT_WORD else ""
            pieces += (word["lead"] or "").ljust(start - word.start(), _QUOTE), text[start:end], closing
            position = end + len(closing)
        else:
            pieces.append(word[0])
            position = word.end()
    return "".join(pieces)
