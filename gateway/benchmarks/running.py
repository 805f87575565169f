"""`benchmark run`: asking two models a benchmark's questions, and scoring what they answer."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select

from gateway.benchmarks import records, report, results
from gateway.benchmarks.pinning import EXACT
from gateway.benchmarks.questions import Question, with_placeholders
from gateway.benchmarks.results import CANDIDATE, INCUMBENT, SIDES, Result
from gateway.core.errors import UserError
from gateway.core.reasons import Skip
from gateway.core.values import Json
from gateway.datasets import frozen
from gateway.datasets.frozen import Thawed
from gateway.delivery.backend import Backend
from gateway.judging import matching, rubrics, runs, tables
from gateway.judging.case import Case, answer_of
from gateway.judging.definitions import Redact
from gateway.models.client import CallFailed, Model, Reply, Usage
from gateway.models.judge_run import MAX_TOKENS
from gateway.models.pool import work_through
from redaction import RedactionError

#: The model's own doing, so it is scored as an empty answer. Any other failure is tried again.
_NO_ANSWER = (Skip.EMPTY, Skip.INCOMPLETE, Skip.CONTENT_FILTER)
_ELSEWHERE = "Another `benchmark run` is doing this very run. Let it finish."


class Contest(NamedTuple):
    candidate: Model
    #: Without one, the recorded answers stand for it.
    incumbent: Model | None
    #: None for the exact check.
    judge: Model | None
    #: A system prompt for the candidate, in place of the recorded one. It is raw, and never stored.
    system: str | None = None

    @property
    def models(self) -> list[Model]:
        return [each for each in self if isinstance(each, Model)]


class BenchmarkRun:
    """It finishes the last run of the same contest if that has no score, and else starts one."""

    def __init__(self, backend: Backend, benchmark: Json, contest: Contest) -> None:
        self._backend, self._store = backend, backend.store
        self._benchmark, self._contest = benchmark, contest
        self._models = {CANDIDATE: contest.candidate, INCUMBENT: contest.incumbent}
        self._key = self._store.keyed.digest("contest", *map(str, contest))
        self._holder = secrets.token_hex(8)
        with self._store.read() as db:
            self.resumed = self._unfinished(db)
            had = results.of_run(db, self.resumed["id"]) if self.resumed else {}
            self._waiting = [ordinal for ordinal, _ in records.items(db, benchmark["id"])]
        if not self._waiting:
            raise UserError("Erasures have taken every row of this benchmark. Retire it, and create another.")
        steps = [side for side in SIDES if self._models[side]]
        steps += [f"{CANDIDATE}/{first}" for first in SIDES] * bool(contest.judge)
        self.calls = sum(at not in had or step not in had[at].steps for at in self._waiting for step in steps)
        self.failures = Counter[str]()
        self.done = 0

    def run(self, redact: Redact, concurrency: int, progress: Callable[[], None]) -> Json:
        self._redact, self._run = redact, self._take()

        def tick() -> None:
            if not runs.hold(self._store, self._run["id"], self._holder):
                raise UserError(_ELSEWHERE)
            progress()

        stopped, models = None, self._contest.models
        try:
            work_through(self._waiting, self._score, concurrency=concurrency, models=models, tick=tick)
        except BaseException as error:
            stopped = str(error) if isinstance(error, UserError) else "It was stopped."
            raise
        finally:
            if stopped != _ELSEWHERE:
                with self._store.write(alone=True) as db:
                    records.amend(db, self._run, **report.outcome(db, self._benchmark, self._run, stopped))
                runs.release(self._store, self._run["id"], self._holder)
        with self._store.read() as db:
            return report.run(db, records.find(db, records.RUN, self._run["id"]))

    def _unfinished(self, db: Connection) -> Json | None:
        earlier = records.listed(db, records.RUN, self._benchmark["id"])
        return next((run for run in earlier if run["contest"] == self._key and run["status"] != "done"), None)

    def _take(self) -> Json:
        store, benchmark, held = self._store, self._benchmark, tables.runs.c
        with store.write(alone=True) as db:
            if not (run := self._unfinished(db)):
                run = records.add(db, records.RUN, benchmark["id"], self._record())
                row = {"id": run["id"], "judge": benchmark["id"], "created_at": time.time(), "held_until": 0}
                db.execute(insert(tables.runs).values(row))
            first_seen = db.scalar(select(held.held_until).where(held.id == run["id"]))
        # One that was killed a moment ago looks alive, until its hold runs out without being renewed.
        while not runs.hold(store, run["id"], self._holder):
            with store.read() as db:
                if db.scalar(select(held.held_until).where(held.id == run["id"])) != first_seen:
                    raise UserError(_ELSEWHERE)
            time.sleep(0.2)
        with store.write(alone=True) as db:
            run = records.find(db, records.RUN, run["id"])
            return records.amend(db, run, status="open", status_reason=None, finished_at=None)

    def _record(self) -> Json:
        def ref(model: Model | None) -> Json:
            name, upstream = (model.name, model.upstream.name) if model else (report.RECORDED, None)
            return {"kind": "deployment", "name": name, "deployment_id": upstream, "model_version": None}

        its_id, contest = f"brun_{secrets.token_hex(8)}", self._contest
        return {
            "id": its_id,
            "run_id": its_id,
            "status": "open",
            "contest": self._key,
            "benchmark_id": self._benchmark["id"],
            "benchmark_name": self._benchmark["name"],
            **{f"{side}_ref": ref(model) for side, model in self._models.items()},
            "judge_model": contest.judge and contest.judge.name,
            "new_system_prompt": contest.system is not None,
        }

    async def _score(self, ordinal: int) -> str | None:
        """Gives the reason if it fails. The row is read just now, so that it has not been erased."""
        with self._store.read() as db:
            pinned, had = (frozen.stored(db, it["id"], ordinal) for it in (self._benchmark, self._run))
        if not pinned:
            return None
        thawed, steps = Thawed.of(pinned), Result.of(had).steps
        code = "unprepared"

        def keep(*new: Json) -> None:
            results.keep(self._store, self._run, ordinal, new)
            steps.update((each["step"], each) for each in new)

        try:
            # By turns, since the second call may find a warm connection, or its prompt cached.
            for side in SIDES if ordinal % 2 else SIDES[::-1]:
                if side not in steps:
                    code = f"{side}_unanswered"
                    keep(await self._answer(side, thawed))
            code = "scorer_failed"
            for first in SIDES:
                if self._contest.judge and f"{CANDIDATE}/{first}" not in steps:
                    keep(*await self._judged(self._contest.judge, first, thawed, steps))
        except (CallFailed, rubrics.BadVerdict, RedactionError) as error:
            why = "The redactor failed on an answer." if isinstance(error, RedactionError) else str(error)
            results.keep(self._store, self._run, ordinal, failure={"error": why, "error_code": code})
            self.failures[why] += 1
            return why
        return None

    async def _answer(self, side: str, thawed: Thawed) -> Json:
        """It is scored as it came, with its surrogates, and then redacted."""
        system, model = None, self._models[side]
        if side == CANDIDATE and self._contest.system is not None:
            # Under the row's own placeholders, so that the app's details keep their surrogates.
            clean = self._redacted(thawed, correction=self._contest.system)
            thawed.conversation.notes.update(clean.get("metadata", {}).get("placeholders", {}))
            system = thawed.messages.read({"role": "system", "content": clean["correction"]})
        cast = thawed.cast(self._backend)
        question = Question.of(thawed, cast, system)
        if model:
            given, cut, usage = await self._ask(model, question, thawed.body["metadata"])
            kept = with_placeholders(given, cast)
            clean = self._redacted(thawed, correction=kept["content"], tool_calls=kept.get("tool_calls"))
            text, calls = clean.get("correction", ""), clean.get("tool_calls")
        else:
            given, cut, usage = question.recorded, False, _recorded(thawed.body)
            kept = Question.of(thawed).recorded
            text, calls = kept["content"], kept.get("tool_calls")
        step = {"step": side, "completion": text, "tool_calls": calls, "cut": cut, "usage": usage._asdict()}
        if not self._contest.judge and question.right:
            difference = matching.difference(question.right, given)
            step |= {"scores": {EXACT: float(not difference)}, "reason": difference}
        return step

    async def _ask(self, model: Model, question: Question, metadata: Json) -> Reply:
        settings = {name: self._benchmark["decoding"][name] for name in ("temperature", "max_tokens")}
        settings["response_format"] = metadata.get("response_format")
        try:
            reply = await model.ask(question.prompt, question.tools, **settings)
        except CallFailed as error:
            if error.reason not in _NO_ANSWER:
                raise
            # It may have been billed, as when reasoning took all its tokens.
            reply = Reply({"role": "assistant", "content": ""}, True, Usage(cost=None))
        self.done += 1
        return reply

    async def _judged(self, judge: Model, first: str, thawed: Thawed, steps: dict[str, Json]) -> list[Json]:
        """The judge reads what is stored, so nothing that a model let slip is sent on."""
        rubric = {name: self._benchmark[f"judge_{name}"] for name in ("instructions", "dimensions")}
        question, order = Question.of(thawed), SIDES if first == CANDIDATE else SIDES[::-1]
        one, other = (answer_of(steps[side]) for side in order)
        # Shown as the right answer, the recorded one would be its own yardstick.
        is_own = not self._contest.incumbent and question.right == question.recorded
        right = report.as_text(question.right) if question.right and not is_own else None
        case = Case(one, question.prompt, question.tools, right)
        prompt = [{"role": "user", "content": rubrics.pair_prompt(rubric, case, other)}]
        reply = await judge.ask(prompt, temperature=0, max_tokens=MAX_TOKENS)
        verdicts = rubrics.read(rubric, reply.answer["content"], [case, other], sides=("a", "b"))
        self.done += 1
        ours, theirs = (
            {"step": f"{side}/{first}", "scores": it.scores} | self._redacted(thawed, reason=it.reason)
            for side, it in zip(order, verdicts, strict=True)
        )
        return [ours | {"usage": reply.usage._asdict()}, theirs]

    def _redacted(self, thawed: Thawed, **texts: Any) -> Json:
        given = {name: text for name, text in texts.items() if text}
        return given and self._redact(given, thawed.conversation.source, thawed.conversation.key)


def _recorded(body: Json) -> Usage:
    """What the answer took when it was given."""
    its = body["recorded"]
    tokens, took = (its["prompt_tokens"] or 0, its["completion_tokens"] or 0), its["latency_ms"]
    return Usage(*tokens, its["cost"], (took or 0) / 1000, int(took is not None))
