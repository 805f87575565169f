"""`loop-gateway audit`."""

import argparse

from gateway.cli.shared import backend_from, name, report, say, table
from gateway.privacy.finding import user_labels
from gateway.privacy.replay import log_to_save
from gateway.store import audit

_NOT_DETAILS = ("at", "who", "action", "outcome", "id", "marks", "barred")
_NOTHING = "Nothing yet. Changes of consent, exports, erasures, access and rescans are listed here."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="U", type=name, help="only the requests about this person")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        store = backend.store
        if args.user:
            entries = audit.entries(store, user_labels(store.keyed, args.user))
        else:
            entries = log_to_save(store) if args.json else audit.entries(store)
    nothing = "No request names this user id." if args.user else _NOTHING
    heads = ("AT", "WHO", "ACTION", "OUTCOME", "DETAILS")
    report(args, entries, table(heads, map(_row, entries)) if entries and not args.json else nothing)
    if backend.remote:
        say(audit.HOSTED_LIMIT)


def _row(entry: audit.Entry) -> list[str]:
    details = " ".join(f"{key}={fact}" for key, fact in entry.items() if key not in _NOT_DETAILS)
    return [f"{entry['at'][:19]}Z", entry["who"], entry["action"], entry["outcome"], details]
