"""`sample`: asking a model for other answers to stored questions."""

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from gateway.core.errors import Refusal
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import candidates, grading, stored
from gateway.judging.case import case_of
from gateway.judging.definitions import Redact
from gateway.loop.embedded import reading
from gateway.models.client import CallFailed, Model
from gateway.models.pool import Tally, work_through


class Sampling(Tally):
    """It brings each trace up to `each` candidates from the model, so a second run only asks for the rest."""

    def __init__(self, backend: Backend, model: Model, query: Json, each: int, limit: int | None) -> None:
        super().__init__()
        self._store, self._model = backend.store, model
        self._wanted = array("q", islice(_lacking(backend, query, model.name, each), limit))
        self.calls = len(self._wanted)

    def run(self, redact: Redact, concurrency: int, progress: Callable[[], None]) -> None:
        sample = partial(self._sample, redact)
        work_through(
            self._wanted, sample, concurrency=concurrency, models=[self._model], tick=progress, tally=self
        )

    async def _sample(self, redact: Redact, seq: int) -> str | None:
        with self._store.read() as db:
            if not (trace := reading.load(db, [seq]).get(seq)):
                return None
        case, form = case_of(trace), (trace.get("metadata") or {}).get("response_format")
        try:
            answer, cut, _ = await self._model.ask(case.prompt, case.tools, response_format=form)
            if cut:
                return f"The length limit cut an answer of {self._model}."
            given = {"completion": answer["content"], "tool_calls": answer.get("tool_calls", [])}
            grading.add_candidate(self._store, trace, given | {"model": self._model.name}, redact)
        except (CallFailed, Refusal) as error:
            return str(error)
        return None


def _lacking(backend: Backend, query: Json, model: str, each: int) -> Iterator[int]:
    """A trace's number, once for each candidate that it lacks."""
    for ids in stored.newest(backend, query):
        with backend.store.read() as db:
            had = candidates.of(db, ids.values())
        for seq, trace_id in ids.items():
            ours = sum(it["model"] == model for it in had[trace_id])
            yield from [seq] * min(each - ours, candidates.MOST - len(had[trace_id]))
