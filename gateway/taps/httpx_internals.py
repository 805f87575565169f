"""Every use of a private name of httpx or httpx2."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any


def wrap_chosen_transports(library: Any, client: Any, wrap: Callable[[Any], Any]) -> bool:
    """Pass the transport that a client picks for each hop through `wrap`. False if this release can't."""
    if not _asks_for_each_hop(library, client):
        return False
    choose = client._transport_for_url

    @wraps(choose)
    def _transport_for_url(self: Any, url: Any) -> Any:
        return wrap(choose(self, url))

    client._transport_for_url = _transport_for_url
    return True


def _asks_for_each_hop(library: Any, client: Any) -> bool:
    """Tried, with nothing sent: a name that is still there but no longer used would let calls by unmasked."""

    class Asked(BaseException):
        pass

    class Probe(client):  # type: ignore[misc]
        def _transport_for_url(self, url: Any) -> Any:
            raise Asked

    with suppress(Exception):
        probe = Probe(transport=library.MockTransport(lambda _: library.Response(204)), trust_env=False)
        try:
            probe.send(library.Request("GET", "http://127.0.0.1/")).send(None)  # Runs the async one.
        except Asked:
            return hasattr(client, "_transport_for_url")
    return False
