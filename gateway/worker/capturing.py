"""The worker that captures: its threads, and what it does for callers who wait."""

import os
import queue
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

from gateway.core.call import Call
from gateway.core.errors import Refusal, StoreUnavailable
from gateway.core.ledger import Ledger
from gateway.core.logs import log
from gateway.core.reasons import Skip
from gateway.core.values import Json
from gateway.intake.reading import Posted
from gateway.judging import arrivals
from gateway.loop import Receipt
from gateway.worker import frames, recovery, stages
from gateway.worker.backlog import Backlog
from gateway.worker.housekeeping import Housekeeping
from gateway.worker.process import Worker
from gateway.worker.resources import Resources


class CapturingWorker(Worker):
    def __init__(self, start: frames.Start, connection: Connection) -> None:
        super().__init__(start, connection)
        self._batches: queue.SimpleQueue[list[Call]] = queue.SimpleQueue()
        self._ledgers: queue.SimpleQueue[Ledger] = queue.SimpleQueue()
        self._backlog = Backlog(self._config)
        self._spawn(self._begin)
        self._spawn(self._report, self._state)

    def receive(self, frame: Any) -> None:
        match frame:
            case list():
                self._batches.put(frame)
            case frames.Ask():
                self._asks.submit(self._answer, frame, self._ready)
            case Ledger():
                self._ledgers.put(frame)
            case frames.Draining():
                self._backlog.deadline = frame.deadline
            case frames.Finish():
                self._spawn(self._finish, time.monotonic() + frame.seconds)

    def record(self, ask: frames.Ask, posted: Sequence[Posted], attributes: Json) -> list[Receipt | Refusal]:
        return stages.record(ask, posted, attributes, self._shared)

    def redact_text(self, ask: frames.Ask, text: str) -> Json:
        self._shared.redactors.learn_missed(self._shared.store)
        result = self._shared.redactors.full().redact(text, timeout=ask.seconds_left())
        spans = [span.as_dict() for span in result.spans]
        return {"text": result.text, "spans": spans, "counts": dict(result.counts)}

    def redact_value(self, ask: frames.Ask, texts: Json, source: str, conversation: str) -> Json:
        shared = self._shared
        return shared.redactors.remarks(shared.store, texts, source, conversation, ask.seconds_left())

    def _ready(self, ask: frames.Ask) -> Self:
        while not self._opened.wait(min(ask.seconds_left(), 0.1)):
            if problem := self._problems.current().get("store"):
                raise Refusal(503, "store_unavailable", problem)
        self._shared.redactors.wait(ask.seconds_left())
        return self

    def _begin(self) -> None:
        """Calls wait in memory until the store opens."""
        start, problems, stop, store = self._start, self._problems, self._stop, self._open_store()
        recovery.mend_if_restored(store, problems)
        shared = self._shared = Resources(start, store, problems, self._backlog, self._send, self._news)
        self._housekeeping = Housekeeping(shared, self._ledgers)
        self._spawn(self._keep_storing)
        self._spawn(stages.keep_taking_in, self._batches, shared, stop)
        self._spawn(stages.keep_redacting, shared, stop)
        self._spawn(stages.keep_redacting, shared, stop)
        self._spawn(stages.keep_committing, shared)
        self._spawn(self._follow_consent)
        if not self._config.loop:
            self._spawn(arrivals.keep_examining, store, shared.committed, stop)
        if start.number == 0:
            self._spawn(shared.sender.run)
            self._spawn(self._housekeeping.run, stop)
            self._spawn(recovery.keep_watch, store, problems, stop)
        self._opened.set()
        self._load(shared.redactors)

    def _finish(self, deadline: float) -> None:
        def left() -> float:
            return max(deadline - time.monotonic(), 0)

        self._stop.set()
        if self._opened.is_set():
            shared = self._shared
            shared.pending.store()
            shared.mender.drain(left() / 2)
            if self._start.number == 0:
                shared.sender.drain(left())
                self._housekeeping.sign_off()
            if shared.spans:
                shared.spans.flush()
            if not self._config.loop:
                arrivals.examine_all(shared.store, left() / 2)
        os._exit(0)

    def _keep_storing(self) -> None:
        while True:
            self._shared.pending.store_when_due()
            with suppress(StoreUnavailable):  # The other threads report it.
                self._shared.mender.tidier.tidy()

    def _follow_consent(self) -> None:
        consent = self._shared.consent
        if self._start.serving and consent.survey() is False and self._start.number == 0:
            command = f"loop-gateway consent on {self._config.default_source}"
            log.warning("No source has consent, so nothing is recorded. Give it with: %s", command)
        consent.poll(self._stop)

    def _state(self) -> frames.Report:
        if not self._opened.is_set():
            return frames.Report({}, {"redactor": "loading", "problems": self._problems.current()})
        self._watch_redaction()
        if (share := self._backlog.share()) == 1:
            self._problems.clear("overload")
        depth = self._housekeeping.depth
        state = {
            "redactor": self._shared.redactors.state,
            "backlog_seconds": round(self._backlog.seconds(), 1),
            "admitted_share": round(share, 2),
            "outbox": depth._asdict() if depth else None,
            "problems": self._problems.current(),
        }
        return frames.Report(self._shared.consent.answers, state, self._shared.keyed.secret)

    def _watch_redaction(self) -> None:
        """The redactor keeps its own deadline, but a user's hook or recognizer may never return."""
        for job, since in self._backlog.in_redactor.copy().items():
            if time.monotonic() - since > self._config.limits.redaction_seconds + 5:
                self._send(frames.Settled([(job.exchange.id, Skip.REDACTION_TIMEOUT)], Counter()))
                os._exit(1)
