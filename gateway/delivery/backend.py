"""The store and the loop together, as the commands and the admin routes use them."""

from typing import Self, cast

from gateway.config import Config
from gateway.core.errors import Refusal
from gateway.core.values import Json
from gateway.delivery import outbox
from gateway.delivery.switches import note_switch
from gateway.loop import Consent, TraceStore, open_loop
from gateway.loop.embedded import EmbeddedLoop
from gateway.store import audit
from gateway.store.database import Store


class Backend:
    """Blocking and safe to share between threads. It works whether or not a server is running."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = Store(config)
        self.loop = open_loop(config, self.store)
        #: The loop's traces, if they are not in our own store.
        self.remote: TraceStore | None = self.loop if config.loop else None

    def embedded(self) -> EmbeddedLoop:
        """For what the gateway offers only with its own loop. Raises Refusal with a hosted one."""
        if self.remote:
            fix = "Call the hosted loop itself, at `loop.base_url`."
            raise Refusal(501, "HOSTED_LOOP", f"The gateway serves this only for its embedded loop. {fix}")
        return cast(EmbeddedLoop, self.loop)

    def set_consent(self, source: str, changes: Json, by: str) -> tuple[Consent, int]:
        """The only way in which consent is written. Also gives the number of undelivered traces purged."""
        consent = self.loop.set_consent(source, changes, by)
        note_switch(self.config.data_dir, consent.source, consent.enabled, consent.since)
        settings = {"retention_days": consent.retention_days, "sample_rate": consent.sample_rate}
        audit.record(self.store, by, "consent", source=source, enabled=consent.enabled, **settings)
        if consent.enabled:
            return consent, 0
        with self.store.write(alone=True) as db:
            purged = outbox.purge_source(db, source)
        self.store.scrub()
        return consent, purged

    def close(self) -> None:
        self.loop.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
