"""The `loop-gateway` command.

Each subcommand is a module with `run(args)`, which may give an exit
code, and with `add_arguments(parser)` if it has any of its own.
"""

import argparse
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from keyword import iskeyword
from threading import current_thread, main_thread
from typing import NoReturn

from gateway.cli.shared import Declined, say
from gateway.core.errors import Refusal, UserError

_COMMANDS = {
    "serve": "forward calls, and capture those with consent",
    "consent": "switch recording on or off for a source or a person",
    "traces": "list or show what the loop holds",
    "status": "show what was captured, skipped and delivered, and why",
    "check": "test the config, upstreams, loop, model and store",
    "redact": "redact a file or standard input",
    "grader": "add, list or retire the rules that check every answer",
    "grade": "apply the graders to stored answers",
    "judge": "add, list or run the rubrics that a model applies",
    "sample": "ask a model for other answers to stored questions",
    "export": "write training rows as JSONL or Parquet",
    "dataset": "freeze training rows as a built set; list, show or delete sets",
    "benchmark": "freeze judged questions, and compare models on them",
    "import": "bring in conversations from a file",
    "erase": "delete a trace, conversation, user or source everywhere",
    "access": "print everything that is stored of one person, as JSON",
    "rescan": "redact what is stored again, and remove values that were missed",
    "audit": "list who changed consent, exported, erased, gave access or rescanned",
    "outbox": "list or retry the traces that the loop rejected",
    "fetch-model": "download the larger model for names, if one is set",
    "mcp": "let a coding agent run the loop, over the Model Context Protocol",
    "demo": "try it all against a scripted provider, with no key",
}
_SERVERS = ("serve", "demo", "mcp")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(parser.prog, version("loop-gateway"))
        parser.exit()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="loop-gateway", description="Capture model calls as redacted, consented traces.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.set_defaults(config=None, data_dir=None, json=False)
    _add_shared(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if name in argv:  # Only the command in use is imported.
            module = import_module(f"{__name__}.{name.replace('-', '_')}{'_' * iskeyword(name)}")
            command.set_defaults(run=module.run)
            if hasattr(module, "add_arguments"):
                module.add_arguments(command)
            _add_shared(command, json=name not in _SERVERS)
    return parser.parse_args(argv or ["--help"])


def _add_shared(parser: argparse.ArgumentParser, *, json: bool = False) -> None:
    """At every level, so that they may stand before or after a subcommand."""
    unset = argparse.SUPPRESS
    parser.add_argument("--config", metavar="FILE", default=unset, help="default: $LOOP_GATEWAY_CONFIG")
    parser.add_argument("--data-dir", metavar="DIR", default=unset, help="default: the config's, or ./data")
    if json:
        parser.add_argument("--json", action="store_true", default=unset, help="print JSON")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                _add_shared(child, json=json)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """As on Ctrl-C, so that drafts are deleted and the audit log gets the outcome."""
    with ExitStack() as restoring:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL and current_thread() is main_thread():
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                restoring.callback(signal.signal, number, signal.SIG_DFL)
        yield


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        with _unwinding_on_signals() if args.command not in _SERVERS else nullcontext():
            code: int = args.run(args) or 0
        sys.stdout.flush()
        return code
    except (UserError, Refusal) as error:
        say(f"loop-gateway: {error}")
        return 2
    except Declined as answer:
        say(answer)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        from gateway.core.logs import describe

        cause = error.strerror if isinstance(error, OSError) and error.strerror else describe(error)
        say(f"loop-gateway: failed: {cause}")
        return 1
