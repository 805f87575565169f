"""Going through a hosted loop's listing, at the pace that it asks for."""

import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from gateway.core.values import DAY, Json, iso
from gateway.loop.interface import LoopError, TraceStore

T = TypeVar("T")

PAGE = 200
_TRIES_WHEN_FAILING = 4
_TRIES_WHEN_TOLD_TO_WAIT = 10
_LONGEST_WAIT_SECONDS = 120


def as_told(otherwise: Callable[[RetryCallState], float]) -> Callable[[RetryCallState], float]:
    """A wait that is the loop's `Retry-After`, where it gave one."""

    def wait(state: RetryCallState) -> float:
        told: float | None = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
        return told or otherwise(state)

    return wait


def with_retries(call: Callable[..., T], *arguments: Any) -> T:
    """For calls that are safe to repeat."""
    wait = as_told(wait_exponential(0.5))
    retrying = Retrying(retry=retry_if_exception_type(LoopError), wait=wait, stop=_is_hopeless, reraise=True)
    return retrying(call, *arguments)


def _is_hopeless(state: RetryCallState) -> bool:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, LoopError)
    told = error.status == 429 or error.retry_after is not None
    most = _TRIES_WHEN_TOLD_TO_WAIT if told else _TRIES_WHEN_FAILING if error.status >= 500 else 1
    return state.attempt_number >= most or state.upcoming_sleep > _LONGEST_WAIT_SECONDS


def listed(loop: TraceStore, query: Mapping[str, Any]) -> Iterator[Json]:
    """Newest first. New traces shift the pages: more than a page of them makes some come twice."""
    offset = 0
    before: tuple[list[str], object] = [], None
    while True:
        page = with_retries(loop.traces, {**query, "limit": PAGE, "offset": offset})
        traces = [trace for trace in page["traces"] if isinstance(trace, dict) and id_of(trace)]
        ids, total = list(map(id_of, traces)), page.get("total")
        if ids and (ids, total) == before:
            raise LoopError(502, "LOOP_GARBLED", "The loop gave one page twice. Check `loop.base_url`.")
        yield from (trace for trace in traces if id_of(trace) not in before[0])
        offset, before = offset + len(page["traces"]), (ids, total)
        if not traces or (isinstance(total, int) and offset >= total):
            return


def whole(loop: TraceStore, trace_id: str) -> Json | None:
    """The trace with its signals, or None if it has gone."""
    try:
        return with_retries(loop.trace, trace_id)
    except LoopError as error:
        if error.status == 404:
            return None
        raise


def count_older(loop: TraceStore, source: str, days: int) -> Json:
    """What that retention would delete. A hosted loop may give no counts."""
    older = {"deployment_id": source, "to": iso(time.time() - days * DAY), "limit": 1}
    queries = {"traces": older, "reviewed": older | {"signalled": "true"}}
    return {name: loop.page(query).get("total") for name, query in queries.items()}


def id_of(trace: Json) -> str:
    return str(trace.get("id") or trace.get("trace_id") or "")


def time_of(text: Any) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def labels_of(trace: Json) -> list[Any]:
    """A loop may give each label as a string or as a record."""
    return [each.get("label") if isinstance(each, dict) else each for each in trace.get("labels") or ()]
