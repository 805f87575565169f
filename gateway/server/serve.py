"""Starting the server: the socket, and one process or several."""

import errno
import gc
import os
import resource
import secrets
import shutil
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from gateway.config import Config, prepare_data_dir
from gateway.core.errors import UserError
from gateway.core.logs import log, log_as_json, log_fault
from gateway.proxy.caller import IDLE_SECONDS
from gateway.proxy.presence import announcing
from gateway.proxy.upstreams import Upstreams
from gateway.server.app import Gateway
from gateway.server.listener import BACKLOG, Listener
from gateway.server.settings import Load, check_servable, reloaded

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)


def serve(load: Load, workers: int, announce: Callable[[Config, str], None]) -> None:
    """Blocks until a signal has come and the drain is over. `announce` is given the address."""
    config = load()
    check_servable(config)
    prepare_data_dir(config)
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put raw text on disk.
    with suppress(ValueError, OSError):  # Each open stream takes two descriptors.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if hard > 0 else 10240, hard))
    log_as_json()
    instance = secrets.token_hex(4)
    with _bind(config.listen.host, config.listen.port) as listening, announcing(listening.getsockname()[1]):
        server = (
            Listener(Gateway(config, instance), load)
            if workers == 1
            else _Supervisor(config, load, instance, workers)
        )
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.listen.host, config.listen.host)
        scheme = "https" if config.listen.tls else "http"
        announce(config, f"{scheme}://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}")
        gc.freeze()  # What start-up made is never garbage, so collections need not walk it.
        gc.set_threshold(20_000, 3, 3)  # A crowd of new calls makes many objects, and little garbage.
        server.run([listening])


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        # asyncio only switches Nagle's delay off on sockets that name their protocol.
        listening = socket.socket(family, kind, protocol)
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # The kernel then drops a caller who has stopped reading.
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, IDLE_SECONDS * 1000)
        listening.bind(address)
        listening.listen(BACKLOG)
    except OSError as error:
        taken = error.errno in (errno.EADDRINUSE, errno.EACCES)
        fix = "choose another with --port" if taken else "check --host"
        raise UserError(f"Can't listen on {host}:{port} ({error.strerror}); {fix}.") from None
    return listening


class _Supervisor:
    """Keeps several serving processes running on one socket, and passes signals on to them."""

    def __init__(self, config: Config, load: Load, instance: str, count: int) -> None:
        Upstreams(config)  # A bad one fails here, once, and not in each process for ever.
        self._config, self._load, self._instance, self._count = config, load, instance, count
        self._children: set[int] = set()
        self._signals: SimpleQueue[int] = SimpleQueue()
        for each in _SIGNALS:
            signal.signal(each, lambda number, _: self._signals.put(number))

    def run(self, sockets: list[socket.socket]) -> None:
        metrics_dir = Path(tempfile.mkdtemp(prefix="metrics-", dir=self._config.data_dir))
        try:
            while self._count or self._children:
                if len(self._children) < self._count:
                    self._fork(sockets, metrics_dir)
                elif (number := self._signals.get()) == signal.SIGCHLD:
                    self._reap()
                elif number != signal.SIGHUP:
                    self._count = 0
                    for each in sockets:
                        each.close()
                    self._pass_on(signal.SIGTERM)
                elif self._count and (config := reloaded(self._config, self._load)):
                    self._config = config  # For the processes that are started later.
                    self._pass_on(signal.SIGHUP)
        finally:
            shutil.rmtree(metrics_dir, ignore_errors=True)

    def _fork(self, sockets: list[socket.socket], metrics_dir: Path) -> None:
        parent = os.getpid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # Until the child has its own handlers.
        if pid := os.fork():
            self._children.add(pid)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            return
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener = Listener(Gateway(self._config, self._instance, metrics_dir), self._load, parent)
            for each in (signal.SIGTERM, signal.SIGINT):
                signal.signal(each, listener.handle_exit)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            listener.run(sockets)
        except Exception as error:
            log_fault("serving", error)
        finally:
            os._exit(0)

    def _reap(self) -> None:
        with suppress(ChildProcessError):  # As a container's first process, it inherits orphans too.
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                if pid in self._children and self._count:
                    log.error("A serving process ended. Starting another.")
                    time.sleep(0.2)
                self._children.discard(pid)

    def _pass_on(self, number: int) -> None:
        for pid in self._children:
            os.kill(pid, number)
