"""Storing captured traces. For the embedded loop that is their delivery; for a hosted one they are queued."""

import time
from collections import Counter
from collections.abc import Sequence
from math import inf

from sqlalchemy import Connection

from gateway.config import Config
from gateway.core.keyed import Keyed
from gateway.core.reasons import Outcome, Skip
from gateway.core.trace import Trace
from gateway.delivery import outbox
from gateway.loop.embedded import recording
from gateway.store import sql, tallies

_SETTLED = "SELECT id FROM samples WHERE id IN (...)"


class Committer:
    def __init__(self, config: Config, keyed: Keyed) -> None:
        self._config = config
        self._keyed = keyed
        self._outbox_bytes = 0
        self._measured_at = -inf

    def add(self, db: Connection, traces: Sequence[Trace]) -> list[Skip | None]:
        """For each, why it was not stored. A repeat adds nothing. The caller has checked the tombstones."""
        if not traces:
            return []
        return self._queue(db, traces) if self._config.loop else self._record(db, traces)

    def _record(self, db: Connection, traces: Sequence[Trace]) -> list[Skip | None]:
        settled = {row[0] for row in sql.run_for_all(db, _SETTLED, [each.sample_id for each in traces])}
        fresh = [each for each in traces if each.sample_id not in settled]
        batch = [recording.read(self._keyed, each.body) for each in fresh]
        counts, reasons = Counter[Outcome](), {}
        for trace, receipt in zip(fresh, recording.record(db, self._keyed, batch), strict=True):
            if reason := receipt.declined:
                reasons[trace.sample_id] = Skip.LOOP_SAMPLED_OUT if reason is Skip.SAMPLED_OUT else reason
            elif not receipt.repeated:
                counts.update((trace.subject.source, way, "") for way in ("captured", "delivered"))
        tallies.add(db, counts, in_metrics=True)
        return [reasons.get(each.sample_id) for each in traces]

    def _queue(self, db: Connection, traces: Sequence[Trace]) -> list[Skip | None]:
        fitting = [self._take_room(db, len(each.body)) for each in traces]
        outbox.add_traces(db, [each for each, fits in zip(traces, fitting, strict=True) if fits])
        return [None if fits else Skip.OUTBOX_FULL for fits in fitting]

    def _take_room(self, db: Connection, size: int) -> bool:
        # Between measurements the sum only grows, so it is measured sooner when it says "full".
        limit = self._config.limits.outbox_bytes
        if time.monotonic() - self._measured_at > (0.2 if self._outbox_bytes + size > limit else 5):
            self._outbox_bytes, self._measured_at = outbox.depth(db).bytes, time.monotonic()
        fits = self._outbox_bytes + size <= limit
        self._outbox_bytes += size * fits
        return fits
