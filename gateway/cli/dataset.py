"""`loop-gateway dataset`."""

import argparse
import shlex
from collections.abc import Iterator

from gateway.cli import export
from gateway.cli.shared import backend_from, command_line, counted, name, operator, report, table
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.datasets import built
from gateway.datasets.options import Options
from gateway.delivery.backend import Backend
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
            report(args, records, _list(args, records))
        elif args.action == "delete":
            report(args, datasets.delete(datasets.named(args.name)["id"]), "Deleted.")
        else:
            its_id = (_build(args, backend) if args.action == "build" else datasets.named(args.name))["id"]
            record = built.up_to_date(backend, datasets.get(its_id))
            command = command_line(args, f"export --dataset {shlex.quote(record['name'])} -o FILE")
            report(args, record, *() if args.json else _describe(record), f"Export it with: {command}")
    return 0


def _build(args: argparse.Namespace, backend: Backend) -> Json:
    if len(args.name.strip()) > LONGEST_NAME:
        raise UserError(f"A set's name has at most {LONGEST_NAME} characters. Choose a shorter one.")
    saved = backend.embedded().datasets.named(args.dataset) if args.dataset else None
    with export.showing_progress() as progress:
        return built.build(backend, args.name.strip(), export.options_from(args, saved), operator(), progress)


def _all(backend: Backend) -> list[Json]:
    records: list[Json] = []
    while page := backend.embedded().datasets.page({"offset": len(records)})["datasets"]:
        records += (built.up_to_date(backend, record) for record in page)
    return records


def _list(args: argparse.Namespace, records: list[Json]) -> str:
    def row(record: Json) -> tuple[object, ...]:
        size = (record.get("rows", record["samples"]), record.get("held_out", ""))
        digest = record.get("digest", "")[:12] or record.get("status", "")
        return record["name"], record.get("method", "saved"), *size, record["created_at"][:10], digest

    if not records:
        return f"No datasets. Build one with: {command_line(args, 'dataset build NAME')}"
    return table(("NAME", "FORMAT", "ROWS", "HELD OUT", "MADE", "DIGEST"), map(row, records))


def _describe(record: Json) -> Iterator[str]:
    if "method" in record:
        yield f"{record['name']} is frozen. {built.OUTLIVES_RETENTION}"
        yield export.describe(Options(**record["options"]), built.report_of(record))
        yield f"Digest: {record['digest']}"
    else:
        yield f"{record['name']} is a saved set, which now selects {counted(record['samples'], 'trace')}."
        yield "; ".join(f"{name}: {record[name]}" for name in _CONDITIONS if record[name])
