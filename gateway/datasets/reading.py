"""A loop's traces, a conversation at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from gateway.core.values import Json
from gateway.datasets.conversations import Conversation, read_conversation
from gateway.datasets.scores import Judges
from gateway.delivery.backend import Backend
from gateway.loop import TraceStore, paging
from gateway.loop.ranks import Rank


def conversations(
    backend: Backend, filters: Json, lowest_rank: Rank, unjudged_too: bool, ids: Sequence[str] = ()
) -> Iterator[Conversation]:
    """Those that have a trace which the filters select. A bad answer is bad outside the filters too."""
    found: Iterator[Iterable[tuple[Json, bool]]]
    if not backend.remote:
        found = backend.embedded().conversations(filters, only_judged=not unjudged_too, ids=ids)
    else:
        found = _hosted(backend.remote, filters, not unjudged_too)
    return map(partial(read_conversation, backend.store.keyed, Judges(backend, lowest_rank)), found)


def total(loop: TraceStore, filters: Json) -> int:
    count = paging.with_retries(loop.traces, filters | {"limit": 1}).get("total")
    return count if isinstance(count, int) else 0


def _hosted(loop: TraceStore, filters: Json, only_judged: bool) -> Iterator[Iterable[tuple[Json, bool]]]:
    seen: set[int] = set()
    for listed in paging.listed(loop, filters | {"signalled": "true"} if only_judged else filters):
        its = {name: listed.get(name) for name in ("deployment_id", "conversation_id")}
        if (key := hash((its["deployment_id"], its["conversation_id"] or paging.id_of(listed)))) in seen:
            continue
        seen.add(key)
        if its["conversation_id"]:
            yield _of_conversation(loop, its, filters)
        elif whole := paging.whole(loop, paging.id_of(listed)):
            yield [(listed | whole, True)]


def _of_conversation(loop: TraceStore, its: Json, filters: Json) -> Iterator[tuple[Json, bool]]:
    narrowed, read = filters.keys() - its.keys(), set[str]()
    selected = set(map(paging.id_of, paging.listed(loop, its | filters))) if narrowed else None
    # Signals cost a request for each trace, so only those that have some are asked for them.
    for flag in ("signalled", "unsignalled"):
        for trace in loop.walk(its | {flag: "true"}, signals=flag == "signalled", skip=read.__contains__):
            read.add(trace_id := paging.id_of(trace))
            yield trace, selected is None or trace_id in selected
