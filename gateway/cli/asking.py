"""What the commands that call a model have in common: their flags, the question first, and the bill."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from typing import Protocol, TypeVar

from gateway.cli.progress import progress_line
from gateway.cli.shared import between, confirm, counted, name, say
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.judging.definitions import Redact
from gateway.models.client import Model, Usage
from gateway.redacting.redactors import Redactors

T_co = TypeVar("T_co", covariant=True)


class Work(Protocol[T_co]):
    calls: int
    done: int
    failures: Counter[str]

    def run(self, redact: Redact, concurrency: int, progress: Callable[[], None]) -> T_co: ...


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--upstream", metavar="U", type=name, help="default: the one that lists the model, or OpenAI's kind")
    add("--concurrency", metavar="N", type=between(int, 1, 256), default=8, help="calls at once; default: 8")
    add("--yes", action="store_true", help="don't ask first")


def redactor(backend: Backend) -> Redact:
    return partial(Redactors.loaded(backend.config, backend.store.keyed.secret).remarks, backend.store)


def carry_out(
    args: argparse.Namespace, backend: Backend, work: Work[T_co], calls: str, *models: Model
) -> T_co:
    """`calls` says what the user is about to pay for."""
    say(f"This makes {calls}.")
    confirm(args, "Go ahead?", "No call was made")

    def progress() -> None:
        show(f"{work.done:,} of {work.calls:,}. {bill(reduce(Usage.plus, (each.usage for each in models)))}")

    try:
        with progress_line() as show:
            return work.run(redactor(backend), args.concurrency, progress)
    except UserError as error:
        kept = f"{work.done:,} of {work.calls:,} are done and kept; run this again to go on."
        raise UserError(f"{error} {kept}") from None
    finally:
        for why, count in work.failures.items():
            say(f"{count:,} failed: {why}")


def bill(usage: Usage) -> str:
    cost = "unknown (add the model under `prices`)" if usage.cost is None else f"${usage.cost:,.4f}"
    return f"{counted(usage.prompt_tokens + usage.completion_tokens, 'token')}, cost {cost}."


def billed(usage: Usage) -> Json:
    return {name: value for name, value in usage._asdict().items() if name != "seconds"}
