"""`loop-gateway traces`."""

import argparse
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from gateway.cli import filters
from gateway.cli.shared import backend_from, between, command_line, print_json, report, table
from gateway.core.prices import Prices
from gateway.core.values import Json
from gateway.delivery import feedback
from gateway.judging.case import answer_of
from gateway.loop import paging

_SHOWN = 50
_FACTS = ("deployment_id", "conversation_id", "model", "created_at", "verdict", "labels", "redaction_report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="list traces, newest first")
    listing.add_argument("--limit", metavar="N", type=between(int, 1, 10**9), help="50, or with --json all")
    filters.add_arguments(listing)
    showing = actions.add_parser("show", help="show one trace")
    showing.add_argument("id", metavar="ID", help="a trace or sample id")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        with_cost = Prices(backend.config.prices).with_cost
        if args.action == "show":
            trace = with_cost(feedback.read(backend, args.id))
            return report(args, trace, *_lines(trace))
        query = filters.query(args)
        newest = backend.loop.walk(query, signals=False)
        if args.json:
            return _print_list(map(with_cost, islice(newest, args.limit)))
        rows = list(map(_row, islice(newest, args.limit or _SHOWN)))
        total = backend.loop.traces(query | {"limit": 1}).get("total") or 0
    listed = table(("ID", "TIME", "SOURCE", "MODEL", "ANSWER"), rows)
    more = f"\nThe newest {len(rows)} of {total}; see more with --limit." * (total > len(rows))
    return print(listed + more if rows else f"No traces. To see why: {command_line(args, 'status')}")


def _print_list(traces: Iterable[Json]) -> None:
    """One JSON array, printed as it is read."""
    opening = "["
    for trace in traces:
        print(opening)
        print_json(trace)
        opening = ","
    print("[]" if opening == "[" else "]")


def _calls(turn: Json) -> list[str]:
    functions = (call.get("function", {}) for call in turn.get("tool_calls") or ())
    return [f"{function.get('name')}({function.get('arguments')})" for function in functions]


def _row(trace: Json) -> tuple[Any, ...]:
    answer = trace.get("completion") or " ".join(_calls(trace))
    when = str(trace.get("created_at", ""))[:19].replace("T", " ")
    start = answer[:59] + "…" * (len(answer) > 59)
    return paging.id_of(trace), when, trace.get("deployment_id"), trace.get("model"), start


def _lines(trace: Json) -> Iterator[str]:
    for key in _FACTS:
        if trace.get(key):
            yield f"{key}: {trace[key]}"
    for turn in (*(trace.get("messages") or ()), answer_of(trace)):
        said = filter(None, (turn.get("content"), *_calls(turn)))
        yield f"\n{turn.get('role')}:\n" + textwrap.indent("\n".join(map(str, said)), "  ")
    for signal in trace.get("signals") or ():
        parts = (signal.get(name) for name in ("verdict", "score", "correction", "reason"))
        told = " ".join(str(part) for part in parts if part is not None)
        yield f"\nfeedback: {told} ({signal.get('author') or signal.get('source') or 'human'})"
