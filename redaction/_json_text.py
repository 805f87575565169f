"""Fits findings to the JSON they lie in, so that it still parses at every level once they are replaced."""

import json
import re
from collections.abc import Iterator
from itertools import count

from redaction._types import Candidate, Edit, check
from redaction._view import Layer

_OPENING = re.compile(r'[\s\ufeff]*+[\[{"]')
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"(\s*+:)?|-?\d[\d.eE+-]*+|[{}]', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|u....|.)", re.DOTALL)
_NUMBER = re.compile(r"[1-9]\d*")
_AFTER_KEY = re.compile(r'(\\*")\s?:\s?\Z')
_VALUE_END = re.compile(r"\s?[,}\]]|\n|\Z")
_WORD = re.compile(r"[^\W_]")


def fit(text: str, spans: list[Candidate], deadline: float | None) -> list[Edit]:
    """Turn sorted, disjoint spans into edits that stay inside strings or take whole numbers."""
    return list(_fit(text, spans, count(), deadline))


def _is_json(text: str) -> bool:
    if not _OPENING.match(text):
        return False
    try:
        # Nothing is kept, so that a large document costs no memory and a huge integer no time.
        json.loads(text.lstrip("\ufeff"), strict=False, parse_int=bool, object_pairs_hook=bool)
    except ValueError:
        return False
    except RecursionError:
        return text.rstrip()[-1] in "]}"
    return True


def _fit(text: str, spans: list[Candidate], objects: Iterator[int], deadline: float | None) -> Iterator[Edit]:
    if not _is_json(text):
        for span in spans:
            yield Edit(*span[:3], _quote_in_fragment(text, span))
        return
    open_objects = [-1]
    first = 0
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        lead = text[start]
        if lead == "{":
            open_objects.append(next(objects))
        elif lead == "}":
            open_objects[-1:] = [] if len(open_objects) > 1 else [-1]
        elif end > spans[first].start:
            check(deadline)
            while spans[first].end <= start:
                first += 1
                if first == len(spans):
                    return
            last = first
            while last < len(spans) and spans[last].start < end:
                last += 1
            if last == first:
                continue
            if lead != '"':
                yield Edit(start, end, spans[first].kind, '"')
            elif token[1]:
                for edit in _fit_string(
                    text, start + 1, token.start(1) - 1, spans[first:last], objects, deadline
                ):
                    yield edit._replace(key_of=open_objects[-1])
            else:
                yield from _fit_string(text, start + 1, end - 1, spans[first:last], objects, deadline)


def _fit_string(
    text: str, start: int, end: int, spans: list[Candidate], objects: Iterator[int], deadline: float | None
) -> Iterator[Edit]:
    content = Layer(text[start:end], _ESCAPE, _unescape)
    inside: list[Candidate] = []
    for span in spans:
        left, right = max(span.start, start), min(span.end, end)
        was_cut = (left, right) != span[:2]
        if left >= right or (was_cut and not _WORD.search(text, left, right)):
            continue
        left, right = content.offsets.to_new(left - start, right - start)
        left = max(left, inside[-1].end) if inside else left
        if left < right:
            inside.append(span.at(left, right))
    for edit in _fit(content.text, inside, objects, deadline) if inside else ():
        left, right = content.offsets.to_old(edit.start, edit.end)
        quote = edit.quote and json.dumps(edit.quote)[1:-1]
        yield Edit(start + left, start + right, edit.kind, quote, edit.key_of)


def _unescape(piece: str) -> str:
    try:
        return str(json.loads(f'"{piece}"'))
    except ValueError:  # Only in a document too deep to have been checked.
        return piece


def _quote_in_fragment(text: str, span: Candidate) -> str:
    """The quotes that a number needs where it is a value in JSON that is cut short or set in prose."""
    if _NUMBER.fullmatch(text, span.start, span.end) and _VALUE_END.match(text, span.end):
        key = _AFTER_KEY.search(text, max(0, span.start - 20), span.start)
        if key:
            return key[1]
    return ""
