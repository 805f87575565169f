"""`loop-gateway consent`."""

import argparse

from gateway.cli.shared import (
    backend_from,
    between,
    can_ask,
    command_line,
    confirm,
    counted,
    name,
    operator,
    report,
    source,
    table,
)
from gateway.delivery.backend import Backend
from gateway.loop import Consent, paging
from gateway.privacy import exclusion

_SWITCHES = {"on": "start recording a source", "off": "stop, and purge what is undelivered"}
_OF_A_PERSON = {"exclude": "stop recording one person, in every source", "include": "undo that"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for action, summary in _SWITCHES.items():
        add = actions.add_parser(action, help=summary).add_argument
        add("source", metavar="SOURCE", type=source)
        add("--retention-days", metavar="N", type=between(int, 1, 3650), help="at first, 30")
        add("--sample-rate", metavar="R", type=between(float, 0, 1), help="the loop's own rate")
        add("--yes", action="store_true", help="don't ask before a shorter retention deletes traces")
    for action, summary in _OF_A_PERSON.items():
        person = actions.add_parser(action, help=summary)
        person.add_argument("--user", metavar="U", type=name, required=True, help="as the app sends it")
    actions.add_parser("list", help="show every source that has a decision")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        if args.action in _SWITCHES:
            _switch(args, backend)
        elif args.action in _OF_A_PERSON:
            decided = exclusion.decide(backend, args.user, operator(), excluded=args.action == "exclude")
            report(args, decided, *decided["notes"])
        elif consents := backend.loop.consents():
            heads = ("SOURCE", "CONSENT", "RETENTION", "LOOP'S RATE", "CHANGED", "BY")
            report(args, list(map(_record, consents)), table(heads, map(_row, consents)))
        else:
            command = command_line(args, f"consent on {backend.config.default_source}")
            report(args, [], f"No source has consent. Give it with: {command}")


def _switch(args: argparse.Namespace, backend: Backend) -> None:
    terms = {name: vars(args)[name] for name in ("retention_days", "sample_rate")}
    changes = {"enabled": args.action == "on"} | {name: it for name, it in terms.items() if it is not None}
    days = can_ask() and args.retention_days  # A script goes on, but a slip of the finger must not delete.
    if days and (older := paging.count_older(backend.loop, args.source, days)["traces"]):
        confirm(args, f"This deletes {counted(older, 'older trace')}. Go ahead?", "Nothing was changed")
    consent, purged = backend.set_consent(args.source, changes, operator())
    if consent.enabled:
        rate = consent.sample_rate * backend.config.source(args.source).sample_rate
        kept = f"kept for {consent.retention_days} days"
        said = f"on for {args.source}: {rate * 100:g}% of its conversations are recorded, {kept}."
    else:
        erase = command_line(args, f"erase --source {args.source}")
        said = f"off for {args.source}; {purged} undelivered traces were purged.\n"
        said += f"What the loop already holds stays. To delete it: {erase}"
        if others := [each.source for each in backend.loop.consents() if each.enabled]:
            said += f"\nIt is still on for {', '.join(others)}."  # Which shows a mistyped name.
    report(args, _record(consent), f"Consent is {said}")


def _row(consent: Consent) -> list[str]:
    terms = "on" if consent.enabled else "off", f"{consent.retention_days} days", f"{consent.sample_rate:g}"
    changed = (consent.record.get(each) or "" for each in ("updated_at", "updated_by"))
    return [consent.source, *terms, *changed]


def _record(consent: Consent) -> dict[str, object]:
    return {"source": consent.source, **consent.record}
