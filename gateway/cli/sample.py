"""`loop-gateway sample`."""

import argparse

from gateway.cli import asking, filters
from gateway.cli.shared import backend_from, between, counted, name, report
from gateway.judging.candidates import MOST
from gateway.models.client import Model
from gateway.models.sampling import Sampling


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", dest="asked", metavar="M", type=name, required=True, help="the model to ask")
    add("-n", metavar="N", type=between(int, 1, MOST), default=1, help="for each trace; default: 1")
    add("--limit", metavar="N", type=between(int, 1, 10**9), help="at most this many calls, newest first")
    asking.add_arguments(parser)
    filters.add_arguments(parser, model="--answered-by")


def run(args: argparse.Namespace) -> int:
    """Exits with 1 if every call failed."""
    with backend_from(args) as backend:
        model = Model(backend.config, args.asked, args.upstream)
        work = Sampling(backend, model, filters.query(args), args.n, args.limit)
        if work.calls:
            asking.carry_out(args, backend, work, f"{counted(work.calls, 'call')} to {model}", model)
    failed = work.failures.total()
    said = f"New candidates: {work.done - failed:,}. Failed: {failed:,}. {asking.bill(model.usage)}"
    found = {"candidates": work.done - failed, "failed": failed, **asking.billed(model.usage)}
    report(args, found, said, "One is trained on once graders or `judge run` have scored it.")
    return int(0 < work.done == failed)
