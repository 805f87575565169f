"""Working through many items, a few at a time, in constant memory."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from gateway.core.errors import UserError
from gateway.models.client import Model

T = TypeVar("T")

#: Then the fault is hardly the items', and going on would only cost money.
_MOST_FAILURES_IN_A_ROW = 50
_TICK_SECONDS = 1


class Tally:
    def __init__(self) -> None:
        #: The items that have ended, either way.
        self.done = 0
        #: Why items have failed, with their number.
        self.failures = Counter[str]()


def work_through(
    items: Iterable[T],
    work: Callable[[T], Awaitable[str | None]],
    *,
    concurrency: int,
    models: Iterable[Model],
    tick: Callable[[], None] = lambda: None,
    tally: Tally | None = None,
) -> None:
    """`work` keeps its own result, and gives a reason if the item failed. `tick` is called every second.

    At the first error no more items are begun. Those under way end first, since they are paid for.
    """
    rest, errors, failures = iter(items), list[Exception](), 0
    tally = tally or Tally()

    async def worker() -> None:
        nonlocal failures
        try:
            while not errors and (item := next(rest, None)) is not None:
                failures = failures + 1 if (reason := await work(item)) else 0
                tally.done += 1
                tally.failures.update([reason] if reason else ())
                if failures >= _MOST_FAILURES_IN_A_ROW:
                    raise UserError(f"{failures} in a row failed. The last: {reason}")
        except Exception as error:
            errors.append(error)

    async def run() -> None:
        workers = {asyncio.create_task(worker()) for _ in range(concurrency)}
        try:
            while workers:
                tick()
                _, workers = await asyncio.wait(workers, timeout=_TICK_SECONDS)
        finally:
            for model in models:
                model.close()

    asyncio.run(run())
    if errors:
        raise errors[0]
