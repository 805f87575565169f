"""What became of a sample. One in the embedded loop needs no row in `samples`: its trace has its id."""

import time
from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from gateway.core.sample_id import ON_ITS_WAY_SECONDS, issued_at
from gateway.store import sql

#: The `reason` of a sample that was erased.
ERASED = "erased"

_CLOCK_SKEW_SECONDS = 300
_BOTH = """
    SELECT DISTINCT {} FROM (
        SELECT id, source, conversation FROM samples WHERE state != 'skipped'
        UNION ALL SELECT id, source, conversation FROM loop_traces
    ) AS stored WHERE {} IN (...)"""
_NOTE = "INSERT INTO samples (id, source, state, reason, expires_at) VALUES ... ON CONFLICT DO NOTHING"


def captured(db: Connection, sample_ids: Collection[str]) -> set[str]:
    return {each for (each,) in sql.run_for_all(db, _BOTH.format("id", "id"), sample_ids)}


def begun(db: Connection, conversations: Collection[str]) -> set[tuple[str, str]]:
    """The (source, key) of those that have a captured turn."""
    found = sql.run_for_all(db, _BOTH.format("source, conversation", "conversation"), conversations)
    return {(source, key) for source, key in found}


def may_yet_arrive(sample_id: str) -> bool:
    issued = issued_at(sample_id)
    return issued is not None and -_CLOCK_SKEW_SECONDS < time.time() - issued < ON_ITS_WAY_SECONDS


def note_erased(db: Connection, ids: Iterable[str]) -> None:
    """So that feedback doesn't wait for these samples, and no worker that still has one stores it."""
    _note(db, "dropped", [(each, "", ERASED) for each in ids if may_yet_arrive(each)])


def note_skipped(db: Connection, skipped: Iterable[tuple[str, str, str]]) -> None:
    """Each is a sample id, its source and the reason."""
    _note(db, "skipped", skipped)


def _note(db: Connection, state: str, ended: Iterable[tuple[str, str, str]]) -> None:
    expires_at = time.time() + ON_ITS_WAY_SECONDS
    sql.run_for_all(db, _NOTE, [(its_id, source, state, why, expires_at) for its_id, source, why in ended])
