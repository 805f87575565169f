"""From a table of operations to an app: who may call each, where it runs, and how it answers or fails.

A handler is a blocking function of an `ApiCall`, and runs off the event loop. One that mostly waits may be a
coroutine instead, so that many can wait at once.
"""

import math
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from inspect import iscoroutinefunction
from typing import Any, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from gateway import wire
from gateway.api import bodies
from gateway.capturing.remote_redactor import ask
from gateway.core.errors import Refusal, UserError
from gateway.core.logs import log_fault
from gateway.core.values import Json
from gateway.delivery.backend import Backend
from gateway.delivery.feedback import OnItsWay
from gateway.loop import LoopError
from gateway.server.callers import Open, admit
from gateway.server.services import Services
from gateway.store.database import Store

T = TypeVar("T")

#: For each operation, so that a slow one holds up no other.
_THREADS = 8
#: How long feedback, and a read, wait for a sample that is on its way.
_FEEDBACK_WAIT_SECONDS, _READ_WAIT_SECONDS = 15, 2
_MOST_WAITING = 1000
#: The SDK waits no longer than this between tries.
_LONGEST_RETRY_SECONDS = 30
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Operation(NamedTuple):
    #: Its method and path.
    route: str
    handler: Callable[["ApiCall"], Json | Response | Awaitable[Json | Response]]
    summary: str = ""
    #: The main keys of its answer. Without any, it gives JSON lines.
    gives: str = ""
    body: bodies.Model | None = None
    #: Each is described in `openapi.PARAMETERS`.
    query: Sequence[str] = ()
    open_to: Open = Open.NOBODY
    #: Whether only the embedded loop has it.
    embedded: bool = False


class ApiCall:
    """One request. Making it raises Refusal, unless its key opens the operation."""

    def __init__(self, site: Services, request: Request, open_to: Open, threads: CapacityLimiter) -> None:
        self.caller = admit(site.keys, request.headers.raw, open_to)
        self.began = time.time()
        self.request, self.query, self.path = request, request.query_params, request.path_params
        self.config, self.pipeline = site.config, site.pipeline
        #: Whichever id its path has.
        self.id: str = self.path.get("id", "")
        self.body: Json = {}
        self._site, self._threads = site, threads

    @property
    def backend(self) -> Backend:
        return self._site.backend()

    @property
    def store(self) -> Store:
        return self.backend.store

    def redact(self, texts: Json, source: str, conversation: str) -> Json:
        about = source, conversation
        return texts and ask(self.pipeline, "redact_value", texts, *about, affinity=conversation)

    async def in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        """Not in the event loop's own pool: the proxy looks up its upstreams' addresses there."""
        return await to_thread.run_sync(work, *arguments, limiter=self._threads)


def app_of(site: Services, operations: Iterable[Operation], help_: str, **headers: str) -> ASGIApp:
    """`help_` is for whoever asks for another route. Every answer has the `headers`."""
    headers = _HEADERS | headers
    table: dict[str, dict[str, _Endpoint]] = defaultdict(dict)
    for operation in operations:
        method, path = operation.route.replace("{label}", "{label:path}").split()
        table[re.sub(r"\{\w+_id\}", "{id}", path)][method] = _Endpoint(site, operation)

    def route(path: str, methods: Mapping[str, _Endpoint]) -> Route:
        async def endpoint(request: Request) -> Response:
            response = await methods["GET" if request.method == "HEAD" else request.method].answer(request)
            response.headers.update(headers)
            return response

        return Route(path, endpoint, methods=list(methods))

    async def no_such_route(*_: object) -> Response:
        return _error(Refusal(404, "NO_SUCH_ROUTE", f"No such route. {help_}"), **headers)

    async def wrong_method(_: Request, error: Any) -> Response:
        refusal = Refusal(405, "METHOD_NOT_ALLOWED", f"This route takes {error.headers['Allow']}.")
        return _error(refusal, **headers, **error.headers)

    routes = [route(path, methods) for path, methods in table.items()]
    return Starlette(routes=routes, exception_handlers={404: no_such_route, 405: wrong_method})


class _Endpoint:
    def __init__(self, site: Services, operation: Operation) -> None:
        self._site, self._operation = site, operation
        self._threads = CapacityLimiter(_THREADS)
        self._waiting = 0

    async def answer(self, request: Request) -> Response:
        operation, limits = self._operation, self._site.config.limits
        try:
            call = ApiCall(self._site, request, operation.open_to, self._threads)
            if operation.embedded:
                await call.in_thread(lambda: call.backend.embedded())
            if model := operation.body:
                data = await bodies.receive(request, model.most_bytes or limits.exchange_bytes)
                call.body = await call.in_thread(bodies.parse, data, model, limits.json_depth)
            return await self._once_arrived(call)
        except LoopError as error:
            # The hosted loop refused the gateway's key, not the caller's.
            status = 502 if error.status in (401, 407) else error.status
            return _error(Refusal(status, error.code, error.message, error.retry_after))
        except Refusal as refusal:
            return _error(refusal)
        except UserError as error:
            return _error(Refusal(503, "STORE_UNAVAILABLE", str(error), retry_after=5))
        except ClientDisconnect:
            return _error(Refusal(400, "INVALID_REQUEST", "The body was cut short."))
        except Exception as error:  # Left to the server, its message would be logged.
            log_fault("answering a route", error)
            return _error(Refusal(500, "INTERNAL_ERROR", "A fault in the gateway. The log names the place."))

    async def _once_arrived(self, call: ApiCall) -> Response:
        """A reply reaches its caller before its trace is stored, so what the caller sends next must wait."""
        reads = call.request.method in ("GET", "HEAD")
        seconds = _READ_WAIT_SECONDS if reads else _FEEDBACK_WAIT_SECONDS
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(OnItsWay),
            wait=wait_exponential(0.02, exp_base=1.4, max=1),
            stop=stop_after_delay(seconds if self._waiting < _MOST_WAITING else 0),
            reraise=True,
        )
        self._waiting += 1
        try:
            return await retrying(self._handle, call)
        except OnItsWay:
            if reads:
                raise
            pause = min(1 + int(1.5 * call.pipeline.state()["queue_seconds"]), _LONGEST_RETRY_SECONDS)
            message = "The sample is not recorded yet, and nothing was stored. Send this again shortly."
            raise Refusal(409, "SAMPLE_NOT_YET_RECORDED", message, pause) from None
        finally:
            self._waiting -= 1

    async def _handle(self, call: ApiCall) -> Response:
        if iscoroutinefunction(handler := self._operation.handler):
            return _response(await handler(call))
        return await call.in_thread(lambda: _response(handler(call)))


def _response(answer: Any) -> Response:
    if isinstance(answer, Response):
        return answer
    if isinstance(answer.get("traces"), Iterator):
        return StreamingResponse(_listing(answer), media_type="application/json")
    return Response(wire.dumps(answer), media_type="application/json")


def _listing(page: Json) -> Iterator[bytes]:
    """A page may hold hundreds of megabytes, so it goes out as it is read."""
    chunk = bytearray(b'{"traces":[')
    for at, trace in enumerate(page.pop("traces")):
        chunk += b"," * bool(at) + wire.dumps(trace)
        if len(chunk) > 1 << 18:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk) + b"]," + wire.dumps(page)[1:]


def _error(refusal: Refusal, **headers: str) -> Response:
    if refusal.retry_after is not None:
        headers["Retry-After"] = str(math.ceil(refusal.retry_after))
    body = wire.dumps({"error": {"code": refusal.code.upper(), "message": refusal.message}})
    return Response(body, refusal.status, headers, "application/json")
