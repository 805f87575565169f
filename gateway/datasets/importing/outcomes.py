"""Each record is read into an entry, with the earlier turns that it names, or found at fault."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gateway import wire
from gateway.core.errors import Refusal
from gateway.core.values import DAY
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.datasets.importing.records import Groups, Record
from gateway.datasets.importing.rows import Entry, entry_of

READY, IMPORTED, PRESENT = "would_import", "imported", "already_present"
_KIND = "responses"


class Outcome(NamedTuple):
    record: Record
    #: READY, IMPORTED or PRESENT; or why it is left out, or could not be redacted.
    result: str | Fault | Refusal
    #: None if it can't be read.
    entry: Entry | None = None
    trace_id: str = ""

    @property
    def unread(self) -> frozenset[str]:
        return self.record.unread | self.entry.unread if self.entry else frozenset()


class _Unseen(Exception):
    """It holds the id of a response that has not come yet."""


def read(records: Iterable[Record], bounds: wire.Bounds, retention_days: float) -> Iterator[Outcome]:
    """One for each, in order, except that a turn waits for its `previous_response_id`."""
    oldest = time.time() - retention_days * DAY
    with Groups() as groups:
        for record in records:
            for outcome in _with_followers(record, groups, bounds):
                created_at = outcome.entry and outcome.entry.created_at
                expired = created_at and created_at < oldest
                yield outcome._replace(result=Fault.PAST_RETENTION) if expired else outcome
        for waiting in groups.read("part = 'follower'"):
            yield Outcome(waiting.row, Fault.MISSING_HISTORY)


def _with_followers(record: Record, groups: Groups, bounds: wire.Bounds) -> Iterator[Outcome]:
    """Logs often list the newest first, so a response may free the turns that follow it."""

    def earlier(response_id: str) -> Entry:
        for found in groups.named(_KIND, response_id).part("response"):
            entry: Entry = found.row
            return entry
        raise _Unseen(response_id)

    ready = [record]
    while ready:
        record = ready.pop()
        try:
            entry = entry_of(record.row, bounds, earlier)
        except _Unseen as unseen:
            groups.add(Record("", record, _KIND), unseen.args[0], "follower")
        except BadRow as bad:
            yield Outcome(record, bad.fault)
        else:
            yield Outcome(record, READY, entry)
            if entry.response_id:
                groups.add(Record("", entry, _KIND), entry.response_id, "response")
                ready += (each.row for each in groups.named(_KIND, entry.response_id).pop("follower")[::-1])
