"""Frozen groups of settings, checked by their annotations.

Every process holds the config, and pydantic would add 12 MB to each. In `Annotated[T, parse]`, `parse` takes
what the file gave, and raises ValueError with the fix. No error quotes a value, which may be a key.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from gateway.core.errors import ConfigError

_SWITCH = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


class Section:
    """Its class holds the defaults, and `vars` only what was given. Making one raises ConfigError."""

    def __init__(self, /, **given: Any) -> None:
        kinds = self.kinds()
        for key in given:  # First, since a misspelt key also makes the right one missing.
            if key not in kinds:
                raise ConfigError(_unknown(key, list(kinds)))
        for key, kind in kinds.items():
            with _under(key):
                if key in given:
                    vars(self)[key] = parsed(kind, given[key])
                elif not hasattr(self, key):
                    raise ValueError("is required; add it")
        self._check()

    def _check(self) -> None:
        """That the keys agree with one another. Its ConfigError starts with the key that is at fault."""

    @classmethod
    @cache
    def kinds(cls) -> dict[str, Any]:
        return get_type_hints(cls, include_extras=True)

    def as_dict(self) -> dict[str, Any]:
        values = ((key, getattr(self, key)) for key in self.kinds())
        return {key: value.as_dict() if isinstance(value, Section) else value for key, value in values}

    def changed(self) -> set[str]:
        """The keys that differ from their defaults."""
        return {key for key, value in vars(self).items() if value != getattr(type(self), key, None)}

    def replace(self, **checked: Any) -> Self:
        vars(other := copy(self)).update(checked)
        return other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.as_dict() == other.as_dict()

    def __setattr__(self, *_: Any) -> None:
        raise AttributeError("settings are frozen")


def parsed(kind: Any, value: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return inner[1](value)
    if origin in (Union, UnionType):  # With None.
        return None if value is None else parsed(inner[0], value)
    if origin is Literal:
        if lowered(value) not in inner:
            raise ValueError(f"must be {', '.join(map(repr, inner[:-1]))} or {inner[-1]!r}")
        return lowered(value)
    if origin is tuple:
        return _list(inner[0], value)
    if origin is dict:
        return _named(inner[0], inner[1], value)
    if kind is bool:
        if (switch := _SWITCH.get(str(value).lower())) is None:
            raise ValueError("write true or false")
        return switch
    if kind is str:
        return text(value)
    if not isinstance(value, kind | dict):
        raise ValueError("expected `key: value` pairs under it")
    return kind(**{str(key): each for key, each in value.items()}) if isinstance(value, dict) else value


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("write one text value, in quotes if it holds { } or [ ]")
    return value


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _list(kind: Any, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, str | list | tuple):
        raise ValueError("write a list, such as [a, b]")
    found = []
    for at, each in enumerate([value] if isinstance(value, str) else value):
        with _under(at):
            found.append(parsed(kind, each))
    return tuple(found)


def _named(names: Any, kind: Any, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("expected `name: value` pairs under it")
    found = {}
    for given, each in value.items():
        with _under(given):
            name = parsed(names, given)
            found[name] = parsed(kind, each)
    if len(found) < len(value):
        raise ValueError("two names differ only in case, which makes them one; keep one")
    return found


@contextmanager
def _under(key: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{key}{'.' if isinstance(error, ConfigError) else ': '}{error}") from None


def _unknown(key: str, known: list[str]) -> str:
    import difflib

    # `api_key:value` without its space is all key, and the value must not be echoed.
    key, run_on = re.subn(r"(?s)[:=].*", "", key)
    if run_on:
        return f"{key}: write `key: value`, with a space after the colon"
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"{key}: unknown key; did you mean `{close[0]}`?"
    return f"{key}: unknown key; use one of: {', '.join(known)}"
