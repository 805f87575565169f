"""What an export holds meanwhile. It waits in a nameless temporary database, so memory doesn't grow."""

import hashlib
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gateway.datasets.conversations import Answer, Conversation, Trace
from gateway.datasets.options import Reason
from gateway.datasets.rivals import Rival
from gateway.datasets.rows import Example
from gateway.datasets.verdicts import Verdict, given, is_shared

_TABLES = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = OFF;
CREATE TABLE conversations (number INTEGER PRIMARY KEY, pickled);
CREATE TABLE verdicts (key INTEGER PRIMARY KEY, rank, closeness, at, fault, steps_fault, question, rival);
CREATE INDEX rivals ON verdicts (question, rank, closeness, at) WHERE rival IS NOT NULL;
CREATE TABLE corrections (question INTEGER PRIMARY KEY, rank, closeness, at, key);
CREATE TABLE rows (number INTEGER PRIMARY KEY, trace_id, created_at, position, question, key, good,
    rank, closeness, at, targets, tools, held, left_out);
CREATE TABLE lines (number INTEGER PRIMARY KEY, line, parts);
CREATE TABLE merged (trace_id, number, PRIMARY KEY (trace_id, number)) WITHOUT ROWID;
CREATE TABLE reasons (trace_id, reason);
"""
_IF_STRONGER = "WHERE (excluded.rank, excluded.closeness, excluded.at) > (rank, closeness, at)"
_TAKE = "ON CONFLICT DO UPDATE SET rank = excluded.rank, closeness = excluded.closeness, at = excluded.at"
_JUDGE = f"""INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?) {_TAKE},
    fault = excluded.fault, steps_fault = excluded.steps_fault, rival = excluded.rival {_IF_STRONGER}"""
_CORRECT = f"INSERT INTO corrections VALUES (?, ?, ?, ?, ?) {_TAKE}, key = excluded.key {_IF_STRONGER}"
#: What is said of the answer itself, unless a higher rank has written another answer to its question.
_AGAINST = """
SELECT rank, closeness, at, fault, steps_fault FROM verdicts WHERE key = :key UNION ALL
SELECT rank, closeness, at, 'duplicate', NULL FROM corrections WHERE question = :question AND key != :key
"""
_RIVAL = """SELECT rival FROM verdicts WHERE question = ? AND rival IS NOT NULL AND key != ? AND rank >= ?
    ORDER BY rank DESC, closeness DESC, at DESC LIMIT 1"""
_FOLD = """
UPDATE rows SET left_out = 'duplicate' WHERE number IN (
    SELECT number FROM (
        SELECT number, row_number() OVER (
            PARTITION BY question, {}
            ORDER BY rank DESC, closeness DESC, at DESC, targets DESC, created_at DESC, number
        ) AS place FROM rows WHERE left_out IS NULL
    ) WHERE place > 1
)
"""
#: An answer that another's row trains is not lost, and is lost only with that row.
_LEFT_OUT = """
WITH fates AS (
    SELECT trace_id, reason FROM reasons UNION ALL SELECT trace_id, left_out FROM rows WHERE left_out NOT NULL
)
SELECT coalesce((
    SELECT coalesce(left_out, 'merged') FROM merged JOIN rows USING (number)
    WHERE merged.trace_id = fates.trace_id AND (left_out IS NULL OR reason = 'merged') ORDER BY left_out
), reason) AS why, count() FROM fates GROUP BY why
"""
#: Oldest first, but those with tools lead: `datasets` takes a file's columns from its beginning.
_KEPT = "FROM rows WHERE left_out IS NULL AND held = ? ORDER BY tools DESC, created_at, position, number"


class Spool:
    def __init__(self) -> None:
        self.db = sqlite3.connect("")
        self.db.executescript(_TABLES)
        self.db.create_function("shuffled", 1, lambda text: hashlib.sha256(text.encode()).digest())

    def add(self, conversation: Conversation, *, with_rivals: bool = False) -> int:
        """Gives its number. They count from 1."""
        verdicts, corrections = [], []
        for trace in conversation.traces:
            for answer, verdict in given(trace) if trace.is_judged else ():
                if verdict and is_shared(answer, verdict):
                    is_bad = verdict.fault is Reason.REJECTED and verdict.teaches and answer.said.words
                    rival = pickle.dumps(Rival.of(conversation, trace)) if with_rivals and is_bad else None
                    faults = verdict.fault, verdict.steps_fault
                    verdicts.append((answer.key, *verdict.strength, *faults, answer.question, rival))
                    if answer is trace.correction and not trace.on_candidate:
                        corrections.append((answer.question, *verdict.strength, answer.key))
        self.db.executemany(_JUDGE, verdicts)
        if corrections:
            self.db.executemany(_CORRECT, corrections)
        added = self.db.execute("INSERT INTO conversations VALUES (NULL, ?)", (pickle.dumps(conversation),))
        return added.lastrowid or 0

    def conversations(self) -> Iterator[tuple[int, Conversation]]:
        for number, pickled in self.db.execute("SELECT * FROM conversations"):
            yield number, pickle.loads(pickled)

    def verdict_on(self, answer: Answer) -> Verdict | None:
        """The strongest in any conversation."""
        found = self.db.execute(_AGAINST, {"key": answer.key, "question": answer.question}).fetchall()
        if not found:
            return None
        rank, closeness, at, fault, steps_fault = max(found, key=lambda each: each[0])
        faults = (Reason(fault) if fault else None, Reason(steps_fault) if steps_fault else None)
        return Verdict((rank, closeness, at), *faults, teaches=False, borrowed=True)

    def rival_of(self, answer: Answer, lowest_rank: int) -> Rival | None:
        """The bad answer to its question that was judged most firmly."""
        found = self.db.execute(_RIVAL, (answer.question, answer.key, -lowest_rank)).fetchone()
        return pickle.loads(found[0]) if found else None

    def leave_out(self, trace: Trace, reason: Reason) -> None:
        self.db.execute("INSERT INTO reasons VALUES (?, ?)", (trace.id, reason))

    def add_row(self, example: Example, line: bytes, parts: object, *, held: bool) -> None:
        row, trace, answer, strength, merged, rival = example
        frozen = parts and pickle.dumps(parts)
        number = self.db.execute("INSERT INTO lines VALUES (NULL, ?, ?)", (line, frozen)).lastrowid
        calls = any(said.calls for said in row.messages)
        tools = 4 * (calls or row.tools.text != "[]") + 2 * calls + bool(row.rejected and row.rejected.calls)
        where = (number, trace.id, trace.created_at, answer.at, answer.question, answer.key)
        what = (row.good, *strength, len(row.targets), tools, held)
        self.db.execute(f"INSERT INTO rows VALUES ({'?, ' * 13}NULL)", where + what)
        for trace_id in [each.id for each in merged] + ([rival.origin["id"]] if rival else []):
            self.db.execute("INSERT OR IGNORE INTO merged VALUES (?, ?)", (trace_id, number))

    def fold(self) -> None:
        """Keep one verdict for an answer, and then one yes and one no for a question."""
        for column in ("key", "good"):
            self.db.execute(_FOLD.format(column))

    def sample(self, size: int) -> None:
        """Keep that many rows, drawn evenly, and the same ones each time."""
        order = "shuffled(trace_id || position || good)"
        spare = f"SELECT number FROM rows WHERE left_out IS NULL ORDER BY {order} LIMIT -1 OFFSET ?"
        self.db.execute(f"UPDATE rows SET left_out = 'not_sampled' WHERE number IN ({spare})", (size,))

    def left_out(self) -> Counter[Reason]:
        return Counter({Reason(reason): count for reason, count in self.db.execute(_LEFT_OUT)})

    def count(self, *, held: bool) -> int:
        return int(self.db.execute(f"SELECT count() {_KEPT}", (held,)).fetchone()[0])

    def rows(self, *, held: bool) -> Iterator[tuple[str, bytes, Any]]:
        """Each one's trace id, and the line and the parts that it was added with."""
        for number, trace_id in self.db.execute(f"SELECT number, trace_id {_KEPT}", (held,)):
            [(line, parts)] = self.db.execute("SELECT line, parts FROM lines WHERE number = ?", (number,))
            yield trace_id, line, parts and pickle.loads(parts)

    def close(self) -> None:
        self.db.close()
