"""`loop-gateway access`."""

import argparse

from gateway.cli.shared import backend_from, counted, name, operator, print_json, say
from gateway.privacy.access import gather


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="U", type=name, required=True, help="as the app sends it")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        found = gather(backend, args.user, operator())
    print_json(found)
    rest = f"{len(found['undelivered']):,} undelivered, {counted(len(found['history']), 'turn')} of history"
    say(f"{counted(len(found['traces']), 'trace')}, {rest}.", *found["notes"])
