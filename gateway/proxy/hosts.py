"""What a host's name or address says of where it is."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

#: Nobody can register these on the internet, so no page can be served from them and then rebound.
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".svc")


@lru_cache(64)
def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """None for a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_private(host: str) -> bool:
    address = address_of(host)
    return address.is_private if address else "." not in host or host.endswith(_PRIVATE_SUFFIXES)


def is_local(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback or address.is_unspecified if address else host.lower() == "localhost"
