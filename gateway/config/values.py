"""The kinds of value that settings take, each with its rule."""

import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from gateway.config.section import text
from gateway.core.labels import SOURCE_RULE, source_name

_SIZE = re.compile(r"(\d*\.?\d+) *(?:([kmgt])(i?))?b?")


@dataclass(frozen=True)
class Secret:
    """Text that no log or traceback shows."""

    _text: str = field(repr=False)

    def get_secret_value(self) -> str:
        return self._text

    def __bool__(self) -> bool:
        return bool(self._text)


def number(low: float, high: float = math.inf, *, whole: bool = False, fix: str = "") -> Callable[[Any], Any]:
    span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"

    def parse(value: Any) -> float:
        with suppress(ValueError, TypeError, OverflowError):
            if math.isfinite(found := float(value)) and low <= found <= high and not (whole and found % 1):
                return int(found) if whole else found
        raise ValueError(fix or f"write a{' whole' * whole} number {span}")

    return parse


def size(least: int = 1, fix: str = "write a size, such as 64MB") -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if match := _SIZE.fullmatch(str(value).strip().lower().replace("_", "")):
            value = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if not match or not least <= value < math.inf:
            raise ValueError(fix)
        return int(value)

    return parse


def source(value: Any) -> str:
    if name := source_name(text(value)):
        return name
    raise ValueError(f"not a source name; {SOURCE_RULE}")


def _url(value: Any) -> str:
    address = text(value).strip()
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s#<>]", address):
        raise ValueError("write a full http:// or https:// address, such as https://api.openai.com/v1")
    if "@" in parts.netloc:
        raise ValueError("take the credentials out of the address and use `api_key`")
    return parts._replace(path=parts.path.rstrip("/")).geturl()


def _reviewer(name: Any) -> str:
    if not re.fullmatch(r"[^\W_][\w .@'-]{0,63}", text(name)) or name.lower() == "admin-key":
        raise ValueError("not a reviewer's name; use up to 64 letters, digits, spaces, dots or dashes")
    return str(name)


def _key(value: Any) -> Secret:
    if not re.fullmatch(r"[!-~]+", key := text(value).strip()):
        raise ValueError("a key is one word of ASCII characters; check for spaces or curly quotes")
    return Secret(key)


def _database(value: Any) -> Secret | None:
    if text(value) and not re.match(r"postgres(ql)?(\+psycopg)?://", value):
        raise ValueError("write a postgresql:// address, or leave it out for SQLite in `data_dir`")
    return Secret(value) or None


def _path(value: Any) -> Path:
    return Path(value if isinstance(value, Path) else text(value))


def _pem_file(value: Any) -> Path:
    if not os.path.isfile(path := _path(value)):
        raise ValueError("no such file; give the path of a PEM file")
    return path


def _word(value: Any) -> str:
    if not text(value):
        raise ValueError("it is empty; write some text, or take it out")
    return str(value)


Url = Annotated[str, _url]
SourceName = Annotated[str, source]
Reviewer = Annotated[str, _reviewer]
SecretText = Annotated[Secret, lambda value: Secret(text(value))]
Key = Annotated[Secret, _key]
Database = Annotated[Secret, _database]
Folder = Annotated[Path, _path]
PemFile = Annotated[Path, _pem_file]
Words = tuple[Annotated[str, _word], ...]
Seconds = Annotated[float, number(math.ulp(0), fix="write a plain number above 0, such as 2.5")]
Amount = Annotated[float, number(0)]
Share = Annotated[float, number(0, 1, fix="write a number from 0 to 1, such as 0.25 for a quarter")]
Count = Annotated[int, number(1, whole=True)]
Size = Annotated[int, size()]
