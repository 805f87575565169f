"""`loop-gateway judge`."""

import argparse

from gateway.cli import asking
from gateway.cli import definitions as actions
from gateway.cli.shared import backend_from, between, command_line, counted, name, report, say, table
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging import definitions, trust
from gateway.models.client import Model
from gateway.models.judge_run import JudgeRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    among = actions.add_actions(parser, "judge", "name, instructions and dimensions")
    running = among.add_parser("run", help="have a model score the answers that a judge has not")
    running.add_argument("name", metavar="NAME")
    running.add_argument("--model", metavar="M", type=name, help="default: the judge's own")
    running.add_argument("--limit", metavar="N", type=between(int, 1, 10**9), help="at most this many calls")
    asking.add_arguments(running)


def run(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        backend.embedded()
        if args.action == "run":
            return _run(args, backend)
        if args.action == "list":
            with backend.store.read() as db:
                judges = trust.judges(db)
            heads = ("NAME", "MODEL", "ALSO REVIEWED", "KAPPA", "FALSE PASS", "FALSE FAIL", "TRAINED ON")
            report(args, {"judges": judges}, table(heads, map(_row, judges)))
        else:
            actions.change(args, backend, "judge", f"Use it with: {command_line(args, 'judge run NAME')}")
    return 0


def _row(judge: Json) -> tuple[object, ...]:
    n, kappa, false_pass, false_fail = judge["agreement"].values()
    agreement = n, "" if kappa is None else f"{kappa:.2f}", false_pass, false_fail
    return judge["name"], judge["model"] or "", *agreement, "yes" if judge["trusted"] else "no: it disagrees"


def _run(args: argparse.Namespace, backend: Backend) -> int:
    """Exits with 1 if every call failed."""
    with backend.store.read() as db:
        judge = definitions.find(db, "judge", args.name)
        if judge["id"] in trust.distrusted(db):
            say("This judge disagrees with the reviewers, so its scores train nothing.")
    if not (named := args.model or judge["model"]):
        raise UserError("The judge names no model. Add --model M.")
    model = Model(backend.config, named, args.upstream)
    work, run = JudgeRun(backend, judge, model, args.limit), None
    said = "Nothing to judge: what the judge selects is scored already, or is in another run."
    if work.calls:
        resuming = ", to finish a run that was cut short" * bool(work.resumed)
        calls = f"{counted(work.calls, 'call')} to {model}{resuming}"
        run = asking.carry_out(args, backend, work, calls, model)
        mean = "" if run["mean_score"] is None else f", {run['mean_score']:.2f} on average"
        said = f"Scored: {run['scored']:,}{mean}. Failed: {run['failed']:,}. {asking.bill(model.usage)}"
    report(args, {"run": run, **asking.billed(model.usage)}, said)
    return int(0 < work.done == work.failures.total())
