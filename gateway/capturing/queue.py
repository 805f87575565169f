"""The copies of calls, kept in memory until a worker has settled them, so that its death loses nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gateway.capturing.budget import Budget, Claim
from gateway.capturing.counts import Counts
from gateway.capturing.link import Link
from gateway.config import Config, local_secret
from gateway.core import spool
from gateway.core.call import Call
from gateway.core.errors import ConfigError
from gateway.core.keyed import Keyed
from gateway.core.reasons import Outcome, Skip
from gateway.intake.opt_outs import presumed
from gateway.worker.frames import Reroute

_CRASHES_ALLOWED = 3


@dataclass(slots=True)
class _Queued:
    call: Call
    claim: Claim
    link: Link
    crashes: int = 0
    #: For a notice, the tombstones that hold if no worker gets to it.
    written_ahead: Path | None = None


class Queue:
    """Safe to use from any thread. `links` gives the workers, starting them if need be."""

    def __init__(self, config: Config, counts: Counts, links: Callable[[], Sequence[Link]]) -> None:
        self.budget = Budget(0)
        self.counts = counts
        #: The store's secret, once a worker has told it.
        self.secret: str | None = None
        self._links = links
        self._queued: dict[str, _Queued] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config = config
        self.budget.limit = int(config.limits.queue_bytes)
        self.exchange_bytes = int(config.limits.exchange_bytes)
        #: Whether every chat call gets an OpenTelemetry span, and so a copy.
        self.traced = bool(config.otel)

    def __len__(self) -> int:
        return len(self._queued)

    def oldest(self) -> Call | None:
        with self.budget.lock:
            return next((each.call for each in self._queued.values()), None)

    def add(self, call: Call, claim: Claim) -> None:
        with self.budget.lock:
            link = self._links()[0]
            self._queued[call.sample_id] = _Queued(call, claim, link)
            if call.size > claim.size:  # An opt-out without room, whose notice has gone ahead.
                self.settle([(call.sample_id, call.skip)])
            else:  # Gathering must not fill the budget.
                link.send_soon(call, hurry=self.budget.held > self.budget.limit // 16)

    def add_notice(self, notice: Call) -> None:
        """The opt-out is on disk when this returns, so it holds even if we are killed as its call ends."""
        path, claim = None, Claim(notice.source)
        with suppress(OSError, ConfigError):
            change = presumed(notice, Keyed(self.secret or local_secret(self._config)))
            path = self.counts.slate.attach(change.as_json())
        with self.budget.lock:
            if self.budget.take_reserve(claim, notice.size):
                link = self._links()[0]
                self._queued[notice.sample_id] = _Queued(notice, claim, link, written_ahead=path)
                link.send_soon(notice)  # Behind the turn before, which tells whose it is.
            else:
                spool.resolve(path, holds=True)

    def release(self, claim: Claim) -> None:
        """Its call has been counted, or never will be."""
        with self.budget.lock:
            self.budget.release(claim)
            if claim.line is not None:
                self.counts.ended(claim.line)
                claim.line = None

    def settle(self, outcomes: Iterable[tuple[str, Skip | None]], found: Counter[str] | None = None) -> None:
        captured: Counter[Outcome] = Counter()
        with self.budget.lock:
            for sample_id, reason in outcomes:
                if not (queued := self._queued.get(sample_id)):
                    continue
                call = queued.call
                if call.notice:
                    spool.resolve(queued.written_ahead, holds=bool(reason))
                elif reason:
                    self.counts.skipped(call.source, call.route, reason, None if call.skip else sample_id)
                elif call.route != "conversations":
                    captured[call.source, "captured", ""] += 1
                    if not self._config.loop:
                        captured[call.source, "delivered", ""] += 1
                self.release(queued.claim)
                del self._queued[sample_id]
            self.counts.add(captured, found)

    def give_up(self) -> None:
        with self.budget.lock:
            self.settle([(its_id, each.call.skip or Skip.SHUTDOWN) for its_id, each in self._queued.items()])

    def reroute(self, frame: Reroute, sender: Link) -> None:
        with self.budget.lock:
            if (queued := self._queued.get(frame.sample_id)) and queued.link is sender and not sender.ended:
                queued.call = queued.call._replace(conversation=frame.conversation)
                queued.link = self._links()[frame.worker]
                queued.link.send_soon(queued.call)

    def blame(self, link: Link, trying: Iterable[str]) -> None:
        """A worker died: of what it was `trying`, or failing that of the oldest call that it had."""
        with self.budget.lock:
            its = {sample_id: each for sample_id, each in self._queued.items() if each.link is link}
            for sample_id in its.keys() & trying or list(its)[:1]:
                its[sample_id].crashes += 1
                if its[sample_id].crashes >= _CRASHES_ALLOWED:
                    self.settle([(sample_id, Skip.WORKER_CRASHED)])

    def resend(self, link: Link) -> None:
        """Send again what `link` had: to its next worker, or if it has ended, to the links that follow it."""
        with self.budget.lock:
            link.waiting.clear()
            for queued in [each for each in self._queued.values() if each.link is link]:
                queued.call = queued.call._replace(resent=True)
                if link.ended:
                    queued.link = self._links()[0]
                queued.link.send_soon(queued.call)
