"""Setting the demo up and taking it down. It reads none of the user's settings, data or loop."""

import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress

from gateway.config import Config, admin_key
from gateway.delivery.backend import Backend
from gateway.demo.provider import scripted_provider
from gateway.demo.report import say
from gateway.demo.script import CONSENTING_SOURCES, Conversation, write_script
from gateway.demo.tour import give_tour
from gateway.server.serve import serve


def run_demo(port: int | None) -> None:
    """Blocks until Ctrl-C or SIGTERM."""
    # Until the server takes the signals over, and after, each unwinds the stack and so cleans up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    say(
        "loop-gateway demo. The provider is scripted: no model is called, and no key is needed. The people "
        "and credentials are made-up sample data. The gateway and its redaction are the real ones."
    )
    with suppress(KeyboardInterrupt):
        script = write_script()
        _keep_loopback_off_proxies()
        with (
            tempfile.TemporaryDirectory(prefix="loop-gateway-demo-") as folder,
            scripted_provider(script) as url,
        ):
            settings = {
                "listen": {"port": _default_port() if port is None else port},
                "data_dir": folder,
                "admin_key": secrets.token_urlsafe(18),
                "upstreams": {"scripted-provider": {"base_url": url}},
                "default_source": CONSENTING_SOURCES[0],
                "limits": {"drain_seconds": 3},
                "otel": False,
            }
            _serve(Config(**settings), script)
    print("\nThe demo has stopped, and its data is deleted.")


def _keep_loopback_off_proxies() -> None:
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, (exempt, "127.0.0.1")))


def _default_port() -> int:
    listen = Config().listen
    try:
        socket.create_server((listen.host, listen.port)).close()
    except OSError:
        say(f"Port {listen.port} is busy, so the demo takes a free one.")
        return 0
    return listen.port


def _serve(config: Config, script: Sequence[Conversation]) -> None:
    with Backend(config) as backend:
        for source in CONSENTING_SOURCES:
            backend.set_consent(source, {"enabled": True}, "demo")
    failures: list[Exception] = []
    stopped = threading.Event()

    def tour(address: str) -> None:
        try:
            say(f"Consent is on for {' and '.join(CONSENTING_SOURCES)}. Loading the redactor...")
            give_tour(address, admin_key(config), config.upstreams["scripted-provider"].base_url, script)
        except Exception as error:
            if not stopped.wait(config.limits.drain_seconds + 1):  # Else stopping is what broke it.
                failures.append(error)
                os.kill(os.getpid(), signal.SIGTERM)

    try:
        serve(
            lambda: config, 1, lambda _, url: threading.Thread(target=tour, args=[url], daemon=True).start()
        )
    finally:
        stopped.set()
    if failures:
        raise failures[0]
