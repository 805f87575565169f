"""`loop-gateway erase`."""

import argparse
import sys
from contextlib import suppress
from typing import get_args

from gateway.cli.shared import (
    backend_from,
    command_line,
    confirmed,
    counted,
    name,
    operator,
    print_json,
    printable,
    read_text,
    source,
)
from gateway.config import DATABASE_FILE
from gateway.core.errors import StoreUnavailable, UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.loop import LoopError
from gateway.privacy.erasure import Eraser
from gateway.privacy.finding import Kind, Target
from gateway.privacy.replay import Replay

_LARGE_BYTES = 1 << 30
_SLOW_REWRITE = (
    "The store's file is then rebuilt, while recording waits; for several erasures, see --no-rewrite."
)
_OTHERS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--trace", metavar="ID", type=name, help="a trace or sample id, with the turns that repeat it"
    )
    what.add_argument("--conversation", metavar="ID", type=name, help="as it was sent, or as it is shown")
    what.add_argument("--user", metavar="U", type=name, help="as it was sent, or their label")
    what.add_argument("--source", metavar="S", type=source, help="leaves its consent as it is")
    what.add_argument(
        "--replay", metavar="FILE", help="after a restore: repeat what a saved `audit --json` adds"
    )
    parser.add_argument("--yes", "-y", action="store_true", help="don't ask")
    parser.add_argument("--no-rewrite", action="store_true", help="leave SQLite's file for a later erasure")


def run(args: argparse.Namespace) -> int:
    if args.replay is not None:
        return _replay(args)
    [target] = [Target(kind, getattr(args, kind)) for kind in get_args(Kind) if getattr(args, kind)]
    with backend_from(args) as backend:
        eraser = Eraser(backend, target)
        lines = _plan(target, eraser.survey(), bool(backend.remote))
        lines += [_SLOW_REWRITE] * (not args.no_rewrite and _is_large(backend))
        with suppress(BrokenPipeError):  # Exiting here would look like success, with nothing erased.
            print(*lines, sep="\n", file=sys.stderr if args.json else sys.stdout, flush=True)
        if not args.yes and not confirmed("Erase?", "Nothing was erased"):
            return 1
        try:
            eraser.erase(operator(), rewrite=not args.no_rewrite)
        except LoopError as error:
            raise UserError(f"The hosted loop may still hold some; run this again. {error}") from None
        except (KeyboardInterrupt, SystemExit):
            print(
                "Interrupted. Run this again, or the gateway finishes it when it next runs.", file=sys.stderr
            )
            raise
        finally:
            with suppress(BrokenPipeError, StoreUnavailable):  # Neither may hide why it failed.
                _report(args, eraser.report())
        if target.kind == "source" and not args.json and backend.loop.consent(target.value).enabled:
            stop = command_line(args, f"consent off {target.value}")
            print(f"Consent is still on, so new conversations are recorded. To stop that: {stop}")
    return 0


def _replay(args: argparse.Namespace) -> int:
    with backend_from(args) as backend:
        replay = Replay.of_saved_log(backend, read_text(args.replay))
        plan = replay.plan()
        print(f"The store lacks {plan or 'none of the requests in this log'}.", file=sys.stderr)
        if plan and not args.yes and not confirmed("Apply them again?", "Nothing was erased"):
            return 1
        erased, changed = replay.run(operator())
    if args.json:
        print_json({"traces": erased, "changed": changed})
    else:
        print(
            f"Erased {counted(erased, 'trace')}, and removed values from {counted(changed, 'conversation')}."
        )
    return 0


def _is_large(backend: Backend) -> bool:
    return backend.store.is_sqlite and (backend.config.data_dir / DATABASE_FILE).stat().st_size > _LARGE_BYTES


def _plan(target: Target, report: Json, hosted: bool) -> list[str]:
    others = report["others"][:_OTHERS_SHOWN]
    return [
        f"Erasing this {target.kind} deletes for good:",
        f"  {counted(report['traces'], 'trace')} in the {'hosted' if hosted else 'embedded'} loop",
        *(f"    {each['traces']:,} of another person, {each['user']}" for each in others),
        f"  {counted(report['outbox'], 'row')} waiting in the outbox",
        f"  {counted(report['history'], 'turn')} of stitched history",
        f"  {counted(report['derived'], 'row')} made from them, in built sets and the like",
        "  whatever of it is still waiting to be redacted",
        f"Later turns of {counted(report['conversations'], 'conversation')} will not be recorded.",
        *report["notes"],
    ]


def _report(args: argparse.Namespace, report: Json) -> None:
    if args.json:
        print_json(report)
        return
    print(
        f"Erased {counted(report['traces'], 'trace')}, {counted(report['outbox'], 'outbox row')}, "
        f"{counted(report['history'], 'turn')} of history and {counted(report['derived'], 'derived row')}."
    )
    for each in report["rebuilds"]:
        named = f"{each.get('pipeline_name')} ({each.get('pipeline_id')})" if isinstance(each, dict) else each
        print(printable(f"Pipeline {named} rebuilds its model."))
