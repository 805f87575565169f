"""One worker process: start it, feed it, and start it again when it dies or hangs."""

import select
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from gateway.core.call import Call
from gateway.core.logs import log, log_fault
from gateway.core.subprocesses import python_command
from gateway.worker.frames import Start

#: Calls travel in batches, because waking another thread costs more than copying one.
_GATHER_SECONDS = 0.02
#: A batch costs the worker several transactions however few it carries. So the next one waits, this long for
#: each call in the last: steady traffic fills its batches, and a lone call hardly waits.
_PAUSE_SECONDS, _MOST_PAUSE_SECONDS = 0.2, 0.7
_BATCH_BYTES = 1 << 20
_TICK_SECONDS = 0.25
_SILENT_SECONDS = 90


class Link:
    """A plain subprocess: `multiprocessing` fails in daemonic workers and re-imports the host's main."""

    def __init__(
        self,
        number: int,
        greeting: Callable[[int], Start],
        on_frame: Callable[["Link", Any], None],
        on_death: Callable[["Link"], None],
        on_tick: Callable[["Link"], None],
    ) -> None:
        self.number = number
        self.waiting: deque[Call] = deque()
        self.restarts = 0
        self._greeting = greeting
        self._on_frame, self._on_death, self._on_tick = on_frame, on_death, on_tick
        self._urgent: deque[Any] = deque()
        self._wake = threading.Event()
        self._hurry = threading.Event()
        self._gather_until = 0.0
        self._ending = threading.Event()
        self._connection: Connection | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._supervise, name="loop-gateway-link", daemon=True)
        self._thread.start()

    def send_soon(self, call: Call, *, hurry: bool = True) -> None:
        self.waiting.append(call)
        if hurry and not self._hurry.is_set():
            self._hurry.set()
        if not self._wake.is_set():
            self._wake.set()

    def send_now(self, frame: Any) -> None:
        self._urgent.append(frame)
        self._hurry.set()
        self._wake.set()

    @property
    def ended(self) -> bool:
        return self._ending.is_set()

    def end(self, last_frame: Any) -> None:
        """Send a frame that makes the worker exit, and start no other."""
        self._ending.set()
        self.waiting.clear()
        self.send_now(last_frame)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)
        if self._process and self._thread.is_alive():
            self._process.kill()
            self._thread.join(1)

    def forget(self) -> None:
        """In a forked child: let go of the parent's worker, which must see its pipe close with the parent."""
        if self._connection:
            self._connection.close()

    def _supervise(self) -> None:
        pause = 0.0
        while not self._ending.wait(pause):
            began = time.monotonic()
            try:
                self._run_worker()
            except Exception as error:
                log_fault("running the worker", error)
            if self._ending.is_set():
                return
            code = self._process.returncode if self._process else None
            log.error("The worker ended (code %s). Starting another; calls are not affected.", code)
            self.restarts += 1
            self._on_death(self)
            pause = 0 if time.monotonic() - began > 3 else min(pause * 2 + 0.1, 5)

    def _run_worker(self) -> None:
        command, environment = python_command("gateway.worker")
        environment.setdefault("MALLOC_ARENA_MAX", "1")  # Or each thread keeps what it has freed.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(True)  # Whatever default timeout the host has set.
            theirs.setblocking(True)
            process = self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
            connection = self._connection = Connection(ours.detach())
        reader = threading.Thread(target=self._read, args=(connection, process), daemon=True)
        try:
            reader.start()
            with suppress(OSError):  # The worker has gone.
                connection.send(self._greeting(self.number))
                while reader.is_alive():
                    self._write(connection)
            reader.join(1)
        finally:
            process.kill()
            process.wait()
            if reader.is_alive():
                reader.join()
            connection.close()

    def _write(self, connection: Connection) -> None:
        gathering = self._gather_until - time.monotonic()
        woken = self._hurry.wait(gathering) if gathering > 0 else self._wake.wait(_TICK_SECONDS)
        if woken and self.waiting and not self._urgent:
            time.sleep(_GATHER_SECONDS)
        self._on_tick(self)
        self._wake.clear()
        self._hurry.clear()
        while self._urgent:
            connection.send(self._urgent.popleft())
        batch: list[Call] = []
        size = 0
        with suppress(IndexError):
            while size < _BATCH_BYTES:
                batch.append(self.waiting.popleft())
                size += batch[-1].size
        if batch:
            connection.send(batch)
            pause = min(len(batch) * _PAUSE_SECONDS, _MOST_PAUSE_SECONDS)
            self._gather_until = time.monotonic() + pause if size < _BATCH_BYTES else 0
        if self.waiting:
            self._wake.set()

    def _read(self, connection: Connection, process: subprocess.Popen[bytes]) -> None:
        try:
            poller = select.poll()  # The connection's own `poll` would build a selector for each frame.
            poller.register(connection, select.POLLIN)
            while poller.poll(_SILENT_SECONDS * 1000):
                self._on_frame(self, connection.recv())
            log.error("The worker has been silent for %s seconds.", _SILENT_SECONDS)
        except (EOFError, OSError):
            pass
        except Exception as error:
            log_fault("reading from the worker", error)
        process.kill()  # Also frees the other thread, if it is stuck in a write.
        self._wake.set()
