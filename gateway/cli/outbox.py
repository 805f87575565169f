"""`loop-gateway outbox`."""

import argparse

from gateway.cli.shared import backend_from, command_line, report, table
from gateway.core.errors import UserError
from gateway.delivery import outbox


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list what the loop rejected")
    retry = actions.add_parser("retry", help="send it again")
    retry.add_argument("ids", metavar="ID", nargs="*", help="sample ids; default: all")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        if args.action == "list":
            with backend.store.read() as db:
                rows = outbox.list_set_aside(db)
            cells = [(row["sample_id"], row["kind"], row["source"], row["refusal"]) for row in rows]
            listed = table(("SAMPLE ID", "KIND", "SOURCE", "THE LOOP SAID"), cells)
            return report(args, rows, listed if rows else "Nothing is set aside.")
        with backend.store.write() as db:
            count = outbox.retry_set_aside(db, args.ids)
    if args.ids and not count:
        raise UserError(f"Nothing is set aside under that id; see `{command_line(args, 'outbox list')}`.")
    return report(args, {"retried": count}, f"{count} put back in line for delivery.")
