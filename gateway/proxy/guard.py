"""Keeps web pages out. Any page can send requests to this machine, and rebind its name to read them."""

from collections.abc import Mapping

from gateway.config import Config
from gateway.core.errors import Refusal
from gateway.core.network import is_loopback
from gateway.proxy.hosts import address_of, is_private


def spends_keys_freely(config: Config) -> bool:
    """Whether whoever can reach the gateway can spend a stored provider key."""
    return any(upstream.api_key for upstream in config.upstreams.values()) and not config.source_keys


class Guard:
    def __init__(self, config: Config) -> None:
        listen = config.listen
        self._hosts = {listen.host.lower(), *(_name(host.lower()) for host in listen.allowed_hosts)}
        self.origins = {origin.lower().rstrip("/").encode() for origin in listen.allowed_origins}
        # A service on the network has names that we can't know, and keys to protect whatever needs it.
        self._any_host = "*" in self._hosts or not (is_loopback(listen.host) or spends_keys_freely(config))

    def check(self, headers: Mapping[bytes, bytes], *, navigable: bool = False) -> None:
        """`navigable` lets a link on another site lead here."""
        host = headers.get(b"host", b"").lower()
        if not self._any_host and not self._is_ours(_name(host.decode("latin-1"))):
            raise Refusal(
                403, "host_not_allowed", "This Host is not known here. Add it to `listen.allowed_hosts`."
            )
        if (origin := headers.get(b"origin")) is not None:
            foreign = origin.lower() not in self.origins and origin.lower().partition(b"://")[2] != host
        else:
            foreign = not navigable and headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        if foreign:
            fix = "Add it to `listen.allowed_origins`."
            raise Refusal(403, "origin_not_allowed", f"Pages of this origin may not call the gateway. {fix}")

    def _is_ours(self, name: str) -> bool:
        return name in self._hosts or bool(address_of(name)) or is_private(name)


def _name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
