"""Private-key blocks: whole or cut at either end, with whatever grep, diff or a log put before each line."""

import re
from collections.abc import Iterator

from redaction._randomness import word_share
from redaction._rules import Parts, Rule
from redaction._scan import Scan
from redaction._types import Candidate, check

_P = Parts("secrets")
_LONGEST_BLOCK, _LONGEST_LINE = 20_000, 400


def find(scan: Scan, rule: Rule) -> Iterator[Candidate]:
    text, done = scan.text, 0
    for start, end in scan.matches(rule):
        if start < done:
            continue
        if "END" in text[start : start + 9]:
            start = _first_above(text, start, done)
            if start == end or not _P.KEY_RUN.match(text, start):
                continue
        else:
            closing = _P.KEY_CLOSING.search(text, end, end + _LONGEST_BLOCK) if text[start] == "-" else None
            last = _last_below(scan, end if text[start] in "-P" else start)
            if closing and closing[1] == "END" and _is_body(text[end : closing.start()], last - end):
                last = closing.end()
            if last <= end:
                continue
            end = last
        done = end
        yield rule.at(start, end)


def _is_body(body: str, encoded_lines: int) -> bool:
    """Code that handles keys names both markers too, with no key between them."""
    encoded = max(encoded_lines, sum(map(len, _P.KEY_RUN.findall(body))))
    return encoded > len(body) / 2 or (len(body.split()) == 1 and body.strip()[:3].isalnum())


def _encoded_in(text: str, start: int, end: int) -> re.Match[str] | None:
    """A line's last run of base64, where that is no path or name."""
    runs = [run for run in _P.KEY_RUN.finditer(text, start, end) if word_share(run[0]) < 0.7]
    return runs[-1] if runs else None


def _last_below(scan: Scan, position: int) -> int:
    text, prefix, spare = scan.text, None, 4
    pieces = _P.KEY_PIECES.match(text, position)
    last = position = pieces.end() if pieces else position
    while spare and (start := text.find("\n", position, position + _LONGEST_LINE) + 1):
        check(scan.deadline)
        position = text.find("\n", start, start + _LONGEST_BLOCK)
        position = min(len(text), start + _LONGEST_BLOCK) if position < 0 else position
        line = text[start : min(position, start + _LONGEST_LINE)]
        run = _encoded_in(text, start, start + len(line.partition('",')[0]))
        if prefix is None and (_P.KEY_HEADER.search(line) or not (run or re.search(r"[A-Za-z]\W*\Z", line))):
            spare -= 1
        elif run and "-----" not in line:
            whole = _P.KEY_PIECES.match(text, run.start())
            last, prefix = whole.end() if whole else run.end(), text[start : run.start()]
        elif prefix is not None:
            # A short last line belongs to the block if it begins as the others do.
            piece = _P.KEY_LAST_PIECE.search(line, max(0, len(prefix) - 1))
            leads = (line[: piece.start()], prefix) if piece else ()
            alike = len({_P.KEY_DIGITS.sub("0", lead).strip() for lead in leads}) == 1
            return start + piece.end() if piece and alike and not _P.KEY_WORD.fullmatch(piece[0]) else last
        else:
            break
    return last


def _first_above(text: str, marker: int, floor: int) -> int:
    """Where a block starts whose opening marker was cut off."""
    first, end, spare = marker, text.rfind("\n", max(floor, marker - _LONGEST_LINE), marker), 1
    while end > floor:
        start = max(text.rfind("\n", max(floor, end - _LONGEST_LINE), end) + 1, floor, end - _LONGEST_LINE)
        run = _encoded_in(text, start, end)
        if not run and not spare:
            break
        first, end, spare = run.start() if run else first, start - 1, 0  # The last line may be short.
    return first
