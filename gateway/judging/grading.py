"""Applying the graders to stored answers and their candidates."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from gateway.core.values import Json
from gateway.delivery.feedback import conversation_of
from gateway.judging import candidates, definitions
from gateway.judging.case import case_of
from gateway.judging.graders import Grade, Grader, grade
from gateway.loop.embedded import decisions, judging, reading
from gateway.loop.embedded.filters import carriers, in_group
from gateway.loop.embedded.tables import labels
from gateway.loop.embedded.values import no_such_trace
from gateway.loop.ranks import SCORED, WITHDRAWN
from gateway.store.database import Store

AUTHOR = "graders"


class Graded(NamedTuple):
    """What graders made of some traces, and what of that is not stored yet."""

    grades: dict[int, Grade]
    signals: list[tuple[int, Json]]
    #: A trace's number and id, a candidate's number, and its score.
    candidates: list[tuple[int, str, int, float | None]]

    def write(self, db: Connection, seqs: Collection[int]) -> None:
        """Of those traces alone."""
        there = decisions.lock(db, seqs)
        judging.add_signals(db, [each for each in self.signals if each[0] in there])
        for seq, trace_id, number, score in self.candidates:
            if seq in there:
                candidates.score(db, trace_id, number, "verifier", score, graded=score is not None)


def active(db: Connection) -> list[Grader]:
    return list(map(Grader, definitions.listed(db, "grader")))


def work_out(db: Connection, traces: Mapping[int, Json], number: int | None = None) -> Graded:
    """With a `number`, of the candidates only that one is graded."""
    graders = active(db)
    carrying = {
        label: set(db.scalars(carriers(in_group(label)).where(labels.c.trace.in_(traces))))
        for label in {each.record["label"] for each in graders} - {None}
    }
    others, graded = candidates.of(db, [trace["id"] for trace in traces.values()], number), Graded({}, [], [])
    for seq, trace in traces.items():
        its = [
            each
            for each in graders
            if each.record["deployment_id"] in (None, trace["deployment_id"])
            and seq in carrying.get(each.record["label"], (seq,))
        ]
        graded.grades[seq] = grade(its, case_of(trace))
        if news := _news(graded.grades[seq], trace["signals"]):
            graded.signals.append((seq, judging.as_signal(trace["id"], news)))
        for candidate in others[trace["id"]]:
            score = grade(its, case_of(trace, candidate)).score
            # Where no rule applies any more, their score goes, but not one that came with the candidate.
            if score != candidate["scores"].get("verifier") and (score is not None or "graded" in candidate):
                graded.candidates.append((seq, trace["id"], candidate["number"], score))
    return graded


def grade_stored(store: Store, seqs: Collection[int], number: int | None = None) -> Graded:
    with store.read() as db:
        graded = work_out(db, reading.load(db, seqs), number)
    if graded.signals or graded.candidates:
        with store.write() as db:
            graded.write(db, seqs)
    return graded


def add_candidate(store: Store, trace: Json, given: Json, redact: definitions.Redact) -> Json:
    """Redact, store and grade another answer to a trace's question. `given` fits `specs.Candidate`."""
    clean = candidates.redacted(given, redact, trace["deployment_id"], conversation_of(store.keyed, trace))
    with store.write() as db:
        seq = reading.number_of(db, trace["id"], lock=True)
        number = candidates.add(db, store.keyed, trace, clean)
    grade_stored(store, [seq], number)
    with store.read() as db:
        if not (found := candidates.of(db, [trace["id"]], number)[trace["id"]]):
            raise no_such_trace()
    return found[0]


def _news(given: Grade, signals: Sequence[Json]) -> Json | None:
    """The signal to add, unless the graders' last one says the same."""
    ours = {"source": "verifier", "author": AUTHOR}
    last = next((each for each in reversed(signals) if ours.items() <= each.items()), {})
    if given.score is None:  # The rules that scored it have been retired, and their score goes with them.
        return ours | {"verdict": WITHDRAWN} if last.get("verdict") == SCORED else None
    if (last.get("score"), last.get("results")) == given:
        return None
    return ours | {"verdict": SCORED, "score": given.score, "results": given.results}
