"""How this machine reaches others: its proxy variables and the certificates that it trusts."""

import ipaddress
import math
import os
import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import certifi

from gateway.core.errors import ConfigError


def tls_context(ca_file: Path | None, key: str) -> ssl.SSLContext:
    """Trusts `SSL_CERT_FILE`, `SSL_CERT_DIR` or the public authorities, and `ca_file` beside them."""
    bundle, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    try:
        if folder and not bundle:
            context = ssl.create_default_context(capath=folder)
        else:
            context = ssl.create_default_context(cafile=bundle or certifi.where())
    except OSError:
        raise ConfigError("SSL_CERT_FILE: can't be read; point it at a PEM bundle, or unset it") from None
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError:
        raise ConfigError(f"{key}.ca_file: holds no certificate; give a PEM bundle") from None
    return context


def proxy_for(url: str) -> str | None:
    """The proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` choose for `url`."""
    parts, proxies = urlsplit(url), getproxies_environment()
    variable = parts.scheme if parts.scheme in proxies else "all"
    port = parts.port or (443 if parts.scheme == "https" else 80)
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if variable not in proxies or any(_matches(rule, parts.hostname or "", port) for rule in exempt):
        return None
    address = proxies[variable] if "://" in proxies[variable] else f"http://{proxies[variable]}"
    with suppress(ValueError):
        proxy = urlsplit(address)
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            return address
    raise ConfigError(f"{variable.upper()}_PROXY: write an http:// or https:// address, or unset it")


def _matches(rule: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    name = rule.removesuffix(f":{port}").lstrip("*.").strip("[]")
    return rule == "*" or host == name or host.endswith(f".{name}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def retry_after(header: str) -> float | None:
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except ValueError:
            return None
    return min(max(seconds, 0), 3600) if math.isfinite(seconds) else None
