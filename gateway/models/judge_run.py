"""`judge run`: a judge's run, with the gateway asking the model itself."""

import secrets
from collections.abc import Callable
from itertools import islice

from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import rubrics, runs
from gateway.judging.case import Case
from gateway.judging.definitions import Redact
from gateway.models.client import CallFailed, Model
from gateway.models.pool import Tally, work_through

#: Enough for a reasoning model. It only bounds what one that rambles can cost.
MAX_TOKENS = 4096


async def ask_judge(model: Model, rubric: Json, case: Case) -> rubrics.Verdict:
    """Raises CallFailed or BadVerdict."""
    prompt = [{"role": "user", "content": rubrics.prompt(rubric, case)}]
    reply = await model.ask(prompt, temperature=0, max_tokens=MAX_TOKENS)
    return rubrics.read(rubric, reply.answer["content"], case)[0]


class JudgeRun(Tally):
    def __init__(self, backend: Backend, judge: Json, model: Model, limit: int | None) -> None:
        super().__init__()
        self._backend, self._judge, self._model = backend, judge, model
        self._store, self._holder = backend.store, secrets.token_hex(8)
        #: The run that was cut short, if there is one to finish.
        self.resumed = runs.cut_short(backend.store, judge, model.name)
        self.calls = self.resumed["pending"] if self.resumed else runs.count_unclaimed(backend, judge, limit)
        self.calls = min(self.calls, limit or self.calls)

    def run(self, redact: Redact, concurrency: int, progress: Callable[[], None]) -> Json:
        """Each verdict is stored as it comes, so whatever ends this, the next run goes on from there."""
        store = self._store
        run = self.resumed or runs.start(
            self._backend, self._judge, self.calls, self._model.name, self._holder
        )

        def tick() -> None:
            if not runs.hold(store, run["id"], self._holder):
                raise UserError("Another `judge run` has taken this run over. Let that one finish.")
            progress()

        async def judge(item: runs.Item) -> str | None:
            try:
                verdict = await ask_judge(self._model, self._judge, item.case)
                runs.record(store, run, self._judge, item, verdict, redact)
            except (CallFailed, rubrics.BadVerdict) as error:
                runs.fail(store, run["id"], item, str(error))
                return str(error)
            return None

        items = islice(runs.waiting(store, run["id"]), self.calls)
        try:
            work_through(items, judge, concurrency=concurrency, models=[self._model], tick=tick, tally=self)
        finally:
            runs.release(store, run["id"], self._holder)
        return runs.read(store, run["id"])[0]
