"""From the `redaction` settings to a Redactor."""

import pkgutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from gateway.config import Config
from gateway.config.model import Rules
from gateway.core.errors import ConfigError

if TYPE_CHECKING:
    from redaction import Redactor


def build_redactor(
    config: Config, *, names: bool = True, all_names: bool = False, secret: str | None = None
) -> "Redactor":
    """Loads the rules and the model, so only a worker or a command calls it."""
    from redaction import Redactor

    settings = config.redaction
    recognizers = [_imported("recognizers", each) for each in settings.recognizers]
    try:
        return Redactor(
            names=names and settings.names,
            all_names=all_names or settings.all_names,
            model=settings.model,
            disable=settings.disable,
            allow=settings.allow,
            patterns=settings.patterns,
            deny=settings.deny,
            recognizers=[each() if callable(each) else each for each in recognizers],
            hook=_imported("hook", settings.hook) if settings.hook else None,
            secret=secret,
        )
    except ValueError as error:
        raise ConfigError(f"redaction.{error}") from None


def for_sources(config: Config, redactor: "Redactor") -> dict[str, "Redactor"]:
    """A variant of `redactor` for each source that has settings of its own."""
    varied = {}
    for name, source in config.sources.items():
        if source.redaction.changed():
            try:
                varied[name] = redactor.varied(**source.redaction.as_dict())
            except ValueError as error:
                raise ConfigError(f"sources.{name}.redaction.{error}") from None
    return varied


def credentials_only(rules: Iterable[Rules], secret: str) -> "Redactor":
    from redaction import KINDS, Redactor

    allow: list[str] = []
    patterns: list[str] = []
    deny: list[str] = []
    for each in rules:
        allow += each.allow
        patterns += [f"(?:{regex})" for kind, regex in each.patterns.items() if kind == "credential"]
        deny += each.deny.get("credential", ())
    return Redactor(
        names=False,
        disable=[kind for kind in KINDS if kind != "credential"],
        allow=allow,
        patterns={"credential": "|".join(patterns)} if patterns else None,
        deny={"credential": deny} if deny else None,
        secret=secret,
    )


def _imported(key: str, name: str) -> Any:
    if "" not in sys.path:
        sys.path.append("")  # Last, so that the working folder can't stand in for an installed package.
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        fix = "write module:name, with the module installed or in the working folder"
        raise ConfigError(f"redaction.{key}: can't import {name} ({type(error).__name__}); {fix}") from None
