"""Checks a Redactor's options, and digests them into its policy."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redaction._types import KINDS

_KIND = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_PRESIDIO_KINDS = {
    "CREDIT_CARD": "card",
    "EMAIL_ADDRESS": "email",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip",
    "PHONE_NUMBER": "phone",
    "US_SSN": "ssn",
}


def kind_of_entity(entity: str) -> str:
    return _PRESIDIO_KINDS.get(entity) or re.sub(r"[^a-z0-9]+", "_", entity.lower())[:64] or "custom"


class Options:
    """Raises ValueError, which names the option that is wrong."""

    def __init__(self, all_names: bool, hook: Callable[[str], str] | None, **given: Any) -> None:
        if hook is not None and not callable(hook):
            raise ValueError("hook must be a function that takes a string and returns a string.")
        self.all_names, self.hook = all_names, hook
        self.allow = _strings("allow", given["allow"])
        self.patterns = _by_kind("patterns", given["patterns"], "{'ticket': 'TCK-[0-9]+'}")
        for kind in (kind for kind, regex in self.patterns.items() if not isinstance(regex, str)):
            raise ValueError(
                f"patterns.{kind} must be one regular expression as a string; join several with |."
            )
        lists = _by_kind("deny", given["deny"], "{'project': ['Bluebird']}")
        self.deny = {kind: _strings(f"deny.{kind}", words) for kind, words in lists.items()}
        self.recognizers = _recognizers(given["recognizers"])
        entities = (entity for each in self.recognizers for entity in each.supported_entities)
        #: The built-in kinds and the user's own.
        self.known = frozenset({*KINDS, *self.patterns, *self.deny, *map(kind_of_entity, entities)})
        off = set(_strings("disable", given["disable"]))
        if unknown := sorted(off - self.known):
            raise ValueError(
                f"disable: {unknown[0]!r} is not a kind. Choose from {', '.join(sorted(self.known))}."
            )
        self.enabled = self.known - off
        self.kept_fields = _strings("keep.fields", given.get("fields", ()))
        roles = {*given.get("roles", ())}
        self.kept_roles = roles | {"call"} if "assistant" in roles else roles

    def plus(self, **more: Any) -> "Options":
        patterns, deny = dict(self.patterns), dict(self.deny)
        for kind, regex in more.get("patterns", {}).items():
            patterns[kind] = f"(?:{patterns[kind]})|(?:{regex})" if kind in patterns else regex
        deny |= {kind: (*words, *deny.get(kind, ())) for kind, words in more.get("deny", {}).items()}
        return Options(
            self.all_names,
            self.hook,
            disable=[*(self.known - self.enabled), *more.get("disable", ())],
            allow=[*more.get("allow", ()), *self.allow],
            patterns=patterns,
            deny=deny,
            recognizers=self.recognizers,
            **more.get("keep", {}),
        )

    def digest(self, model_identity: str) -> str:
        lists = (self.enabled, self.allow, self.patterns.items(), self.kept_roles, self.kept_fields)
        facts = (
            [sorted({*each}) for each in (*lists, map(_describe_recognizer, self.recognizers))],
            sorted((kind, sorted(set(words))) for kind, words in self.deny.items()),
            (_rules_digest(), model_identity, self.all_names, self.hook and _qualified_name(self.hook)),
        )
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def _strings(option: str, values: object) -> tuple[str, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ValueError(f"{option} must be a list of strings; put a single value in brackets.")
    listed = tuple(values)
    for number, value in enumerate(listed, 1):
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f"{option}: item {number} must be a string that is not empty; quote numbers.")
    return listed


def _by_kind(option: str, values: object, example: str) -> dict[str, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise ValueError(f"{option} must map kinds to values, as in {example}.")
    for kind in values:
        if not isinstance(kind, str) or not _KIND.fullmatch(kind):
            raise ValueError(f"{option}: {kind!r} can't name a kind. Use letters, digits and underscores.")
    return dict(values)


def _recognizers(values: object) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError("recognizers must be a list of Presidio recognizers; put a single one in brackets.")
    listed = tuple(values)
    for number, value in enumerate(listed, 1):
        from presidio_analyzer import EntityRecognizer

        if not isinstance(value, EntityRecognizer):
            raise ValueError(f"recognizers: item {number} must be a Presidio EntityRecognizer.")
    return listed


def _qualified_name(thing: object) -> str:
    named: Any = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{getattr(named, '__module__', '')}.{named.__qualname__}"


def _describe_recognizer(recognizer: Any) -> str:
    regexes = [pattern.regex for pattern in getattr(recognizer, "patterns", None) or ()]
    entities = sorted(recognizer.supported_entities)
    return ascii((_qualified_name(recognizer), recognizer.name, recognizer.version, entities, regexes))


@cache
def _rules_digest() -> str:
    """Any change to this package's source, rule files or tables is a change of policy."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*"), key=Path.as_posix):
        if path.suffix in (".py", ".toml", ".bin"):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
