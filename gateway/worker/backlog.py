"""The jobs that wait for the redactor. Each source has a line of its own, and a fair share of the time."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

from cachetools import LRUCache

from gateway.config import Config
from gateway.worker.job import Job

#: Parts of the queue's room. The rest is left for calls in progress, and for exchanges on their way here.
_SHED_FROM, _SHED_ALL, _THIN_FROM = 0.2, 0.35, 0.4


@dataclass
class _Line:
    jobs: deque[Job] = field(default_factory=deque)
    bytes: int = 0
    busy: bool = False
    #: Seconds of redaction that it has had. The line that has had least goes next.
    served: float = 0
    #: Sums over the latest jobs, each older one counting less.
    past_jobs: float = 0
    past_bytes: float = 0
    past_seconds: float = 0

    @property
    def seconds(self) -> float:
        if self.past_jobs < 2.5:
            return 0
        # The smaller guess: one huge exchange misleads the first, and cached history the second.
        return self.past_seconds * min(len(self.jobs) / self.past_jobs, self.bytes / self.past_bytes)


class Backlog:
    def __init__(self, config: Config) -> None:
        #: Since when each job in the redactor has been there.
        self.in_redactor: dict[Job, float] = {}
        #: When the process will stop, once it knows.
        self.deadline = inf
        self._patience = config.limits.backlog_seconds
        self._room = config.limits.queue_bytes / config.redaction.workers
        self._changed = threading.Condition()
        self._lines: dict[str, _Line] = {}
        self._served = 0.0
        #: When each conversation that has been admitted or shed was first seen.
        self._first_seen: LRUCache[int, float] = LRUCache(30_000)

    def is_new(self, job: Job) -> bool:
        """Whether it is the first of its conversation to be asked about."""
        if new := not self._first_seen.get(key := hash(job.subject[:2])):
            self._first_seen[key] = time.monotonic()
        return new

    def add(self, job: Job) -> None:
        with self._changed:
            line = self._lines.setdefault(job.exchange.source, _Line())
            if not line.jobs:  # Being idle earns no credit.
                line.served = max(line.served, self._served)
                self._changed.notify(not line.busy)
            line.jobs.append(job)
            line.bytes += job.exchange.size

    @contextmanager
    def next(self, seconds: float) -> Iterator[Job | None]:
        """One thread at a time serves a source, so its turns keep their order and it blocks no other."""
        with self._changed:
            line = self._changed.wait_for(self._neediest, seconds)
            if line:
                job, line.busy, self._served = line.jobs.popleft(), True, line.served
                line.bytes -= job.exchange.size
        try:
            yield job if line else None
        finally:
            if line:
                line.busy = False

    def _neediest(self) -> _Line | None:
        free = [line for line in self._lines.values() if line.jobs and not line.busy]
        return min(free, key=lambda line: line.served, default=None)

    @contextmanager
    def timed(self, job: Job) -> Iterator[None]:
        self.in_redactor[job] = time.monotonic()
        try:
            yield
        finally:
            seconds = time.monotonic() - self.in_redactor.pop(job)
            if job.exchange.call:
                line = self._lines[job.exchange.source]
                line.served += seconds
                line.past_bytes = line.past_bytes * 0.99 + job.exchange.size
                line.past_seconds = line.past_seconds * 0.99 + seconds
                line.past_jobs = line.past_jobs * 0.99 + 1

    def fits(self, size: int) -> bool:
        return sum(line.bytes for line in self._waiting()) + size <= self._room

    def seconds(self) -> float:
        return sum(line.seconds for line in self._waiting())

    def share(self, source: str | None = None) -> float:
        """The part of a source's sample to admit now, of new conversations. Without a source, the least."""
        waiting = self._waiting()
        if source is None:
            return min((self._share(line, waiting) for line in waiting), default=1)
        return self._share(self._lines.get(source) or _Line(), waiting)

    def _share(self, line: _Line, waiting: list[_Line]) -> float:
        # A source feels the whole load only if it takes at least its part of it.
        seconds = min(sum(each.seconds for each in waiting), line.seconds * len(waiting))
        by_bytes = (self._fullness(line, waiting) - _SHED_FROM) / (_SHED_ALL - _SHED_FROM)
        return min(max(1 - max(seconds / self._patience - 1, by_bytes), 0), 1)

    def _fullness(self, line: _Line, waiting: list[_Line]) -> float:
        return min(sum(each.bytes for each in waiting), line.bytes * len(waiting)) / self._room

    def _waiting(self) -> list[_Line]:
        return [line for line in list(self._lines.values()) if line.jobs]

    def thin(self) -> list[Job]:
        """Where room or time is short, give up the turns that a later one in the line repeats."""
        dropped = []
        with self._changed:
            waiting = self._waiting()
            late = self.seconds() * 1.5 > self.deadline - time.monotonic()
            for line in waiting:
                if late or self._fullness(line, waiting) > _THIN_FROM:
                    dropped += self._thin(line, waiting, late)
        return dropped

    def _thin(self, line: _Line, waiting: list[_Line], late: bool) -> list[Job]:
        stitched = {job.conversation.key for job in line.jobs if job.exchange.continues}
        last = {job.conversation.key: job for job in line.jobs}
        kept, dropped = [], []
        for job in line.jobs:
            key = job.conversation.key
            later = last[key]
            longer = len(later.exchange.prompt.messages) > len(job.exchange.prompt.messages)
            covers = longer and later.conversation.trimmed <= job.conversation.trimmed
            if covers and key not in stitched and (late or self._fullness(line, waiting) > _THIN_FROM):
                dropped.append(job)
                line.bytes -= job.exchange.size
            else:
                kept.append(job)
        if late:  # Those that already have a trace end first.
            kept.sort(key=lambda job: self._first_seen.get(hash(job.subject[:2])) or 0)
        line.jobs = deque(kept)
        return dropped
