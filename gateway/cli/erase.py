"""`loop-gateway erase`."""

import argparse
import sys
from contextlib import suppress

from gateway.cli.shared import (
    backend_from,
    command_line,
    confirm,
    counted,
    name,
    operator,
    read_text,
    report,
    say,
    source,
)
from gateway.config import DATABASE_FILE
from gateway.core.errors import StoreUnavailable, UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.loop import LoopError
from gateway.privacy.erasure import Eraser
from gateway.privacy.finding import Target
from gateway.privacy.replay import Replay

_LARGE_BYTES = 1 << 30
_SLOW_REWRITE = (
    "The store's file is then rebuilt, while recording waits; for several erasures, see --no-rewrite."
)
_OTHERS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--trace", metavar="ID", type=name, help="a trace or sample id, with the turns that repeat it")
    add("--conversation", metavar="ID", type=name, help="as it was sent, or as it is shown")
    add("--user", metavar="U", type=name, help="as it was sent, or their label")
    add("--source", metavar="S", type=source, help="leaves its consent as it is")
    add("--replay", metavar="FILE", help="after a restore: repeat what a saved `audit --json` adds")
    parser.add_argument("--yes", "-y", action="store_true", help="don't ask")
    parser.add_argument("--no-rewrite", action="store_true", help="leave SQLite's file for a later erasure")


def run(args: argparse.Namespace) -> None:
    with backend_from(args) as backend:
        (_erase if args.replay is None else _replay)(args, backend)


def _erase(args: argparse.Namespace, backend: Backend) -> None:
    target = Target.named_in(vars(args))
    eraser = Eraser(backend, target)
    lines = _plan(target, eraser.survey(), bool(backend.remote))
    lines += [_SLOW_REWRITE] * (not args.no_rewrite and _is_large(backend))
    with suppress(BrokenPipeError):  # Exiting here would look like success, with nothing erased.
        print(*lines, sep="\n", file=sys.stderr if args.json else sys.stdout, flush=True)
    confirm(args, "Erase?", "Nothing was erased")
    try:
        eraser.erase(operator(), rewrite=not args.no_rewrite)
    except LoopError as error:
        raise UserError(f"The hosted loop may still hold some; run this again. {error}") from None
    except (KeyboardInterrupt, SystemExit):
        say("Interrupted. Run this again, or the gateway finishes it when it next runs.")
        raise
    finally:
        with suppress(BrokenPipeError, StoreUnavailable):  # Neither may hide why it failed.
            _report(args, eraser.report())
    if target.kind == "source" and not args.json and backend.loop.consent(target.value).enabled:
        stop = command_line(args, f"consent off {target.value}")
        print(f"Consent is still on, so new conversations are recorded. To stop that: {stop}")


def _replay(args: argparse.Namespace, backend: Backend) -> None:
    replay = Replay.of_saved_log(backend, read_text(args.replay))
    say(f"The store lacks {replay.plan() or 'none of the requests in this log'}.")
    if replay.plan():
        confirm(args, "Apply them again?", "Nothing was erased")
    erased, changed = replay.run(operator())
    said = f"Erased {counted(erased, 'trace')}, and removed values from {counted(changed, 'conversation')}."
    report(args, {"traces": erased, "changed": changed}, said)


def _is_large(backend: Backend) -> bool:
    return backend.store.is_sqlite and (backend.config.data_dir / DATABASE_FILE).stat().st_size > _LARGE_BYTES


def _plan(target: Target, plan: Json, hosted: bool) -> list[str]:
    others = plan["others"][:_OTHERS_SHOWN]
    return [
        f"Erasing this {target.kind} deletes for good:",
        f"  {counted(plan['traces'], 'trace')} in the {'hosted' if hosted else 'embedded'} loop",
        *(f"    {each['traces']:,} of another person, {each['user']}" for each in others),
        f"  {counted(plan['outbox'], 'row')} waiting in the outbox",
        f"  {counted(plan['history'], 'turn')} of stitched history",
        f"  {counted(plan['derived'], 'row')} made from them, in built sets and the like",
        "  whatever of it is still waiting to be redacted",
        f"Later turns of {counted(plan['conversations'], 'conversation')} will not be recorded.",
        *plan["notes"],
    ]


def _report(args: argparse.Namespace, gone: Json) -> None:
    lines = [
        f"Erased {counted(gone['traces'], 'trace')}, {counted(gone['outbox'], 'outbox row')}, "
        f"{counted(gone['history'], 'turn')} of history and {counted(gone['derived'], 'derived row')}."
    ]
    for each in gone["rebuilds"]:
        named = f"{each.get('pipeline_name')} ({each.get('pipeline_id')})" if isinstance(each, dict) else each
        lines.append(f"Pipeline {named} rebuilds its model.")
    report(args, gone, *lines)
