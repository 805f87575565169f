"""Picks the rules that are worth running on a text.

An Aho-Corasick automaton finds the words of all rules in all languages, and RE2 sets find their signs.
Neither consumes text, so no rule hides another.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2
from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from redaction._literals import beyond_ascii, fold
from redaction._rules import Rule, compiled, either, expand, listed, running, vocabulary

#: Where one of a rule's words starts and ends, and whether it is a sure one. Or where all long tokens lie.
Hit = tuple[int, int, bool]

# Words are looked for in lower case, with a space for each mark and 0 for each digit.
_FLAT = bytes(48 if 48 <= b <= 57 else b if b > 127 or chr(b).isalpha() else 32 for b in range(256)).lower()
_UNBROKEN = bytes(120 if chr(b).isalnum() or chr(b) in "_+/=.$~:-" else 32 for b in range(256))
_LONG_TOKEN = b"x" * 15
_SMALL, _CAPITAL = "a-zß-öø-ɏά-ώа-џ", "A-ZÀ-ÖØ-ÞΆ-ΫЀ-Я"
# A word may be a hump of a name in camel case.
_OPENS = re.compile(rf"(?<![{_SMALL}{_CAPITAL}])|(?<=[{_SMALL}])[{_CAPITAL}]|[{_CAPITAL}][{_SMALL}]")
_CLOSES = re.compile(rf"s?(?![{_SMALL}])(?:(?<![{_CAPITAL}])|(?![{_CAPITAL}])|[{_CAPITAL}][{_SMALL}])")
_LETTER = re.compile(r"\w")


@cache
def options(longest: bool = False) -> Any:
    made = re2.Options()
    made.max_mem = 32 << 20  # An automaton grows on demand. One that does not fit runs 100 times slower.
    made.never_capture, made.longest_match, made.log_errors = True, longest, False
    return made


def _flat(text: str) -> str:
    return fold(text).replace("’", " ").encode(errors="replace").translate(_FLAT).decode()


def _spellings(word: str, in_names: bool) -> Iterator[tuple[str, int, int, bool, bool, str]]:
    """Each with its padding on either side, whether to check each edge, and a pattern for case or a #.

    A long word may be part of a compound, and a short one, if `in_names`, a hump of a name.
    """
    flat = " ".join(_flat(word).split())
    exactly = either([word]) if word.isupper() else f"(?i){either([word], ' ?')}" if "#" in word else ""
    for spelling in {flat, flat.replace(" ", ""), _flat(word).strip()}:
        parts, most = spelling.split(), (4 if word.isascii() else 3) + 2 * (spelling != flat)
        opens, closes = (len(part) <= most and part != part.upper() for part in (parts[0], parts[-1]))
        if word[0] == "-":  # It ends other words, as in "apikey".
            pads, opens = [("", " ")], False
        elif not word.isascii():
            pads = [("", "")]
        elif in_names and len(spelling) - len(parts) > 1:
            pads = [(" ", ""), ("", " ")] if opens and len(parts) == 1 else [("", "")]
        else:  # Padding spares most chance matches a check in Python.
            pads = [(" " * opens, end) for end in ((" ", "s ", "0")[: len(spelling)] if closes else ("",))]
        for lead, trail in pads:
            yield lead + spelling + trail, len(lead), len(trail), opens, closes, exactly


@cache
def _words(in_ascii: bool) -> tuple[Any, list[tuple[Any, ...]]]:
    """Words in ASCII get the faster automaton, which with all alphabets would take 25 MB."""
    cues: dict[tuple[Any, ...], dict[Rule, bool]] = {}
    for rule in running():
        for entry in listed(rule.words):
            for word, sure in vocabulary(entry[1:-1]).items() if entry[0] == "{" else [(entry, True)]:
                in_names = sure and entry[0] == "{" and rule.file != "places"
                for cue in _spellings(word, in_names) if word.isascii() == in_ascii else ():
                    rules = cues.setdefault(cue, {})
                    rules[rule] = sure or rules.get(rule, False)
    table = [(*cue[1:], tuple(rules.items())) for cue, rules in cues.items()]
    if in_ascii:
        return BytesAhoCorasick([cue[0].encode() for cue in cues], implementation=Implementation.DFA), table
    return AhoCorasick([cue[0] for cue in cues], implementation=Implementation.ContiguousNFA), table


@cache
def _signs(needs: str) -> tuple[Any, list[list[Rule]]]:
    """One set for all signs would be no faster, and would take three times as long to build its states."""
    # The first always matches, so that a search that failed can't pass for a clean text.
    signed: dict[str, list[Rule]] = {r"\z": []}
    for rule in running():
        if rule.needs == needs and (rule.sign or not rule.words):
            signed.setdefault(expand(rule.sign or rule.pattern, rule.file), []).append(rule)
    signs = re2.Set.SearchSet(options())
    for sign in signed:
        signs.Add(sign.encode())
    signs.Compile()
    return signs, list(signed.values())


@cache
def _for_tokens() -> list[Rule]:
    return [rule for rule in running() if rule.needs == "token"]


def pick(text: str, plain: bytes, data: bytes | None) -> dict[Rule, list[Hit]]:
    """`plain` is the text with a byte for each character, and `data` its UTF-8, if signs are wanted."""
    picked: dict[Rule, list[Hit]] = {}
    flat = b" %b " % plain.translate(_FLAT)
    is_foreign = not text.isascii() and _LETTER.search(beyond_ascii(text))
    for haystack in (flat, f" {_flat(text)} ") if is_foreign else (flat,):
        automaton, cues = _words(haystack is flat)
        for index, start, end in automaton.find_matches_as_indexes(haystack, True):
            lead, trail, opens, closes, exactly, rules = cues[index]
            start, end = start + lead - 1, end - trail - 1
            if (
                (closes and (is_foreign or not trail) and not _CLOSES.match(text, end))
                or (opens and (is_foreign or not lead) and not _OPENS.match(text, start))
                or (exactly and not compiled(exactly).match(text, start))
            ):
                continue
            for rule, sure in rules:
                if rule not in picked:
                    picked[rule] = [(start, end, sure)]
                elif picked[rule][-1] != (start, end, sure):
                    picked[rule].append((start, end, sure))
    for hits in picked.values() if is_foreign else ():
        hits.sort()
    if data is not None:
        if (start := (tokens := plain.translate(_UNBROKEN)).find(_LONG_TOKEN)) >= 0:
            stretch = start, tokens.rfind(_LONG_TOKEN) + len(_LONG_TOKEN), True
            picked |= {rule: [stretch] for rule in _for_tokens()}
        for needs in ("", "digit", "house number") if is_foreign or 48 in flat else ("",):
            signs, signed = _signs(needs)
            for index in signs.Match(data):
                for rule in signed[index]:
                    picked.setdefault(rule, [])
    return picked
