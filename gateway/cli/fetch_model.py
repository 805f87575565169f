"""`loop-gateway fetch-model`."""

import argparse
from pathlib import Path

from gateway.cli.shared import config_from, report
from gateway.core.errors import UserError
from redaction import ModelUnavailable, fetch_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", nargs="?", type=Path, help="default: this user's cache")


def run(args: argparse.Namespace) -> None:
    model = config_from(args).redaction.model
    try:
        folder = fetch_model(model, args.folder)
    except ModelUnavailable as error:
        raise UserError(str(error)) from None
    said = f"The model is in {folder}." + " Set `redaction.model` to that folder." * bool(args.folder)
    built_in = f"The built-in model needs no download. It is in {folder}."
    report(args, {"folder": str(folder)}, said if model or args.folder else built_in)
