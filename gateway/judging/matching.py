"""Whether two answers say the same, for graders and for benchmarks."""

import re
import unicodedata
from collections import Counter, deque
from decimal import Decimal
from typing import Any

from gateway import wire
from gateway.wire import Message
from redaction import PLACEHOLDER

_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-−][$€£¥]?)?(?<![A-Za-z\d])"
    # A comma groups thousands if it can, and else marks decimals, unless it is one of a list's.
    r"(?:(?P<point>(?:[1-9]\d{0,2}(?:,\d{3}){1,9}|\d{1,30}(?!,\d|(?:\.\d{3})+,\d))(?!\d)"
    r"(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3})?|\.\d{1,30})"
    r"|(?<!\d,)(?P<comma>(?:\d{1,3}(?:\.\d{3}){1,9}|\d{1,30}),\d{1,30})(?!,?\d))"
)
_TYPED = str.maketrans("‘’ʼ“”„‐‑", "'''\"\"\"--")
_AMOUNT = re.compile(r"([$€£¥]?) ?([-−]?[\d,.]{1,40}) ?([%$€£¥]?)")


def plain(text: str) -> str:
    """As it would be typed: models write curly quotes and special hyphens, and people seldom do."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_TYPED).split())


def folded(text: str) -> str:
    return plain(text).casefold()


def number_in(text: str) -> Decimal | None:
    """The last one, since working comes before its result."""
    if not (found := deque(_NUMBER.finditer(PLACEHOLDER.sub(" ", text)), maxlen=1)):
        return None
    minus, point, comma = found[0].groups()
    digits = point.replace(",", "") if point else comma.replace(".", "").replace(",", ".")
    return Decimal("-" * bool(minus) + digits)


def difference(right: Message, given: Message) -> str | None:
    """How `given` differs from the right answer, if it does. Where that calls tools, its text is not read."""
    wanted, made = (Counter(map(_call, each.get("tool_calls") or ())) for each in (right, given))
    if not wanted:
        if made:
            return "It calls a tool, and the right answer does not."
        return None if _same_text(right["content"], given["content"]) else "The text differs."
    if Counter(name for name, _ in wanted.elements()) != Counter(name for name, _ in made.elements()):
        return "It does not call the same tools."
    return None if wanted == made else "The arguments differ."


def _same_text(right: str, given: str) -> bool:
    if folded(right) == folded(given):
        return True
    amounts = [_AMOUNT.fullmatch(text.strip()) for text in (right, given)]
    signs = {each[1] + each[3] for each in amounts if each} - {""}
    numbers = [number_in(each[2]) if each and _NUMBER.fullmatch(each[2]) else None for each in amounts]
    return len(signs) < 2 and numbers[0] is not None and numbers[0] == numbers[1]


def _call(call: dict[str, Any]) -> tuple[str, object]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    try:
        return name, _hashable(wire.loads(arguments or "{}") if isinstance(arguments, str) else arguments)
    except ValueError:
        return name, folded(arguments)


def _hashable(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # To Python, true is 1.
