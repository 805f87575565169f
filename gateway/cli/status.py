"""`loop-gateway status`."""

import argparse
from collections.abc import Iterator

from gateway.cli.shared import backend_from, command_line, counted, report, table
from gateway.config import Config
from gateway.core.values import Json
from gateway.server.status import gather_status


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        status = gather_status(backend)
    report(args, status, *_lines(args, status, backend.config))


def _lines(args: argparse.Namespace, status: Json, config: Config) -> Iterator[str]:
    place = "" if config.store else f", in {config.data_dir}"
    yield f"Loop: {status['loop']}. Store: {status['store']}{place}."
    yield from map(_process, status["processes"]) if status["processes"] else ["No gateway is running."]
    outbox = status["outbox"]
    age = f", the oldest for {outbox['oldest_seconds']:.0f} s" if outbox["waiting"] else ""
    yield f"Outbox: {outbox['waiting']} waiting{age}; {outbox['set_aside']} set aside.\n"
    heads = ("SOURCE", "CONSENT", "SAMPLE RATE", "CAPTURED", "DELIVERED", "SKIPPED", "DROPPED")
    yield table(heads, map(_row, status["sources"]))
    if reasons := [
        (source["source"], f"{outcome}: {reason}", count, status["explanations"][reason])
        for source in status["sources"]
        for outcome in ("skipped", "dropped", "mended", "unmended")
        for reason, count in source[outcome].items()
    ]:
        yield "\n" + table(("SOURCE", "OUTCOME", "COUNT", "WHY"), reasons)
    if all(source["consent"] == "off" for source in status["sources"]):
        command = command_line(args, f"consent on {config.default_source}")
        yield f"\nNo source has consent, so nothing is recorded. Give it with: {command}"
    if status["expiring"]:
        soon = f"{counted(status['expiring'], 'judged answer')} will expire within a week, in no built set"
        yield f"\n{soon}. Keep their rows with: {command_line(args, 'dataset build NAME')}"
    yield from (f"\nProblem: {problem}" for problem in status["problems"])


def _process(process: Json) -> str:
    states = sorted({worker["redactor"] for worker in process["workers"]}) or ["starting"]
    queue = f"{process['queue_exchanges']} exchanges queued ({process['queue_bytes'] / 1e6:.1f} MB)"
    return f"Running on {process['host']}, pid {process['pid']}: {queue}, redactor {' and '.join(states)}."


def _row(source: Json) -> tuple[object, ...]:
    rate = f"{source['sample_rate']:g}"
    if (theirs := source["loop_sample_rate"]) not in (None, 1):
        rate = f"{source['effective_sample_rate']:g} ({rate} here x {theirs:g} in the loop)"
    lost = (sum(source[outcome].values()) for outcome in ("skipped", "dropped"))
    return source["source"], source["consent"], rate, source["captured"], source["delivered"], *lost
