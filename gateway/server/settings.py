"""What a config must pass before it is served, at the start and at each reload."""

import ssl
from collections.abc import Callable
from typing import NoReturn
from urllib.parse import urlsplit

from gateway.config import Config, admin_key
from gateway.config.model import Tls
from gateway.core.errors import ConfigError, UserError
from gateway.core.logs import describe, log
from gateway.core.network import is_loopback
from gateway.proxy.guard import spends_keys_freely
from gateway.proxy.upstreams import Upstreams
from gateway.worker.preflight import preflight

Load = Callable[[], Config]


def check_listening(config: Config) -> None:
    listen = config.listen
    if spends_keys_freely(config) and not is_loopback(listen.host) and not listen.allow_keyless:
        raise ConfigError(
            "listen.host: beyond loopback, anyone who can connect could spend the stored provider key; "
            "give each source a `key`, or set `listen.allow_keyless: true`"
        )
    ours = {listen.host, "0.0.0.0"}
    if listen.host in ("0.0.0.0", "::", "127.0.0.1", "localhost"):
        ours |= {"127.0.0.1", "localhost"}
    for name, upstream in config.upstreams.items():
        url = urlsplit(upstream.base_url)
        if url.hostname in ours and (url.port or {"http": 80, "https": 443}[url.scheme]) == listen.port:
            raise ConfigError(f"upstreams.{name}.base_url: points back at this gateway; give the provider's")
    if listen.tls:
        server_context(listen.tls)


def server_context(tls: Tls) -> ssl.SSLContext:
    """With the certificate that the gateway shows its callers."""

    def no_passphrase() -> NoReturn:  # Otherwise OpenSSL would ask on the terminal.
        raise ConfigError("listen.tls.key: has a passphrase; remove it with `openssl pkey`")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(tls.certificate, tls.key, no_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise ConfigError("listen.tls: the key is not the certificate's; give a matching pair") from None
        raise ConfigError("listen.tls: give the certificate chain and its private key, each as PEM") from None
    except OSError as error:
        raise ConfigError(f"listen.tls: can't be read ({error.strerror}); check the files' owner") from None
    return context


def check_servable(config: Config) -> None:
    check_listening(config)
    preflight(config)
    admin_key(config)


def reloaded(running: Config, load: Load) -> Config | None:
    """The config to go on with, or None after logging why the running one stays. Blocks."""
    try:
        loaded = load()
        tls = loaded.listen.tls if loaded.listen.tls and running.listen.tls else running.listen.tls
        listen = loaded.listen.replace(host=running.listen.host, port=running.listen.port, tls=tls)
        config = loaded.replace(listen=listen, data_dir=running.data_dir, store=running.store)
        check_servable(config)
        Upstreams(config)
    except Exception as error:
        cause = error if isinstance(error, UserError) else describe(error)
        log.error("The config was not reloaded, and the old one stays: %s", cause)
        return None
    if config != loaded:
        log.warning("Changing the address, `data_dir` or `store`, or switching TLS, takes a restart.")
    return config
