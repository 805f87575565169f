"""A run's results as Markdown tables. A figure is the median of its repeats, with their range after it."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from benchmarks.forwarding.contestants import DIRECT, GATEWAY, NAMES
from benchmarks.forwarding.results import Missing, Results, if_measured
from benchmarks.forwarding.sections import CROWDS, GROWTH, RATE, SLOW_RATE, STREAM_CHUNKS, on_both
from benchmarks.forwarding.targets import added, verdicts

#: A heading, and a function from a case and a contestant to the repeats' values.
Column = tuple[str, Callable[[str, str], Sequence[float]]]

#: The part of a core that the sizing table plans to use, leaving the rest for bursts.
BUSY_SHARE = 0.7
_TRAFFIC = (1, 10, 30, 100, 300, 1000)


def number(value: float) -> str:
    """Three figures are more than any of these measurements has."""
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.{1 if abs(value) >= 9.95 else 2}f}"


def ratio(value: float) -> str:
    if 0 < value <= 0.5:
        return f"1/{1 / value:.1f}".removesuffix(".0")
    return f"{value:.{2 if value < 3 else 1}f}".rstrip("0").rstrip(".") + "×"


def share(value: float) -> str:
    """Rounded down, so that 100% means every one."""
    return f"{math.floor(value * 1000) / 10:g}%"


def workers_needed(rate: float, cost: float) -> int:
    return math.ceil(rate * cost / BUSY_SHARE)


def affordable_sample(rate: float, cost: float, skipped_cost: float) -> float:
    """The sample rate that one core keeps up with. An exchange that is sampled out is still rebuilt."""
    return min(max((BUSY_SHARE / rate - skipped_cost) / (cost - skipped_cost), 0), 1)


def render(results: Results) -> str:
    parts = [f"## {title}\n\n{part}" for title, part in _parts(results) if part]
    return "\n\n".join([_table(("", ""), results.about.items()), *parts]) + "\n"


def _parts(results: Results) -> Iterator[tuple[str, str | None]]:
    def column(heading: str, figure: str, scale: float = 1) -> Column:
        return heading, lambda case, who: [scale * each for each in results.values(case, who, figure)]

    def latency(figure: str) -> Column:
        return f"Added {figure}, ms", lambda case, who: [1e3 * x for x in added(results, case, who, figure)]

    def cpu(per: int = 1) -> list[Column]:
        return [
            column("Serving CPU, µs", "serving_cpu", 1e6 / per),
            column("All CPU, µs", "all_cpu", 1e6 / per),
        ]

    table = partial(_figures, results)
    p50, p99, rate = latency("p50"), latency("p99"), column("Calls a second", "rate")
    memory = column("All processes, MB", "all_mb")
    yield "Targets", _targets(results)
    yield f"The default configuration, {SLOW_RATE} calls a second", table(["default"], *cpu(), memory, p50)
    yield f"Calls, {RATE} a second", table(on_both("calls"), *cpu(), p50, p99, rate)
    yield "A burst on 64 connections", table(on_both("busy"), *cpu(), rate)
    yield "Streams, per chunk", table(on_both("streams"), *cpu(STREAM_CHUNKS))
    crowds = [case for crowd in CROWDS for case in on_both(crowd)]
    first_token = column("First token p99, ms", "first_token_p99", 1e3)
    yield "1,000 streams at once", table(crowds, first_token, column("Peak MB", "peak_mb"))
    start = column("Until it forwards, ms", "seconds", 1e3)
    serving = column("Serving process, MB", "serving_mb")
    yield "Start-up and idle memory", table(["start"], start, serving, memory)
    yield "Capacity with names on", _capacity(results)
    yield "Sizing", _sizing(results)
    yield "Growth", table([f"{what} {step}" for what in GROWTH for step in GROWTH[what]], *cpu())
    bare, more = column("Bare, µs", "bare", 1e6), column("Added, µs", "added", 1e6)
    yield "Middleware", table(["middleware"], bare, more)
    yield "Soak", _soak(results)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|" + "---|" * len(headings), *lines]) if lines else ""


def _spread(values: Sequence[float]) -> str:
    middle = number(statistics.median(values))
    return f"{middle} ({number(min(values))}–{number(max(values))})" if len(values) > 1 else middle


def _outcome(results: Results, case: str, who: str) -> str:
    notes = []
    with suppress(Missing):
        notes.append(share(results.captured(case, who)))
    if wrong := results.wrong(case, who):
        notes.append(f"{wrong} WRONG ANSWERS")
    return ", ".join(notes)


def _figures(results: Results, cases: list[str], *columns: Column) -> str:
    rows = []
    for case in cases:
        for who in results.entrants(case):
            cells = [""] * len(columns)
            for index, (heading, values) in enumerate(columns):
                with suppress(Missing):
                    if who != DIRECT or not heading.startswith("Added"):
                        cells[index] = _spread(values(case, who))
            if any(cells):
                rows.append([case, who, *cells, _outcome(results, case, who)])
    headings = ["Case", "", *(heading for heading, _ in columns), "Captured"]
    start = int(len(cases) == 1)
    return _table(headings[start:], [row[start:] for row in rows])


def _targets(results: Results) -> str:
    rows = []
    for verdict in verdicts(results):
        write = ratio if verdict.style == "ratio" else verdict.style.format
        captured = "" if verdict.captured is None else share(verdict.captured)
        met = "yes" if verdict.met else "**no**" if verdict.sound else "not shown"
        rows.append(
            [verdict.what, write(verdict.limit), ", ".join(map(write, verdict.values)), captured, met]
        )
    return _table(("Target", "At most", "Measured", "Captured", "Met"), rows)


def _capacity(results: Results) -> str:
    cases, rows = ("chat", "agent", "posts", "chat, sampled out", "agent, sampled out"), []
    for case in filter(results.entrants, cases):
        rates = [1 / cost for cost in results.values(case, NAMES, "all_cpu")]
        rows.append([case, _spread(rates), _outcome(results, case, NAMES)])
    return _table(("Traffic", "Exchanges a second on one core", "Captured"), rows)


@if_measured
def _sizing(results: Results) -> str:
    def plan(rate: int, case: str) -> list[str]:
        if results.captured(case, NAMES) < 1:
            raise Missing  # What was shed cost nothing, and would make the capacity look larger.
        cost, skipped = (results.median(each, NAMES, "all_cpu") for each in (case, f"{case}, sampled out"))
        sample = math.floor(affordable_sample(rate, cost, skipped) * 100) / 100
        return [str(workers_needed(rate, cost)), f"{sample:g}" if sample else "too much for one"]

    headings = ("Chat: workers", "or `sample_rate`", "Agent: workers", "or `sample_rate`")
    rows = [[f"{rate:,}", *plan(rate, "chat"), *plan(rate, "agent")] for rate in _TRAFFIC]
    return _table(("Exchanges a second", *headings), rows)


@if_measured
def _soak(results: Results) -> str:
    calls, seconds = (results.median("soak", GATEWAY, figure) for figure in ("calls", "seconds"))
    rows = [
        [name, *(number(results.median(f"soak fifth {fifth}", GATEWAY, figure)) for fifth in range(1, 6))]
        for name, figure in (("Serving process", "serving_mb"), ("Worker", "worker_mb"))
    ]
    table = _table(("MB, by fifth of the run", *"12345"), rows)
    captured = _outcome(results, "soak", GATEWAY)
    return f"{calls:,.0f} calls in {seconds:.0f} s; captured: {captured}.\n\n{table}"
