"""The routes for graders, candidates, judges and the review queue."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from gateway.api.serving import ApiCall
from gateway.api.traces import filters_in
from gateway.core.errors import Refusal
from gateway.core.values import Json
from gateway.delivery.feedback import conversation_of, locate, read
from gateway.judging import candidates, definitions, grading, quality, queue, rubrics, runs, trust
from gateway.judging.case import case_of
from gateway.judging.graders import Grader, grade
from gateway.loop.embedded import filters, reading
from gateway.loop.embedded.values import invalid, no_such_trace
from gateway.models.client import CallFailed, Model, UpstreamUnusable
from gateway.models.judge_run import ask_judge
from gateway.models.pool import work_through

#: A page of work ends early once it is this large.
_WORK_BYTES = 16 << 20
#: Somebody waits for a trial, so it doesn't sit out an upstream's pauses as a run does.
_TRIAL_SECONDS = 90


def define(kind: definitions.Kind, call: ApiCall) -> Json:
    return {kind: definitions.add(call.store, kind, definitions.redacted(kind, call.body, call.redact))}


def retire(kind: definitions.Kind, call: ApiCall) -> Json:
    return {"deleted": True, kind: definitions.retire(call.store, kind, call.id)}


def try_grader(call: ApiCall) -> Json:
    grader = Grader(definitions.redacted("grader", call.body, call.redact))
    traces = _newest(call, grader.record, _limit(call, 10))
    return {"items": [{"trace_id": it["id"], **grade([grader], case_of(it)).as_json()} for it in traces]}


def list_graders(call: ApiCall) -> Json:
    with call.store.read() as db:
        return {"graders": definitions.listed(db, "grader")}


def grade_trace(call: ApiCall) -> Json:
    trace_id = locate(call.backend, call.id).id
    with call.store.read() as db:
        seq = reading.number_of(db, trace_id)
    if not (given := grading.grade_stored(call.store, [seq]).grades.get(seq)):
        raise no_such_trace()
    return given.as_json()


def add_candidate(call: ApiCall) -> Json:
    trace = read(call.backend, call.id)
    return {"candidate": grading.add_candidate(call.store, trace, call.body, call.redact)}


def list_candidates(call: ApiCall) -> Json:
    trace_id = locate(call.backend, call.id).id
    with call.store.read() as db:
        return {"candidates": candidates.of(db, [trace_id])[trace_id]}


def try_judge(call: ApiCall) -> Json:
    judge = definitions.redacted("judge", call.body, call.redact)
    if not judge["model"]:
        raise invalid("model: name the model to ask.")
    traces = list(_newest(call, judge["selection"], _limit(call, 3, 10)))
    model, items = Model(call.config, judge["model"]), {it["id"]: {"trace_id": it["id"]} for it in traces}

    async def ask_about(trace: Json) -> None:
        item = items[trace["id"]]
        try:
            verdict = await asyncio.wait_for(ask_judge(model, judge, case_of(trace)), _TRIAL_SECONDS)
        except (CallFailed, rubrics.BadVerdict) as error:
            item["error"] = str(error)
        except TimeoutError:
            item["error"] = f"{model} gave no answer within {_TRIAL_SECONDS} seconds."
        else:
            about = trace["deployment_id"], conversation_of(call.store.keyed, trace)
            texts = call.redact({"reason": verdict.reason} if verdict.reason else {}, *about)
            item.update(texts, score=verdict.overall, scores=verdict.scores)

    try:
        work_through(traces, ask_about, concurrency=len(traces), models=[model])
    except UpstreamUnusable as error:
        raise Refusal(502, "UPSTREAM_UNUSABLE", str(error)) from None
    return {"items": list(items.values()), "cost": model.usage.cost}


def list_judges(call: ApiCall) -> Json:
    with call.store.read() as db:
        return {"judges": trust.judges(db)}


def start_run(call: ApiCall) -> Json:
    with call.store.read() as db:
        judge = definitions.find(db, "judge", call.id)
    return {"run": runs.start(call.backend, judge, call.body["limit"] or _limit(call, 0, 10**9) or None)}


def get_run(call: ApiCall) -> Json:
    return {"run": runs.read(call.store, call.id)[0]}


def work(call: ApiCall) -> Json:
    run, judge = runs.read(call.store, call.id)
    limit, items, size = _limit(call, 20), [], 0
    if run["status"] == "open" and not run["model"] and runs.hold(call.store, run["id"], None):
        for item in islice(runs.waiting(call.store, run["id"]), limit):
            items.append({"trace_id": item.trace["id"], "prompt": rubrics.prompt(judge, item.case)})
            if (size := size + len(items[-1]["prompt"])) > _WORK_BYTES:
                break
    return {"items": items, "run": run}


def verdicts(call: ApiCall) -> Json:
    return runs.take_verdicts(call.store, call.id, call.redact, **call.body)


def take_from_queue(call: ApiCall) -> Json:
    if len(seat := call.query.get("seat", "")) > 64 or not seat.isprintable():
        raise invalid("seat: write up to 64 characters.")
    return {"items": queue.take(call.store, call.caller.name, _limit(call, 20), seat)}


def skip(call: ApiCall) -> Json:
    return {"skipped": queue.skip(call.store, call.caller.name, call.id)}


def estimate_quality(call: ApiCall) -> Json:
    query = filters_in(call, paged=False, beside=("by",))
    if query.get("q"):
        raise invalid("q: quality can't be narrowed by a search. Use a label.")
    return quality.quality(call.backend, query, call.query.get("by"))


def _newest(call: ApiCall, scope: Json, limit: int) -> Iterator[Json]:
    """The answers to try a grader or a judge on."""
    return islice(call.backend.loop.walk({name: scope[name] for name in ("deployment_id", "label")}), limit)


def _limit(call: ApiCall, default: int, most: int = filters.MAX_PAGE) -> int:
    return min(filters.whole(call.query, "limit", least=1) or default, most)
