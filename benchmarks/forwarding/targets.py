"""The targets, and whether a run meets them. None is met by a run that shed or answered wrongly."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from benchmarks.forwarding.contestants import DIRECT, GATEWAY, GRADED, HOSTED, LITELLM, NAMES, NGINX, PORTKEY
from benchmarks.forwarding.results import Results, if_measured
from benchmarks.forwarding.sections import CROWDS, GROWTH, SOAK_SECONDS, on_both


class Verdict(NamedTuple):
    what: str
    limit: float
    #: One value for each upstream or step. Each must be within the limit.
    values: list[float]
    #: How to write a value: "ratio", or a format.
    style: str
    captured: float | None
    #: False if an answer was wrong, or the run was too short to tell.
    sound: bool

    @property
    def met(self) -> bool:
        return self.sound and self.captured in (None, 1) and all(each <= self.limit for each in self.values)


def added(results: Results, case: str, who: str, figure: str) -> list[float]:
    """Each repeat's latency, less that of calling the upstream directly."""
    direct = results.median(case, DIRECT, figure)
    return [value - direct for value in results.values(case, who, figure)]


def verdicts(results: Results) -> list[Verdict]:
    return [verdict for verdict in _each_target(results) if verdict]


def _each_target(results: Results) -> Iterator[Verdict | None]:
    calls, streams = on_both("calls"), on_both("streams")
    beside, at_most = partial(_beside, results), partial(_at_most, results)
    yield beside("Default config: all CPU per exchange", ["default"], "all_cpu", LITELLM, 0.4, NAMES)
    yield at_most("Default config: memory, all processes", ["default"], "all_mb", 200, "{:.0f} MB", NAMES)
    yield beside("All CPU per exchange with five graders", ["default"], "all_cpu", NAMES, 1.05, GRADED)
    for peer, limit in ((LITELLM, 1 / 20), (PORTKEY, 1 / 2.5), (NGINX, 8)):
        yield beside("CPU per 2 KB call, serving process", calls, "serving_cpu", peer, limit)
        yield beside("The same in a burst", on_both("busy"), "serving_cpu", peer, limit)
    for figure in ("p50", "p99"):
        for peer, limit in ((LITELLM, 1 / 20), (PORTKEY, 1 / 2)):
            yield beside(f"Added latency, {figure}", calls, figure, peer, limit)
    for peer, limit in ((LITELLM, 1 / 10), (PORTKEY, 1 / 2)):
        yield beside("CPU per streamed chunk, serving process", streams, "serving_cpu", peer, limit)
    for who, loop in ((GATEWAY, "embedded"), (HOSTED, "hosted")):
        yield beside(f"All CPU per captured exchange, {loop} loop", calls, "all_cpu", LITELLM, 1 / 5, who)
    for case in CROWDS:
        what, crowd = f"1,000 streams, {case}", on_both(case)
        yield at_most(f"{what}: unfinished or wrong", crowd, "wrong", 0, "{:.0f}")
        yield beside(f"{what}: first token, p99", crowd, "first_token_p99", NGINX, 2)
        yield at_most(f"{what}: peak memory", crowd, "peak_mb", 150, "{:.0f} MB")
    yield beside("Idle memory, serving process", ["start"], "serving_mb", LITELLM, 1 / 4)
    yield beside("Time until it forwards", ["start"], "seconds", LITELLM, 1 / 5)
    yield _middleware(results)
    yield from (_tenfold(results, what, steps) for what, steps in GROWTH.items())
    yield _soak(results)


def _verdict(
    results: Results, what: str, limit: float, values: list[float], style: str, cases: list[str], *who: str
) -> Verdict:
    captured = min(results.captured(case, who[0]) for case in cases)
    wrong = any(results.wrong(case, each) for case in cases for each in who)
    return Verdict(what, limit, values, style, captured, not wrong)


@if_measured
def _beside(
    results: Results, what: str, cases: list[str], figure: str, peer: str, limit: float, who: str = GATEWAY
) -> Verdict:
    def cost(case: str, name: str) -> float:
        base = results.median(case, DIRECT, figure) if figure in ("p50", "p99") else 0
        return results.median(case, name, figure) - base

    ratios = [cost(case, who) / max(cost(case, peer), 1e-9) for case in cases]
    return _verdict(results, f"{what}, against {peer}", limit, ratios, "ratio", cases, who, peer)


@if_measured
def _at_most(
    results: Results, what: str, cases: list[str], figure: str, limit: float, style: str, who: str = GATEWAY
) -> Verdict:
    worst = [max(results.values(case, who, figure)) for case in cases]
    return _verdict(results, what, limit, worst, style, cases, who)


@if_measured
def _middleware(results: Results) -> Verdict:
    share = results.median("middleware", GATEWAY, "added") / results.median("middleware", GATEWAY, "bare")
    return Verdict("Middleware's CPU, against a bare FastAPI route", 0.1, [share], "{:.1%}", None, True)


@if_measured
def _tenfold(results: Results, what: str, steps: Sequence[int]) -> Verdict:
    cases = [f"{what} {step}" for step in steps]
    costs = [results.median(case, GATEWAY, "all_cpu") for case in cases]
    if what == "connections":  # The cost of one call on each of them.
        costs = [cost * step for cost, step in zip(costs, steps, strict=True)]
    ratios = [larger / smaller for smaller, larger in pairwise(costs)]
    return _verdict(results, f"All CPU for ten times the {what}", 12, ratios, "ratio", cases, GATEWAY)


@if_measured
def _soak(results: Results) -> Verdict:
    growth = [
        results.median("soak fifth 5", GATEWAY, figure) / results.median("soak fifth 3", GATEWAY, figure) - 1
        for figure in ("serving_mb", "worker_mb")
    ]
    what = "Soak: memory's growth from the middle fifth to the last (serving, worker)"
    verdict = _verdict(results, what, 0.02, growth, "{:.1%}", ["soak"], GATEWAY)
    whole = results.median("soak", GATEWAY, "seconds") >= SOAK_SECONDS
    return verdict._replace(sound=verdict.sound and whole and not results.median("soak", GATEWAY, "restarts"))
