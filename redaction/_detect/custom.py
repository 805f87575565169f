"""Detectors made from the user's patterns, deny-lists and Presidio recognizers."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import re2

from redaction._literals import Literals, fold
from redaction._options import Options, kind_of_entity
from redaction._scan import Scan, trigger
from redaction._types import CERTAIN, LIKELY, Candidate, check
from redaction._view import View

Detector = Callable[[Scan], Iterator[Candidate]]


def detectors(options: Options) -> list[Detector]:
    found = [_from_pattern(kind, regex) for kind, regex in sorted(options.patterns.items())]
    if lists := {kind: words for kind, words in options.deny.items() if kind in options.enabled}:
        found.append(_from_deny_lists(lists))
    return [*found, *map(_from_recognizer, options.recognizers)]


def _from_pattern(kind: str, regex: str) -> Detector:
    try:
        compiled = trigger(regex)
    except re2.error as error:
        # RE2 quotes the pattern after the colon, and a pattern may spell out what it hides.
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(
            f"patterns.{kind} is not valid RE2 ({reason}). RE2 has no look-around or back-references; "
            "use a Presidio recognizer for those."
        ) from None
    if compiled.fullmatch(b""):
        raise ValueError(f"patterns.{kind} matches the empty string. Make it require at least one character.")
    return lambda scan: (
        Candidate(*span, kind, "your pattern", CERTAIN) for span in scan.hits(compiled, exact=True)
    )


def _from_deny_lists(lists: Mapping[str, tuple[str, ...]]) -> Detector:
    kinds = {fold(View(word).text.strip()): kind for kind in sorted(lists) for word in lists[kind]}
    kinds.pop("", None)
    literals = Literals(kinds)
    return lambda scan: (
        Candidate(start, end, kind, "your deny-list", CERTAIN)
        for start, end, kind in literals.find(fold(scan.text), scan.deadline)
    )


def _from_recognizer(recognizer: Any) -> Detector:
    from presidio_analyzer import pattern_recognizer

    entities = list(recognizer.supported_entities)
    regex_timeout = getattr(pattern_recognizer, "REGEX_TIMEOUT_SECONDS", float("inf"))

    def find(scan: Scan) -> Iterator[Candidate]:
        check(scan.deadline)
        began = time.monotonic()
        results = recognizer.analyze(scan.text, entities, None) or ()
        # Presidio skips a pattern that times out and returns the rest, which would fail open.
        check(began + regex_timeout)
        for result in results:
            if result.entity_type not in entities or not 0 <= result.start <= result.end <= len(scan.text):
                raise ValueError
            if result.score > 0:
                kind = kind_of_entity(result.entity_type)
                yield Candidate(result.start, result.end, kind, recognizer.name, max(result.score, LIKELY))

    return find
