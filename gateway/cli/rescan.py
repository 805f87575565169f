"""`loop-gateway rescan`."""

import argparse
from collections import Counter
from dataclasses import asdict

from gateway.cli.progress import progress_line
from gateway.cli.shared import backend_from, confirm, counted, operator, read_text, report, say
from gateway.core.errors import UserError
from gateway.privacy.rescan import Rescan, values_of

_EVERYTHING = "This applies today's redaction to all that is stored, which can't be undone."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--values", metavar="FILE", help="remove just these, one on each line; - reads stdin")
    parser.add_argument("--kind", help="what they are, such as person or email; default: a guess for each")
    parser.add_argument("--yes", "-y", action="store_true", help="don't ask")


def run(args: argparse.Namespace) -> None:
    if args.kind and args.values is None:
        raise UserError("--kind says what the values are, so give --values too.")
    lines = None if args.values is None else read_text(args.values).splitlines()
    with backend_from(args) as backend, progress_line() as show:
        values = {} if lines is None else values_of(backend.store.keyed.secret, lines, args.kind)
        rescan = Rescan(backend, values, everything=not values)
        if not args.yes:
            say(_plan(rescan) if values else _EVERYTHING)
            confirm(args, "Remove?" if values else "Rescan?", "Nothing was changed")
        outcome = rescan.run(operator(), lambda done: show(f"Read {counted(done, 'conversation')}"))
    said = f"Rescanned {counted(outcome.conversations, 'conversation')}, and changed {outcome.changed:,}."
    report(args, asdict(outcome), said, *outcome.notes)


def _plan(rescan: Rescan) -> str:
    found = rescan.survey()
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(found.kinds).most_common())
    what, where = counted(len(found.kinds), "value"), counted(found.conversations, "conversation")
    plan = f"This removes {what} ({kinds}), found in {where}, there and from every later turn, for good."
    return "\n".join([plan, *found.notes])
