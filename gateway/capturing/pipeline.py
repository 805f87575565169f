"""The one door into capture, shared by the proxy, the middleware and the outbound hook."""

import itertools
import os
import secrets
import socket
import sys
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple

from gateway.capturing.counts import Counts
from gateway.capturing.link import Link
from gateway.capturing.queue import Queue
from gateway.capturing.recording import Recording
from gateway.config import Config
from gateway.core.context import Context, Route
from gateway.core.errors import Refusal
from gateway.core.reasons import Skip
from gateway.delivery.consent import ConsentAnswers
from gateway.delivery.switches import last_switch
from gateway.worker import frames

#: Stands for every source that has no name of its own in the counts.
OTHER_SOURCES = "_other"
#: At exit, counts alone are not worth a long wait for a failing store: they can wait on disk.
_BOOKING_SECONDS = 3


class _Asked(NamedTuple):
    ask: frames.Ask
    affinity: str
    future: Future[Any]
    link: Link


class Pipeline:
    """Safe to use from any thread. It starts its workers on first use, and again after a fork."""

    def __init__(self, config: Config, *, serving: bool = False) -> None:
        self.config = config
        self._serving = serving
        self._reset()
        forked = weakref.WeakMethod(self._forked)
        os.register_at_fork(after_in_child=lambda: (method := forked()) and method())

    def _forked(self) -> None:
        for link in self._links:
            link.forget()
        self.counts.let_go(remove=False)
        self._reset()

    def _reset(self) -> None:
        self._links: list[Link] = []
        self.counts = Counts(secrets.token_hex(8), self.config)
        self._queue = Queue(self.config, self.counts, self.start)
        self._lock = self._queue.budget.lock
        self._asks: dict[int, _Asked] = {}
        self._ask_numbers = itertools.count()
        self._sources = {self.config.default_source, *self.config.sources}
        self._consent: ConsentAnswers = {}
        self._consent_changed_at = 0.0
        self._workers: dict[Link, dict[str, Any]] = {}
        self._trying: dict[Link, list[str]] = {}
        self._closing = False

    def start(self) -> list[Link]:
        """Start the workers, without waiting for them."""
        with self._lock:
            if not self._links:
                masks = any(source.mask_upstream for source in self.config.sources.values())
                self._links = [
                    Link(number, self._greeting, self._on_frame, self._on_death, self._on_tick)
                    for number in range(self.config.redaction.workers * (1 + masks))
                ]
            return self._links

    def begin(
        self, source: str | None, route: Route, path: str, context: Context, request_encoding: str = ""
    ) -> Recording | None:
        """Open the copy of a call, or count it as skipped. `source` is None for an impossible name."""
        if not self._links:
            self.start()
        if source is None or (source not in self._sources and not self._admit(source)):
            self.count_skip(OTHER_SOURCES, route, Skip.TOO_MANY_SOURCES if source else Skip.NO_CONSENT, None)
            return None
        known_skip = None
        if context.opted_out:
            known_skip = Skip.OPTED_OUT
        elif self._is_known_off(source):
            known_skip = Skip.NO_CONSENT
        elif self.config.source(source).sample_rate == 0:
            known_skip = Skip.SAMPLED_OUT
        if known_skip and not (context.opted_out or self._queue.traced):
            self.count_skip(source, route, known_skip, None)
            return None
        return Recording(self._queue, source, route, path, context, request_encoding, known_skip)

    def _is_known_off(self, source: str) -> bool:
        if not (heard := self._consent.get(source)) or heard.consent.enabled:
            return False
        is_fresh = time.monotonic() - heard.asked_at < self.config.consent.refresh_seconds
        return is_fresh and not last_switch(self.config.data_dir, source).outdates(heard.asked_at)

    def _admit(self, source: str) -> bool:
        # Made-up names can fill the table, but they can't keep out a source that has consent.
        if len(self._sources) < self.config.limits.sources or self.consent_states().get(source):
            self._sources.add(source)
        return source in self._sources

    def count_skip(self, source: str, route: Route, reason: Skip, receipt: str | None) -> None:
        self.counts.skipped(source, route, reason, receipt)

    def ask(self, task: Any, *arguments: Any, seconds: float, affinity: str = "") -> Future[Any]:
        """Have a worker do `task`. The future fails with a Refusal; cancel it to give up."""
        future: Future[Any] = Future()
        ask = frames.Ask(next(self._ask_numbers), task, arguments, time.monotonic() + seconds)
        future.add_done_callback(lambda _: self._asks.pop(ask.number, None))
        self._send_ask(ask, affinity, future)
        return future

    def _send_ask(self, ask: frames.Ask, affinity: str, future: Future[Any]) -> None:
        with self._lock:
            link = self._link_for(affinity, masks=ask.task == "mask")
            self._asks[ask.number] = _Asked(ask, affinity, future, link)
            link.send_now(ask)

    def tell_masker(self, frame: frames.Hold, affinity: str) -> None:
        with self._lock:
            self._link_for(affinity, masks=True).send_now(frame)

    def _link_for(self, affinity: str, *, masks: bool) -> Link:
        links, workers = self.start(), self.config.redaction.workers
        return (links[-workers:] if masks else links[:workers])[frames.owner_of(affinity, workers)]

    def consent_changed(self) -> None:
        """Forget what is known, so that the very next call is copied and judged afresh."""
        self._consent_changed_at = time.monotonic()
        self._consent = {}

    def consent_states(self) -> dict[str, bool]:
        return {source: heard.consent.enabled for source, heard in self._consent.items()}

    def state(self) -> dict[str, Any]:
        links, oldest = self._links, self._queue.oldest()
        capturing = (self._workers.get(link) for link in links[: self.config.redaction.workers])
        return {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "queue_exchanges": len(self._queue),
            "queue_bytes": self._queue.budget.held,
            "queue_seconds": time.monotonic() - oldest.clock - oldest.seconds if oldest else 0,
            "worker_restarts": sum(link.restarts for link in links),
            "workers": list(filter(None, capturing)),
        }

    def reconfigure(self, config: Config) -> None:
        """Hand all that is under way to new workers, which run with `config`. Blocks for a moment."""
        with self._lock:
            if config == self.config or self._closing:
                return
            old, self._links, self.config = self._links, [], config
            self._queue.configure(config)
            self._sources |= {config.default_source, *config.sources}
            self.consent_changed()
            for link in old:
                link.end(frames.Finish(1))
                self._queue.resend(link)
            for ask, affinity, future, _ in list(self._asks.values()):
                self._send_ask(ask, affinity, future)
        for link in old:
            link.join(2)
            self._workers.pop(link, None)
        if old:
            self._resend_ledger(self.start()[0])

    def close(self, seconds: float | None = None) -> None:
        """Drain the queue, deliver what can be, and end the workers, all within `seconds`. Blocks."""
        with self._lock:
            if self._closing or not self._links:
                return
            self._closing = True
        deadline = time.monotonic() + (self.config.limits.drain_seconds if seconds is None else seconds)
        ended = self._drain(deadline)
        if self._queue and deadline - time.monotonic() > 1:  # Some calls ended while the workers did.
            with self._lock:
                self._links = []  # A later call starts new workers too.
                for link in ended:
                    self._queue.resend(link)
            self._drain(deadline)
        with self._lock:
            self._queue.give_up()
            self._links, self._workers, self._closing = [], {}, False
            self.counts.set_aside()

    def _drain(self, deadline: float) -> list[Link]:
        links, seconds = self.start(), deadline - time.monotonic()
        last_moment = deadline - min(2, seconds / 4)
        for link in links[: self.config.redaction.workers]:
            link.send_now(frames.Draining(last_moment))
        _wait_until(lambda: not self._queue, last_moment)
        if time.monotonic() >= last_moment:
            self._queue.give_up()
        booked_by = time.monotonic() + min((deadline - time.monotonic()) / 2, _BOOKING_SECONDS)
        _wait_until(self.counts.all_booked, booked_by)
        for link in links:
            link.end(frames.Finish(max(0, deadline - time.monotonic() - 0.5)))
        for link in links:
            link.join(max(0, deadline - time.monotonic()))
            self._fail_asks(link)
        return links

    def _greeting(self, number: int) -> frames.Start:
        path, pipeline_id = [*sys.path, os.getcwd()], self.counts.pipeline_id
        return frames.Start(self.config, pipeline_id, number, path, self._serving, self._consent)

    def _on_tick(self, link: Link) -> None:
        if link.number == 0 and not link.ended and (ledger := self.counts.next_ledger(self.state)):
            link.send_now(ledger)

    def _on_frame(self, link: Link, frame: Any) -> None:
        match frame:
            case frames.Settled():
                self._queue.settle(frame.outcomes, frame.redactions)
            case frames.Trying():
                self._trying[link] = frame.sample_ids
            case frames.Reroute():
                self._queue.reroute(frame, link)
            case frames.Reply():
                self._reply(frame)
            case frames.Ended():
                self.counts.add(frame.outcomes)
            case frames.Booked():
                self.counts.booked(frame.number)
            case frames.Report():
                self._workers[link] = frame.state
                self._queue.secret = frame.secret or self._queue.secret
                known = {source: heard.asked_at for source, heard in self._consent.items()}
                self._consent = self._consent | {
                    source: heard
                    for source, heard in frame.consent.items()
                    if heard.asked_at > known.get(source, self._consent_changed_at)
                }

    def _reply(self, reply: frames.Reply) -> None:
        if asked := self._asks.get(reply.number):
            with suppress(InvalidStateError):  # The caller gave up.
                if reply.error:
                    asked.future.set_exception(reply.error)
                else:
                    asked.future.set_result(reply.value)

    def _fail_asks(self, link: Link) -> None:
        for number, asked in list(self._asks.items()):
            if asked.link is link:
                error = Refusal(503, "redactor_unavailable", "The redactor is restarting. Try again.", 1)
                self._reply(frames.Reply(number, None, error))

    def _resend_ledger(self, link: Link) -> None:
        if link.number == 0 and (ledger := self.counts.open_ledger):
            link.send_now(ledger)

    def _on_death(self, link: Link) -> None:
        self._fail_asks(link)
        self._resend_ledger(link)
        if self._workers.pop(link, None) is not None:  # It had started.
            self._queue.blame(link, self._trying.pop(link, ()))
        self._queue.resend(link)


def _wait_until(done: Callable[[], bool], deadline: float) -> None:
    while not done() and time.monotonic() < deadline:
        time.sleep(0.01)
