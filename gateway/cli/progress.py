"""A line on standard error that shows how far a long command has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_line(quiet_seconds: float | None = None) -> Iterator[Callable[[str], None]]:
    """Nothing is shown in the first `quiet_seconds`."""
    terminal = sys.stderr.isatty()
    every = 0.2 if terminal else 5
    due = time.monotonic() + (every if quiet_seconds is None else quiet_seconds)

    def show(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + every
            print(text, end="\x1b[K\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if terminal:
            print("\x1b[K", end="", file=sys.stderr)
