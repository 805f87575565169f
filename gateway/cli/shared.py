"""What the commands have in common: their config, their arguments' types, and safe printing."""

import argparse
import getpass
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gateway.config import Config, document, load_config, values
from gateway.core.errors import ConfigError, Refusal, UserError

if TYPE_CHECKING:
    from gateway.delivery.backend import Backend

T = TypeVar("T")

#: These give out no stored text, so they need not wait for an unfinished erasure.
_NO_TEXT = ("status", "audit", "consent", "erase", "rescan", "outbox")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Declined(Exception):
    """The user has said no."""


def config_from(args: argparse.Namespace) -> Config:
    return load_config(args.config, data_dir=args.data_dir)


@contextmanager
def backend_from(args: argparse.Namespace) -> Iterator["Backend"]:
    config = config_from(args)
    from gateway.delivery.backend import Backend
    from gateway.privacy.recovery import recover

    with Backend(config) as backend:
        try:
            if not getattr(args, "replay", None):
                recover(backend, say, finish=args.command not in _NO_TEXT)
        except (UserError, Refusal) as error:  # This command may be the way to free the disk.
            say(f"That can't be done yet. {error}")
        yield backend
        # Run from another folder, a person's request would seem to be met.
        is_request = args.command in ("erase", "rescan") or getattr(args, "user", None)
        if is_request and not backend.remote and not backend.loop.consents():
            fix = "If the gateway's is another, give its --config or --data-dir."
            say(f"The store in {store_of(config)} has never recorded anything. {fix}")


def store_of(config: Config) -> str:
    return "PostgreSQL" if config.store else str(config.data_dir)


def command_line(args: argparse.Namespace, words: str) -> str:
    """A command to suggest, with the flags that make it find the same data."""
    flags = {"--config": args.config, "--data-dir": args.data_dir}
    return " ".join(["loop-gateway", words, *(shlex.join(each) for each in flags.items() if each[1])])


def operator() -> str:
    """Who runs the command, for the records."""
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"cli:{os.getuid()}"


def _argument(parse: Callable[[str], T]) -> Callable[[str], T]:
    def checked(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:  # Left to argparse, the fix would be lost.
            raise argparse.ArgumentTypeError(error) from None

    return checked


source = _argument(values.source)


def between(kind: type[float], low: float, high: float) -> Callable[[str], Any]:
    return _argument(values.number(low, high, whole=kind is int))


def name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def read_text(path: str) -> str:
    """A file, or standard input for `-`."""
    try:
        return document.read_text(None if path == "-" else Path(path))
    except ConfigError as error:
        raise UserError(f"{printable(path)}: {error}") from None


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(args: argparse.Namespace, question: str, otherwise: str) -> None:
    """Unless --yes was given. Raises Declined."""
    if args.yes:
        return
    if not can_ask():
        raise UserError(f"{otherwise}: there is no terminal to ask on. Add --yes to go ahead.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Declined(f"{otherwise}.")


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def printable(text: object) -> str:
    """Users' text must not drive the terminal."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """On standard error, apart from the command's result."""
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def print_json(value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    print(_CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text))


def report(args: argparse.Namespace, found: Any, *lines: str) -> None:
    """What a command has found or done: as JSON with --json, and else in these words."""
    print_json(found) if args.json else print(printable("\n".join(filter(None, lines))))


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(heads), *([" ".join(printable(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
