"""`loop-gateway traces`."""

import argparse
import textwrap
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from gateway.cli.shared import backend_from, between, command_line, print_json, print_table, printable, source
from gateway.core.prices import Prices
from gateway.core.values import Json
from gateway.delivery import feedback
from gateway.delivery.backend import Backend
from gateway.loop import paging

_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="list traces, newest first")
    listing.add_argument("--source", metavar="S", type=source)
    listing.add_argument(
        "--limit", metavar="N", type=between(int, 1, 10**9), help="default: 50; with --json, all"
    )
    actions.add_parser("show", help="show one trace").add_argument(
        "id", metavar="ID", help="a trace or sample id"
    )


def run(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        with_cost = Prices(backend.config.prices).with_cost
        if args.action == "show":
            trace = with_cost(feedback.read(backend, args.id))
            print_json(trace) if args.json else _show(trace)
            return 0
        query = {"deployment_id": args.source}
        if args.json:
            _print_list(map(with_cost, islice(_newest(backend, query), args.limit)))
            return 0
        rows = list(map(_row, islice(_newest(backend, query), args.limit or _SHOWN)))
        total = backend.loop.traces(query | {"limit": 1}).get("total") or 0
    if not rows:
        print(f"No traces. To see why: {command_line(args, 'status')}")
    else:
        print_table(("ID", "TIME", "SOURCE", "MODEL", "ANSWER"), rows)
        if total > len(rows):
            print(f"The newest {len(rows)} of {total}; see more with --limit.")
    return 0


def _newest(backend: Backend, query: Json) -> Iterator[Json]:
    if backend.remote:
        recent: deque[str] = deque(maxlen=paging.PAGE)  # New traces shift its pages, so some come twice.
        for trace in paging.listed(backend.remote, query):
            if (trace_id := paging.id_of(trace)) not in recent:
                recent.append(trace_id)
                yield trace
    else:
        yield from backend.loop.walk(query, signals=False)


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
    return (
        paging.id_of(trace),
        when,
        trace.get("deployment_id"),
        trace.get("model"),
        answer[:59] + "…" * (len(answer) > 59),
    )


def _show(trace: Json) -> None:
    for key in ("deployment_id", "conversation_id", "model", "created_at", "labels", "redaction_report"):
        if trace.get(key):
            print(printable(f"{key}: {trace[key]}"))
    answer = {"role": "assistant", "content": trace.get("completion"), "tool_calls": trace.get("tool_calls")}
    for turn in (*(trace.get("messages") or ()), answer):
        said = filter(None, (turn.get("content"), *_calls(turn)))
        print(printable(f"\n{turn.get('role')}:\n" + textwrap.indent("\n".join(map(str, said)), "  ")))
    for signal in trace.get("signals") or ():
        parts = (signal.get(name) for name in ("verdict", "score", "correction", "reason"))
        told = " ".join(str(part) for part in parts if part is not None)
        print(printable(f"\nfeedback: {told} ({signal.get('author') or signal.get('source') or 'human'})"))
