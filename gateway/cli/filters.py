"""The flags that select traces."""

import argparse
from functools import partial

from gateway.cli.shared import name, source
from gateway.core.errors import UserError
from gateway.core.values import Json, iso
from gateway.loop.embedded.filters import moment

_NAMES = ("deployment_id", "label", "attr", "unlabelled", "model", "author", "from", "to")


def add_arguments(parser: argparse.ArgumentParser, *, model: str = "--model") -> argparse._ArgumentGroup:
    group = parser.add_argument_group("filters")
    add = group.add_argument
    add("--source", dest="deployment_id", metavar="S", type=source, help="only this source")
    add(model, dest="model", metavar="M", type=name, help="only this model's answers")
    add("--label", metavar="L", type=name, help="only traces with this label")
    add("--attr", metavar="KEY:VALUE", action="append", help="only traces with this attribute")
    add("--unlabelled", action="store_true", help="only traces with no label")
    add("--author", metavar="A", type=name, help="only traces with feedback from this author")
    add("--from", metavar="DATE", type=_time, help="a date or a time, in UTC")
    add("--to", metavar="DATE", type=partial(_time, end=True), help="a date takes in its whole day")
    return group


def query(args: argparse.Namespace) -> Json:
    """As the parameters of `GET /api/loop/traces`."""
    given = vars(args)
    if given["from"] and args.to and given["from"] > args.to:
        raise UserError("--from is after --to. Swap them.")
    return {name: "true" if given[name] is True else given[name] for name in _NAMES if given[name]}


def _time(text: str, *, end: bool = False) -> str:
    try:
        return iso(moment(text, end=end))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError("write it as 2026-01-31 or 2026-01-31T09:30:00Z") from None
