"""What every stage shares."""

import queue
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection

from gateway import wire
from gateway.core.call import Conversation
from gateway.core.problems import Problems
from gateway.core.reasons import Skip
from gateway.core.recent import Recent
from gateway.delivery.commit import Committer
from gateway.delivery.consent import ConsentBook
from gateway.delivery.mending import Mender
from gateway.delivery.sender import Sender
from gateway.intake.exchange import Exchange
from gateway.intake.following import Follower
from gateway.loop import open_loop
from gateway.redacting.redactors import Redactors
from gateway.store.database import Store
from gateway.worker import frames
from gateway.worker.backlog import Backlog
from gateway.worker.job import Draft, Job, Lost
from gateway.worker.pending import Pending

T = TypeVar("T")


class Resources:
    def __init__(
        self,
        start: frames.Start,
        store: Store,
        problems: Problems,
        backlog: Backlog,
        send: Callable[[Any], None],
        news: threading.Event,
    ) -> None:
        """Setting `news` has the worker's state reported at once."""
        config = self.config = start.config
        limits = config.limits
        self.start = start
        self.store = store
        self.problems = problems
        self.backlog = backlog
        self.send = send
        self.news = news
        self.keyed = store.keyed
        self.bounds = wire.Bounds(limits.exchange_bytes, limits.json_depth, limits.event_bytes)
        self.loop = open_loop(config, store)
        self.consent = ConsentBook(config, self.loop, problems, start.consent, news.set)
        self.redactors = Redactors(config, self.keyed.secret, problems)
        self.pending = Pending(store)
        self.follower = Follower(self.keyed, secret_is_stored=not config.secret)
        self.committer = Committer(config, self.keyed)
        self.mender = Mender(store, self.loop if config.loop else None)
        self.sender = Sender(store, self.loop, self.consent, problems)
        self.spans = None
        if config.otel:
            from gateway.worker.spans import Spans

            self.spans = Spans(content=config.otel.content)
        #: The conversation and user of each recent response, for the turn that names it.
        self.responses: Recent[tuple[Conversation, str | None]] = Recent()
        #: Each request whose answer is being written in the background, with its conversation's key.
        self.queued: Recent[tuple[Exchange, str]] = Recent(8 << 20, 3600, lambda its: its[0].size)
        #: For each conversation that was partly seen elsewhere, the placeholders that are stored of it.
        self.placeholders: Recent[str] = Recent(1 << 20, size=lambda its: 200 + len(its))
        #: What waits for the next commit. A job is to be announced.
        self.to_commit: queue.Queue[Job | Draft | Lost] = queue.Queue()
        self.commit_now = threading.Event()
        self.committed = threading.Event()

    def read(self, query: Callable[[Connection], T]) -> T:
        """Waits out a short outage. Raises StoreUnavailable in a long one."""

        def attempt() -> T:
            with self.store.read() as db:
                return query(db)

        return self.problems.through_outage(attempt)

    def settle(self, outcomes: list[tuple[str, Skip | None]], found: Counter[str] | None = None) -> None:
        """Tell the serving process what became of calls: why each was skipped, or None if captured."""
        if self.spans:
            for sample_id, _ in outcomes:
                self.spans.end(sample_id)
        if outcomes:
            self.send(frames.Settled(outcomes, found or Counter()))
