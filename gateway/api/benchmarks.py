"""The SDK's routes for benchmarks and their runs."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gateway.api import bodies
from gateway.api.serving import ApiCall
from gateway.benchmarks import pinning, records, report
from gateway.benchmarks.results import SIDES
from gateway.core.values import Json
from gateway.datasets.serving import elsewhere
from gateway.loop.embedded import filters
from gateway.loop.embedded.values import invalid

_FLAG = {"true": True, "false": False}
#: By which a run's rows may be chosen, with what each word means.
_FACETS: dict[str, Mapping[str, object]] = {
    "winner": {"candidate": "candidate", "serving": "incumbent", "tie": "tie"},
    "status": {"scored": "done", "failed": "failed"},
    "candidate_passed": _FLAG,
    "incumbent_passed": _FLAG,
    "has_reference": _FLAG,
}


class Source(bodies.Body):
    kind: Literal["traces"]
    trace_ids: list[Annotated[str, Field(min_length=1, max_length=256)]]


class Benchmark(bodies.Body):
    name: str
    source: Source
    check: Literal["judge", "exact"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _leaves_the_judge_alone(cls, given: Any) -> Any:
        for name in ("judge_id", "judge_model", "max_tokens", "per_run_ceiling_cents"):
            if name in given:
                raise ValueError(f"leave out `{name}`. `loop-gateway benchmark create` can choose a judge")
        return given


class Retirement(bodies.Body):
    #: The SDK may send it. It is free text, and is not kept.
    reason: str | None = None


def create(call: ApiCall) -> Json:
    given = call.body
    wanted = pinning.Wanted(given["name"], given.get("check", "judge"), given["source"]["trace_ids"])
    return {"benchmark": elsewhere(pinning.create, call.backend, wanted, call.caller.name)}


def retire(call: ApiCall) -> Json:
    return {"benchmark": records.retire(call.store, call.id, call.caller.name)}


def list_benchmarks(call: ApiCall) -> Json:
    status = _choice(call.query, "status", {"active": "active", "retired": "retired"})
    with call.store.read() as db:
        every = (each for each in records.listed(db, records.BENCHMARK) if status in (None, each["status"]))
        found = _page(call, "benchmarks", every)
        return found | {"benchmarks": [records.shown(db, each) for each in found["benchmarks"]]}


def get(call: ApiCall) -> Json:
    with call.store.read() as db:
        return {"benchmark": records.shown(db, records.find(db, records.BENCHMARK, call.id))}


def items(call: ApiCall) -> Json:
    with call.store.read() as db:
        its_id = records.find(db, records.BENCHMARK, call.id)["id"]
        return _page(call, "items", report.pinned_items(db, its_id))


def history(call: ApiCall) -> Json:
    if call.query.get("pipeline"):
        raise invalid("`pipeline` belongs to the hosted loop's pipelines. Leave it out.")
    with call.store.read() as db:
        its_id = records.find(db, records.BENCHMARK, call.id)["id"]
        return _page(call, "points", report.history(db, its_id)) | {"benchmark_id": its_id}


def get_run(call: ApiCall) -> Json:
    with call.store.read() as db:
        return {"benchmark_run": report.run(db, records.find(db, records.RUN, call.id))}


def run_items(call: ApiCall) -> Json:
    text = call.query.get("q", "").casefold()
    wanted = {name: _choice(call.query, name, its) for name, its in _FACETS.items() if call.query.get(name)}
    by_change = _choice(call.query, "sort", {"score_change": True})
    if "q" in call.query and not 2 <= len(text) <= 200:
        raise invalid("q: write 2 to 200 characters.")
    with call.store.read() as db:
        every = report.run_items(db, records.find(db, records.RUN, call.id))
        chosen = [each for each in every if wanted.items() <= _facets(each).items()]
    found = [each for each in chosen if not text or text in _words(each).casefold()]
    if by_change:
        found.sort(key=lambda e: e["incumbent"]["score"] - e["candidate"]["score"] if e["winner"] else 2)
    return _page(call, "items", found) | {"searched": len(chosen) if text else None}


def _page(call: ApiCall, name: str, every: Iterable[Json]) -> Json:
    found, (limit, offset) = list(every), filters.paging(call.query)
    return {name: found[offset : offset + limit], "total": len(found)}


def _choice(query: Mapping[str, str], name: str, meanings: Mapping[str, object]) -> object:
    if (given := query.get(name)) and given not in meanings:
        raise invalid(f"{name}: write {' or '.join(meanings)}.")
    return meanings.get(given or "")


def _facets(item: Json) -> Json:
    """Under the names of `_FACETS`."""
    passed = {f"{side}_passed": item[side]["passed"] for side in SIDES}
    return item | passed | {"has_reference": bool(item["reference"])}


def _words(item: Json) -> str:
    """What a search reads."""
    right = item["reference"] or {}
    answers = [right | {"content": right.get("answer")}, *(item[side] for side in SIDES)]
    reasons = ((item[side]["judge"] or {}).get("reason") or "" for side in SIDES)
    return "\n".join((*map(report.as_text, (*item["prompt"], *answers)), *reasons))
