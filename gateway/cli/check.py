"""`loop-gateway check`."""

import argparse
from collections import Counter
from functools import partial

from gateway.cli.checks import run_checks
from gateway.cli.shared import command_line, config_from, print_json, printable


def run(args: argparse.Namespace) -> int:
    results = []
    for result in run_checks(partial(config_from, args), partial(command_line, args)):
        results.append(result)
        if not args.json:  # As they come, because a silent upstream or a download takes a while.
            status = result.status.upper() if result.status == "failed" else result.status
            print(printable(f"{status:<8} {result.name:<20} {result.message}"), flush=True)
    counts = Counter(result.status for result in results)
    if args.json:
        print_json({"ok": not counts["failed"], "checks": [result._asdict() for result in results]})
    else:
        print("\n" + ", ".join(f"{status}: {count}" for status, count in sorted(counts.items())))
    return 1 if counts["failed"] else 0
