"""`loop-gateway dataset`."""

import argparse
import shlex
from itertools import count

from gateway.cli import export
from gateway.cli.shared import (
    backend_from,
    command_line,
    counted,
    name,
    operator,
    print_json,
    print_table,
    printable,
)
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.datasets import built
from gateway.datasets.options import Options
from gateway.delivery.backend import Backend
from gateway.loop import paging
from gateway.loop.embedded.datasets import LONGEST_NAME

_CONDITIONS = ("tags", "match", "feedback", "origin", "model", "from", "to")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    build = actions.add_parser("build", help="freeze training rows, so that they outlive retention")
    actions.add_parser("list", help="list built and saved sets")
    show = actions.add_parser("show", help="show a set's digest, and why rows were left out")
    delete = actions.add_parser("delete", help="delete a set; its traces stay")
    for each in (build, show, delete):
        each.add_argument("name", metavar="NAME", type=name)
    export.add_options(build, "only the traces of this saved set")


def run(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        datasets = backend.embedded().datasets
        if args.action == "list":
            records = _all(backend)
            print_json(records) if args.json else _list(args, records)
        elif args.action == "delete":
            answer = datasets.delete(datasets.named(args.name)["id"])
            print_json(answer) if args.json else print("Deleted.")
        else:
            its_id = (_build(args, backend) if args.action == "build" else datasets.named(args.name))["id"]
            record = built.up_to_date(backend, datasets.get(its_id))
            print_json(record) if args.json else print(printable(_describe(args, record)))
    return 0


def _build(args: argparse.Namespace, backend: Backend) -> Json:
    if len(args.name.strip()) > LONGEST_NAME:
        raise UserError(f"A set's name has at most {LONGEST_NAME} characters. Choose a shorter one.")
    options = export.options_from(
        args, backend.embedded().datasets.named(args.dataset) if args.dataset else None
    )
    with export.showing_progress() as progress:
        return built.build(backend, args.name.strip(), options, operator(), progress)


def _all(backend: Backend) -> list[Json]:
    records: list[Json] = []
    for offset in count(0, paging.PAGE):
        if not (
            page := backend.embedded().datasets.page({"limit": paging.PAGE, "offset": offset})["datasets"]
        ):
            break
        records += (built.up_to_date(backend, record) for record in page)
    return records


def _list(args: argparse.Namespace, records: list[Json]) -> None:
    def row(record: Json) -> tuple[object, ...]:
        size = (record.get("rows", record["samples"]), record.get("held_out", ""))
        digest = record.get("digest", "")[:12] or record.get("status", "")
        return record["name"], record.get("method", "saved"), *size, record["created_at"][:10], digest

    if records:
        print_table(("NAME", "FORMAT", "ROWS", "HELD OUT", "MADE", "DIGEST"), list(map(row, records)))
    else:
        print(f"No datasets. Build one with: {command_line(args, 'dataset build NAME')}")


def _describe(args: argparse.Namespace, record: Json) -> str:
    command = command_line(args, f"export --dataset {shlex.quote(record['name'])} -o FILE")
    if "method" not in record:
        conditions = "; ".join(f"{name}: {record[name]}" for name in _CONDITIONS if record[name])
        lines = [
            f"{record['name']} is a saved set, which now selects {counted(record['samples'], 'trace')}.",
            conditions,
        ]
    else:
        report = export.describe(Options(**record["options"]), built.report_of(record))
        lines = [
            f"{record['name']} is frozen. {built.OUTLIVES_RETENTION}",
            f"Digest: {record['digest']}",
            report,
        ]
    return "\n".join([*lines, f"Export it with: {command}"])
