"""Judging new traces. They wait for it in the store, so neither a kill nor a slow rule loses one."""

import threading
import time
from contextlib import suppress

from gateway.core.errors import StoreUnavailable
from gateway.core.logs import log_fault
from gateway.judging import behaviour
from gateway.loop.embedded import arriving, judging, reading
from gateway.store import sql
from gateway.store.database import Store

_AT_ONCE = 100
#: A batch costs little more than one trace, so steady traffic is gathered for longer than a lone call.
_LEAST_PAUSE_SECONDS, _MOST_PAUSE_SECONDS = 0.1, 4
#: For what another process has left.
_LOOK_SECONDS = 10
#: It rests this many times as long as it has worked, which leaves most of the core to capture.
_REST = 3

_WAITING = f"SELECT trace, fork FROM loop_arrivals ORDER BY trace LIMIT {_AT_ONCE}"
_TAKE = "DELETE FROM loop_arrivals WHERE trace IN (...) RETURNING trace"


def examine(store: Store) -> int:
    """Judge some of the traces that wait, and give their number."""
    with store.read() as db:
        if not (forks := dict(sql.run(db, _WAITING))):
            return 0
        seqs = next(reading.in_portions(db, list(forks)))
        traces = reading.load(db, seqs)
        graded = None
        if sql.run(db, arriving.ANY_GRADER):
            from gateway.judging import grading  # It brings pydantic, which a worker otherwise does without.

            graded = grading.work_out(db, traces)
    signals = [(seq, signal) for seq, trace in traces.items() if (signal := behaviour.stuck(trace))]
    with store.write(alone=any(map(forks.get, seqs))) as db:
        # Whoever deletes them is the one to write, should two replicas have read the same.
        taken = {seq for (seq,) in sql.run_for_all(db, _TAKE, seqs)}
        if graded:
            graded.write(db, taken)
        judging.add_signals(db, [each for each in signals if each[0] in taken])
        for seq in taken:
            if forks[seq]:
                judging.add_signals(db, list(behaviour.at_fork(db, seq, forks[seq])))
    return len(seqs)


def examine_all(store: Store, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with suppress(StoreUnavailable):
        while time.monotonic() < deadline and examine(store):
            pass


def keep_examining(store: Store, committed: threading.Event, stop: threading.Event) -> None:
    while not stop.is_set():
        committed.clear()
        began, count = time.thread_time(), 0
        try:
            count = examine(store)
        except StoreUnavailable:
            pass
        except Exception as error:
            log_fault("judging new traces", error)
        gathering = min(_LEAST_PAUSE_SECONDS * 4 * count, _MOST_PAUSE_SECONDS) * (count < _AT_ONCE)
        stop.wait(max((time.thread_time() - began) * _REST, gathering))
        if not count:
            committed.wait(_LOOK_SECONDS)
