"""A run and its rows as the SDK reads them, with the verdict, the bill and the labels beside."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from statistics import fmean
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from gateway import wire
from gateway.benchmarks import records, results
from gateway.benchmarks.questions import Question
from gateway.benchmarks.results import CANDIDATE, INCUMBENT, PASSES_AT, SIDES, Result, overall, winner
from gateway.core.values import Json, iso
from gateway.datasets.frozen import Thawed
from gateway.judging import statistics, tables
from gateway.loop.embedded import reading
from gateway.loop.embedded.tables import traces
from gateway.models.client import Usage
from gateway.store.texts import DEPTH

RECORDED = "the recorded answers"

_FIGURES = """verdict candidate_score incumbent_score score_delta delta_interval wins losses ties
    candidate_passed incumbent_passed candidate_pass_rate incumbent_pass_rate"""
_UNSCORED: Json = dict.fromkeys(_FIGURES.split()) | {"per_dimension": []}
_HOSTED_ONLY = dict.fromkeys(("attempt_no", "version", "rule_id", "rule_name", "checkpoint_id", "decision"))
_GO_ON = "Run the same command to go on; nothing is paid for twice."


class _Scored(NamedTuple):
    ordinal: int
    conversation: str
    labels: list[str]
    #: By side and dimension.
    scores: dict[str, dict[str, float]]

    def score(self, side: str) -> float:
        return overall(self.scores[side])

    @property
    def gain(self) -> float:
        return self.score(CANDIDATE) - self.score(INCUMBENT)

    @property
    def winner(self) -> str:
        return winner(self.score(CANDIDATE), self.score(INCUMBENT))


def outcome(db: Connection, benchmark: Json, record: Json, stopped: str | None) -> Json:
    """The figures of a run that has ended. They are kept, so that no erasure changes what was measured."""
    now, found = records.shown(db, benchmark), results.of_run(db, record["id"])
    scored, total = _scored(db, record, found), now["item_count"]
    counts = _progress(record, found, now) | {"finished_at": iso(time.time())}
    if len(scored) < total or not total:
        errors = [each.error for each in found.values() if each.error]
        why = f"{len(scored)} of {total} rows were scored, so there is no score."
        why += f" {stopped or ''.join(errors[:1])}"
        return counts | {"status": "failed", "status_reason": f"{why.strip()} {_GO_ON}"}
    figures = _figures(scored)
    for side in SIDES:
        passed = sum(each.score(side) >= PASSES_AT for each in scored)
        figures |= {f"{side}_passed": passed, f"{side}_pass_rate": passed / total}
    for name, who in {"wins": CANDIDATE, "losses": INCUMBENT, "ties": "tie"}.items():
        figures[name] = sum(each.winner == who for each in scored)
    figures["per_dimension"] = [_dimension(key, scored) for key in scored[0].scores[CANDIDATE]]
    return counts | figures | {"status": "done", "status_reason": None, "verdict": _verdict(record, figures)}


def summary(db: Connection, record: Json) -> Json:
    """The SDK's `BenchmarkRun`."""
    shown = _UNSCORED | {"pass_threshold": PASSES_AT, "learned_by_version": None} | record
    del shown["contest"]
    if record["status"] != "open":
        return shown
    benchmark = records.shown(db, records.find(db, records.BENCHMARK, record["benchmark_id"]))
    is_held = (db.scalar(select(tables.runs.c.held_until).filter_by(id=record["id"])) or 0) > time.time()
    status, why = ("open", "It is running.") if is_held else ("abandoned", f"It was killed. {_GO_ON}")
    progress = _progress(record, results.of_run(db, record["id"]), benchmark)
    return shown | progress | {"status": status, "status_reason": why, "finished_at": None}


def run(db: Connection, record: Json) -> Json:
    """With the difference `by_label`, and the ordinals of the rows that got `worse`, worst first."""
    scored = _scored(db, record, results.of_run(db, record["id"])) if record["status"] == "done" else []
    labelled = defaultdict(list)
    for each in scored:
        for label in each.labels:
            labelled[label].append(each)
    by_label = [{"label": name, "rows": len(its), **_figures(its)} for name, its in sorted(labelled.items())]
    lost = sorted((each.gain, each.ordinal) for each in scored if each.winner == INCUMBENT)
    return summary(db, record) | {"by_label": by_label, "worse": [ordinal for _, ordinal in lost]}


def history(db: Connection, benchmark_id: str) -> list[Json]:
    """Newest first. Each point is a run's summary, with the fields of the SDK's `BenchmarkHistoryPoint`."""
    earlier = records.listed(db, records.RUN, benchmark_id)
    return [
        summary(db, record) | _HOSTED_ONLY | {"benchmark_run_id": record["id"], "run_seq": len(earlier) - at}
        for at, record in enumerate(earlier)
    ]


def pinned_items(db: Connection, benchmark_id: str) -> Iterator[Json]:
    for ordinal, stored in records.items(db, benchmark_id):
        thawed = Thawed.of(stored)
        (prompt, tools, right, _), kind = Question.of(thawed), thawed.body["reference"]
        its = select(traces.c.id).filter_by(id=stored[0].trace_id)
        trace_id = db.scalar(its.where(*reading.unexpired(db)))
        yield {
            "id": ordinal,
            "ordinal": ordinal,
            "prompt": prompt,
            "tools": tools or None,
            "source_trace_id": trace_id,
            "source_trace_url": trace_id and f"/api/loop/traces/{trace_id}",
            "reference": right
            and {"answer": right["content"], "kind": kind, "tool_calls": right.get("tool_calls")},
            "labels": thawed.body.get("labels", []),
        }


def run_items(db: Connection, record: Json) -> Iterator[Json]:
    found = results.of_run(db, record["id"])
    for item in pinned_items(db, record["benchmark_id"]):
        result = found.get(item["ordinal"], Result({}))
        scores = result.scores()
        sides = {side: _side(result, side, scores[side] if scores else None) for side in SIDES}
        status = "done" if scores else "failed" if result.error else "pending"
        who = scores and winner(*(sides[side]["score"] for side in SIDES))
        failure = {"error": result.error, "error_code": result.error_code}
        yield item | sides | failure | {"benchmark_item_id": item["id"], "winner": who, "status": status}


def as_text(answer: Json) -> str:
    """A message, or one side of a run's row."""
    calls = ("{name}({arguments})".format_map(each["function"]) for each in answer.get("tool_calls") or ())
    return "\n".join(filter(None, (answer.get("content") or answer.get("completion"), *calls)))


def _side(result: Result, side: str, scores: dict[str, float] | None) -> Json:
    answer, score = result.steps.get(side, {}), overall(scores) if scores else None
    reason = next(filter(None, (each.get("reason") for each in result.verdicts(side))), None)
    return {
        **{name: answer.get(name) for name in ("completion", "tool_calls")},
        "judge": scores and {"overall": score, "dimensions": scores, "reason": reason},
        "score": score,
        "passed": None if score is None else score >= PASSES_AT,
    }


def _scored(db: Connection, record: Json, found: dict[int, Result]) -> list[_Scored]:
    scored = []
    for ordinal, (first, *_) in records.items(db, record["benchmark_id"]):
        if ordinal in found and (scores := found[ordinal].scores()):
            labels = wire.loads(first.body, DEPTH).get("labels", [])
            scored.append(_Scored(ordinal, f"{first.source}/{first.conversation}", labels, scores))
    return scored


def _dimension(key: str, scored: Sequence[_Scored]) -> Json:
    ours, theirs = (round(fmean(each.scores[side][key] for each in scored), 6) for side in SIDES)
    return {"dimension": key, CANDIDATE: ours, INCUMBENT: theirs, "delta": round(ours - theirs, 6)}


def _figures(scored: Sequence[_Scored]) -> Json:
    """Rows of one conversation move together, which the interval allows for."""
    ours, theirs = (round(fmean(each.score(side) for each in scored), 6) for side in SIDES)
    interval = statistics.paired_interval((each.conversation, each.gain) for each in scored)
    return {
        "candidate_score": ours,
        "incumbent_score": theirs,
        "score_delta": round(ours - theirs, 6),
        "delta_interval": [round(each, 6) for each in interval],
    }


def _progress(record: Json, found: dict[int, Result], benchmark: Json) -> Json:
    used: dict[str, list[Usage]] = {name: [] for name in (*SIDES, "judge")}
    steps = [step for result in found.values() for step in result.steps.values() if "usage" in step]
    for step in steps:
        used[step["step"] if step["step"] in SIDES else "judge"].append(Usage(**step["usage"]))
    sums = {name: reduce(Usage.plus, its, Usage()) for name, its in used.items()}
    paid = sums[CANDIDATE].plus(sums["judge"])
    if record["incumbent_ref"]["deployment_id"]:  # Else its answers are the recorded ones.
        paid = paid.plus(sums[INCUMBENT])
    return {
        "items_digest": benchmark["items_digest"],
        "rows_total": benchmark["item_count"],
        "rows_scored": sum(bool(each.scores()) for each in found.values()),
        "rows_failed": sum(bool(each.error) for each in found.values()),
        "prompt_tokens": paid.prompt_tokens,
        "completion_tokens": paid.completion_tokens,
        "spent_cents": None if paid.cost is None else round(100 * paid.cost),
        "answers_cut": sum(bool(step.get("cut")) for step in steps),
        "usage": {name: _billed(its) for name, its in sums.items()},
    }


def _billed(usage: Usage) -> dict[str, Any]:
    latency = round(1000 * usage.seconds / usage.calls) if usage.calls else None
    tokens = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
    return tokens | {"cost": usage.cost, "latency_ms": latency}


def _verdict(record: Json, figures: Json) -> str:
    ours, theirs = (record[f"{side}_ref"]["name"] for side in SIDES)
    if ours == theirs and not record["new_system_prompt"]:
        ours, theirs = ("{name} on {deployment_id}".format_map(record[f"{side}_ref"]) for side in SIDES)
    ours += " with the new system prompt" * record["new_system_prompt"]
    (low, high), delta = figures["delta_interval"], figures["score_delta"]
    size = f"{delta:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
    if low > 0 or high < 0:
        how = "better" if low > 0 else "worse"
        return f"{ours} is {how} than {theirs}: {size}, which is unlikely to be chance."
    return f"{ours} and {theirs} can't be told apart: {size}, which could be chance."
