"""The labels of values in JSON that is parsed already, where a value's own key doesn't say what it is."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from redaction._rules import Parts, vocabulary
from redaction._scan import Scan
from redaction._structure import commands, records
from redaction._structure.values import Form

# The label of a value that is a secret whatever its key.
SEALED = "secret data"
_P = Parts("fields")
_MOST_ENTRIES = 48


def label_in(record: Mapping[Any, Any], key: str, above: str | None) -> str | None:
    """The label that the rest of a record, or the label `above` it, gives to `record[key]`."""
    if above == SEALED or key == "stringData" or (key == "data" and _is_secret(record)):
        return SEALED
    if len(record) > _MOST_ENTRIES:
        return None
    if key.lower().removeprefix("parameter") in ("value", "text"):
        names = {str(other).lower().removeprefix("parameter"): name for other, name in record.items()}
        found = (names.get(naming) for naming in vocabulary("naming_key"))
        return next((records.cleaned(name[-120:]) for name in found if isinstance(name, str)), None)
    whole, signs = _part_of(key[-40:])
    return f"{whole} {key}" if signs and any(signs.search(str(other)) for other in (above, *record)) else None


@lru_cache(maxsize=4096)
def _part_of(key: str) -> tuple[str, re.Pattern[str] | None]:
    """What a key may be a part of, and what other keys would show it."""
    if _P.IN_ADDRESS.fullmatch(key):
        return "home", _P.OF_ADDRESS
    return "card", _P.OF_CARD if _P.IN_CARD.fullmatch(key) else None


def _is_secret(record: Mapping[Any, Any]) -> bool:
    said = f"type: {str(record.get('type'))[:20]}"
    return record.get("kind") == "Secret" or bool(_P.SECRET_TYPE.match(said))


def labels_of_arguments(items: Sequence[Any]) -> dict[int, str]:
    """For a list that may be a program and its arguments: the labels of its items, by index."""
    if not 2 <= len(items) <= _MOST_ENTRIES or not all(isinstance(i, str) for i in items) or " " in items[0]:
        return {}
    labels = {index + 1: item for index, item in enumerate(items) if re.fullmatch(r"--[\w-]+", item)}
    text = '", "'.join(re.sub(r'["\n]', " ", item[:200]) for item in items)
    scan = Scan(f'"{text}"')
    for field in (each for rule in scan.by_words() if rule.usage for each in commands.read(scan, rule)):
        labels[text.count('", "', 0, field.start)] = SEALED if field.form is Form.SEALED else field.label
    return labels
