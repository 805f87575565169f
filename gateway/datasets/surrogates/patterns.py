"""Values drawn from a schema or a regular expression alone."""

import math
import re
import uuid
from collections.abc import Iterator
from random import Random
from typing import Any

from rstr.xeger import Xeger

from gateway.datasets.surrogates.schemas import Options, bounds, compiled, limit, of_type
from gateway.datasets.surrogates.values import UNSAFE
from gateway.wire.jsonio import string


def made_for(options: Options, random: Random, *, number: bool) -> Iterator[str]:
    """Values drawn from the schemas alone, for where no realistic one fits."""
    for option in of_type(options, number):
        if number:
            low, high = bounds(option)
            high = min(high, max(10 * low, 99_999))
            yield str(random.randint(min(math.ceil(max(low, high // 10, 0)), int(high)), int(high)))
        elif option.get("format") == "uuid":
            yield str(uuid.UUID(int=random.getrandbits(128), version=4))
        elif option.get("format") == "uri":
            yield f"https://example.com/{random.getrandbits(32):x}"
        else:
            length = int(min(max(limit(option, "minLength", 8), 1), limit(option, "maxLength", 99), 999))
            patterns = filter(None, (string(option.get("pattern")), f"[A-Za-z0-9]{{{length}}}"))
            yield from (matching(pattern, random) for pattern in patterns for _ in range(10))


def matching(pattern: str, random: Random) -> str:
    """Empty for an expression that RE2 refuses, as it does those that repeat beyond measure."""
    endless = len(re.findall(r"[*+]|,\}", pattern))
    try:
        maker = Xeger(_Plain(random.random()), star_plus_limit=24 if endless < 3 else 3 if endless < 9 else 1)
        return UNSAFE.sub("", maker.xeger(pattern)) if compiled(pattern) else ""
    except (re.error, ValueError, LookupError):
        return ""


class _Plain(Random):
    """Prefers letters and digits, and is not swayed by the order of a set."""

    def choice(self, seq: Any) -> Any:
        if all(isinstance(each, str) for each in seq):
            seq = sorted(filter(str.isalnum, seq)) or sorted(seq, key=lambda each: each != " ")[:1]
        return super().choice(seq)
