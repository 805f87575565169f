"""`add` and `retire`, which graders and judges share."""

import argparse
import json
from contextlib import suppress
from typing import Any

from gateway.cli.asking import redactor
from gateway.cli.shared import read_text, report
from gateway.config.document import parse_yaml
from gateway.core.errors import ConfigError, Refusal, UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import definitions, specs


def add_actions(parser: argparse.ArgumentParser, kind: definitions.Kind, fields: str) -> Any:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    adding = actions.add_parser("add", help=f"add a {kind}, or replace the one with its name")
    adding.add_argument("file", metavar="FILE", help=f"YAML or JSON, with {fields}; - is standard input")
    actions.add_parser("list", help=f"list the {kind}s")
    actions.add_parser("retire", help=f"stop using a {kind}").add_argument("name", metavar="NAME")
    return actions


def change(args: argparse.Namespace, backend: Backend, kind: definitions.Kind, then: str) -> None:
    """`then` says what to do with a new one."""
    if args.action == "retire":
        record, said = definitions.retire(backend.store, kind, args.name), "is retired."
    else:
        text = read_text(args.file)
        try:
            spec = specs.checked(specs.Grader if kind == "grader" else specs.Judge, _fields(text))
            spec = definitions.redacted(kind, spec, redactor(backend))
        except (ConfigError, Refusal) as error:
            raise UserError(f"{args.file}: {error}") from None
        record, said = definitions.add(backend.store, kind, spec), f"is saved. {then}"
    report(args, {kind: record}, f"The {kind} {record['name']} {said}")


def _fields(text: str) -> Json:
    given = None
    with suppress(ValueError, RecursionError):  # YAML would refuse JSON that is indented with tabs.
        given = json.loads(text)
    if not isinstance(given := given or parse_yaml(text), dict):
        raise ConfigError("expected `key: value` lines, or one JSON object")
    return given
