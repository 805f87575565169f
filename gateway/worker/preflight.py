"""Refusing to start on what would stop all capture: the user's own rules, or a changed secret.

They are tried in a short-lived process, so that the one which serves calls stays light.
"""

from contextlib import closing, suppress
from functools import partial

from gateway.config import DATABASE_FILE, Config
from gateway.core.errors import ConfigError, StoreUnavailable, UserError
from gateway.core.subprocesses import in_subprocess


def preflight(config: Config) -> None:
    """Raises ConfigError. A store that can't be asked is no reason to refuse calls."""
    if _has_own_rules(config) or _has_store(config):
        try:
            in_subprocess(partial(_try, config), "trying the settings", nice=0)
        except UserError as error:
            if isinstance(error, ConfigError):
                raise


def _has_own_rules(config: Config) -> bool:
    sections = (config.redaction, *(source.redaction for source in config.sources.values()))
    return any(each.changed() - {"names", "model", "workers"} for each in sections)


def _has_store(config: Config) -> bool:
    return bool(config.store) or (config.data_dir / DATABASE_FILE).exists()


def _try(config: Config) -> None:
    if _has_store(config):
        from gateway.store import secrets
        from gateway.store.database import Store

        with suppress(StoreUnavailable), closing(Store(config, upgrade=False)) as store, store.read() as db:
            secrets.resolve(db, config)
    if _has_own_rules(config):
        from gateway.redacting.policy import build_redactor, for_sources

        for_sources(config, build_redactor(config, names=False))
