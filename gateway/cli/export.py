"""`loop-gateway export`."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

from gateway.cli import filters
from gateway.cli.progress import progress_line
from gateway.cli.shared import backend_from, between, name, operator, say
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.datasets import built, output
from gateway.datasets.exporting import Export, Progress, prepare
from gateway.datasets.options import CHOICES, Options, Reason, Report
from gateway.store import audit

_CHOICES = {
    "method": ("--format", "the way of training"),
    "shape": ("--shape", "who reads the file"),
    "values": ("--values", "what stands for redacted values; surrogates are realistic and invented"),
    "rows": ("--rows", "for sft, what one row trains"),
    "trust": ("--trust", "the lowest source of feedback that may make a target"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", type=name, help="*.jsonl, *.parquet or s3://...; default: stdout")
    add("--holdout-output", metavar="FILE", type=name, help="default: beside FILE, as NAME.holdout.jsonl")
    add("--ids", action="store_true", help="add each row's trace_id")
    add_options(parser, "a built set, as it was built, or the traces of a saved one")


def add_options(parser: argparse.ArgumentParser, dataset: str) -> None:
    """Those that decide which rows there are."""
    add = parser.add_argument
    for field, (flag, what) in _CHOICES.items():
        add(flag, dest=field, choices=CHOICES[field], help=f"{what}; default: {getattr(Options, field)}")
    add("--include-unreviewed", dest="unreviewed", action="store_true", help="for sft, unjudged answers too")
    add("--holdout", metavar="SHARE", type=between(float, 0, 1), help="set aside the newest conversations")
    add("--sample", metavar="N", type=between(int, 1, 10**9), help="at most this many rows, drawn evenly")
    filters.add_arguments(parser).add_argument("--dataset", metavar="NAME", type=name, help=dataset)


def options_from(args: argparse.Namespace, saved: Json | None) -> Options:
    if args.holdout == 1:
        raise UserError("--holdout 1 leaves nothing to train on. Write a share such as 0.1.")
    return Options(filters=filters.query(args) | ({"dataset": saved["id"]} if saved else {}), **_chosen(args))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    with progress_line() as show:
        yield lambda doing, done, total: show(f"{doing}: {done:,} of {total:,} traces")


def run(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        watch = audit.Watch(backend.store)
        record = backend.embedded().datasets.named(args.dataset) if args.dataset else None
        frozen = record if record and "method" in record else None
        options = _as_built(args, frozen) if frozen else options_from(args, record)
        names = _output_names(args, options, is_built=bool(frozen))
        facts = options.facts | {"dataset": record and record["id"]}
        with audit.recording(backend.store, operator(), "export", **facts) as counts, ExitStack() as opened:
            outputs = [opened.enter_context(output.writing(each)) for each in names]
            rows: Export | built.BuiltRows
            if frozen:
                rows = built.BuiltRows(backend, built.up_to_date(backend, frozen), watch)
            else:
                with showing_progress() as progress:
                    rows = opened.enter_context(prepare(backend, options, progress))
            for held, write in enumerate(outputs):
                lines = rows.lines(held=bool(held))
                write(output.with_id(*each) if args.ids else each[1] for each in lines)
            counts["rows"] = rows.report.rows + rows.report.held_out * (len(outputs) > 1)
    if args.json:
        fields = {name: value for name, value in vars(rows.report).items() if value != []}
        print(json.dumps(fields), file=sys.stderr if output.STANDARD_OUTPUT in names else sys.stdout)
    else:
        places = ["standard output" if each == output.STANDARD_OUTPUT else each for each in names]
        say(describe(options, rows.report, *places))
    return 0


def describe(options: Options, report: Report, place: str = "", holdout_place: str = "") -> str:
    rows = f"{options.method.upper()} rows: {report.rows:,}{place and f', in {place}'}"
    lines = [f"Traces: {report.traces:,}. {rows}."]
    if options.holdout:
        where = f", in {holdout_place}" if holdout_place else "; write them with --holdout-output FILE"
        lines.append(f"Rows held out: {report.held_out:,}{place and where}.")
    if report.left_out:
        lines.append("Left out:")
        lines += [f"{count:>9,}  {why}: {why.explanation}" for why, count in report.left_out.most_common()]
    if not report.traces:
        lines.append("No trace was selected. Check the filters, and `loop-gateway status`.")
    elif not report.rows and report.left_out[Reason.UNREVIEWED]:
        otherwise = ", or add --include-unreviewed" * (options.method == "sft")
        lines.append(f"Give feedback on the review page{otherwise}.")
    elif options.trains_history or (options.rows == "conversation" and options.shape != "openai"):
        lines.append("Set TRL's `assistant_only_loss`, or users' messages and tools' results carry loss too.")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in report.warnings)])


def _chosen(args: argparse.Namespace) -> Json:
    given = vars(args)
    return {field: given[field] for field in (*_CHOICES, "unreviewed", "holdout", "sample") if given[field]}


def _as_built(args: argparse.Namespace, record: Json) -> Options:
    options = Options(**record["options"])
    if filters.query(args) or not _chosen(args).items() <= asdict(options).items():
        how = f"--format {options.method} --shape {options.shape} --values {options.values}"
        raise UserError(f"That set is frozen as it was built ({how}). Leave out other flags, or build anew.")
    return options


def _output_names(args: argparse.Namespace, options: Options, *, is_built: bool) -> list[str]:
    """For the training rows, and for the held-out ones if they are written."""
    main: str = args.output or output.STANDARD_OUTPUT
    if not options.holdout:
        if args.holdout_output and args.holdout is None:
            raise UserError("--holdout-output needs a share, as in --holdout 0.1.")
        return [main]
    if args.holdout_output:
        if os.path.realpath(main) == os.path.realpath(args.holdout_output):
            raise UserError("-o and --holdout-output name the same file. Change one.")
        return [main, args.holdout_output]
    if main != output.STANDARD_OUTPUT:
        return [main, output.holdout_beside(main)]
    if not is_built:
        raise UserError("--holdout needs a file. Add -o FILE, or --holdout-output FILE.")
    return [main]
