"""A reward function for TRL's GRPOTrainer, from the graders and judges that judge the gateway's answers."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gateway import wire
from gateway.config import Config, load_config
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import definitions, grading, matching, rubrics, trust
from gateway.judging.case import Case
from gateway.judging.graders import grade
from gateway.models.client import CallFailed, Model
from gateway.models.judge_run import ask_judge
from gateway.models.pool import work_through

_AT_ONCE = 8


def reward(
    config: str | os.PathLike[str] | None = None,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    source: str | None = None,
    label: str | None = None,
    judge: str | None = None,
    model: str | None = None,
    upstream: str | None = None,
) -> Callable[..., list[float | None]]:
    """Gives a function for `GRPOTrainer(reward_funcs=...)`, which scores each completion from 0 to 1.

    The graders score it or, where none applies, a match with the row's `ground_truth` does. A row's `rubric`
    is put to a model, and the lower of the two scores counts. Where nothing can say, the reward is None.

    Args:
        config: The config file. By default, as for the command.
        data_dir: Overrides the config's.
        source: Also use the graders for this source.
        label: Also use the graders for this label.
        judge: Judge every row by this judge, in place of its own `rubric`.
        model: The model that judges. By default, the judge's own.
        upstream: The upstream that has that model.
    """
    settings = load_config(config and os.fspath(config), data_dir=data_dir and os.fspath(data_dir))
    with Backend(settings) as backend, backend.store.read() as db:
        backend.embedded()
        graders = [
            each
            for each in grading.active(db)
            if each.record["deployment_id"] in (None, source) and each.record["label"] in (None, label)
        ]
        named = definitions.find(db, "judge", judge) if judge else None
        if named and named["id"] in trust.distrusted(db):
            raise UserError("That judge disagrees with the reviewers. Change its rubric, or name another.")

    def loop_gateway(
        prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        def column(name: str) -> Sequence[Any]:
            return columns.get(name) or [None] * len(completions)

        rows = zip(prompts, completions, column("tools"), column("ground_truth"), strict=True)
        cases = [_case(*row) for row in rows]
        scores = [_matches(case) if (it := grade(graders, case).score) is None else it for case in cases]
        # No judge can lower a score of 0.
        asked = [
            named or _parsed(its) if score != 0 else None
            for its, score in zip(column("rubric"), scores, strict=True)
        ]
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
            judged = thread.submit(_judged, settings, asked, cases, model, upstream).result()
        for at, verdict in judged.items():
            graded = scores[at]
            scores[at] = verdict if verdict is None or graded is None else min(verdict, graded)
        return scores

    return loop_gateway


def _case(prompt: Any, completion: Any, tools: Any, ground_truth: Any) -> Case:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    *steps, last = [{"content": completion}] if isinstance(completion, str) else completion
    answer = {**last, "role": "assistant", "content": last.get("content") or ""}
    truth = None if ground_truth is None else str(ground_truth)
    return Case(answer, [*messages, *steps], _parsed(tools) or (), truth)


def _parsed(value: Any) -> Any:
    return wire.loads(value) if value and isinstance(value, str) else value


def _matches(case: Case) -> float | None:
    if not case.ground_truth:
        return None
    return float(not matching.difference({"content": case.ground_truth}, case.answer))


def _judged(
    config: Config, asked: list[Json | None], cases: list[Case], model: str | None, upstream: str | None
) -> dict[int, float | None]:
    todo = [(at, rubric, model or rubric.get("model")) for at, rubric in enumerate(asked) if rubric]
    if not all(name for *_, name in todo):
        raise UserError("The judge names no model. Give one, as in reward(model=...).")
    models = {name: Model(config, str(name), upstream) for name in {name for *_, name in todo}}
    scores: dict[int, float | None] = {}

    async def judge(item: tuple[int, Json, Any]) -> str | None:
        at, rubric, name = item
        try:
            scores[at] = (await ask_judge(models[name], rubric | {"write_gold": False}, cases[at])).overall
        except (CallFailed, rubrics.BadVerdict) as error:
            scores[at] = None
            return str(error)
        return None

    work_through(todo, judge, concurrency=_AT_ONCE, models=models.values())
    return scores
