"""The secrets that the store's hashes were made with. Losing one would silently void its opt-outs."""

from sqlalchemy import Connection, select

from gateway.config import Config, local_secret
from gateway.core import spool
from gateway.core.errors import ConfigError
from gateway.core.keyed import Keyed
from gateway.store.schema import settings

_GENERATED = "secret"
_ADOPTED = "secret:adopted:"
_USED = "secret:used:"


def resolve(db: Connection, config: Config) -> tuple[Keyed, dict[str, str]]:
    """The hashes to use, and the settings that the store must gain first. Raises ConfigError."""
    query = select(settings.c.name, settings.c.value).where(settings.c.name.startswith(_GENERATED))
    stored = {row.name: row.value for row in db.execute(query)}
    wanted = dict(stored)
    if config.secret:
        current = config.secret.get_secret_value()
        wanted[_USED + Keyed(current).fingerprint] = ""
    else:
        current = wanted[_GENERATED] = stored.get(_GENERATED) or local_secret(config)
        # Tombstones that were left while the store could not be asked are under this machine's own secret.
        if spool.waiting(config.data_dir, spool.CHANGES) and (local := local_secret(config)) != current:
            wanted[_ADOPTED + Keyed(local).fingerprint] = local
    listed = [each.get_secret_value() for each in config.previous_secrets]
    keyed = Keyed(current, [*listed, *filter(None, wanted.values())])
    known = {*(each.fingerprint for each in keyed.all), *listed}
    for name in stored:
        if name.startswith(_USED) and (fingerprint := name.removeprefix(_USED)) not in known:
            raise ConfigError(
                "secret: it has changed, so the store's opt-outs and erasures would no longer hold, and "
                "`erase --user` would miss older traces. Set it back, or add the old one to "
                f"`previous_secrets`. If it is lost for good, add {fingerprint} there instead."
            )
    return keyed, {name: value for name, value in wanted.items() if name not in stored}
