"""`loop-gateway grader`."""

import argparse
import json

from gateway.cli import definitions as actions
from gateway.cli.shared import backend_from, command_line, report, table
from gateway.core.values import Json
from gateway.judging import definitions
from gateway.judging.graders import Grader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions.add_actions(parser, "grader", "name, kind and config")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        backend.embedded()
        if args.action == "list":
            with backend.store.read() as db:
                graders = definitions.listed(db, "grader")
            heads = ("NAME", "KIND", "WEIGHT", "SOURCE", "LABEL", "CONFIG")
            report(args, {"graders": graders}, table(heads, map(_row, graders)))
        else:
            then = f"It grades new answers. For the stored ones, run: {command_line(args, 'grade')}"
            actions.change(args, backend, "grader", then)


def _row(grader: Json) -> tuple[str, ...]:
    config = json.dumps(Grader(grader).rule.model_dump(exclude_defaults=True), ensure_ascii=False)
    scope = grader["deployment_id"] or "", grader["label"] or ""
    return grader["name"], grader["kind"], f"{grader['weight']:g}", *scope, config
