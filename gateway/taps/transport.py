"""The transport that captures, whether the app put it there or the hook did."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

from gateway.core.reasons import Skip
from gateway.taps.exchange import contained
from gateway.taps.outbound import OutgoingCall, call_for, sending
from gateway.taps.scope import Scope, current
from gateway.taps.streams import library_of

if TYPE_CHECKING:
    # It stands in for the sync and async transports of two libraries, either of which may be absent.
    _AnyTransport = Any
else:
    _AnyTransport = object


class CaptureTransport(_AnyTransport):  # type: ignore[misc]
    """Captures a client's model calls under the middleware or `capture()`, with nothing patched.

    It fits the sync and async clients of httpx and httpx2. It sends with `transport`, or else with the
    library's default.
    """

    def __init__(self, transport: Any = None) -> None:
        self._transport = transport

    def handle_request(self, request: Any) -> Any:
        if self._transport is None:
            self._transport = library_of(request).HTTPTransport()
        scope = current.get()
        if not scope or not (call := _call_for(scope, request, is_async=False)):
            return self._transport.handle_request(request)
        if scope.settings.masks:
            try:
                call.mask()
            except Exception as error:
                return call.refuse(error)
        with _sending(call) as outgoing:
            response = self._transport.handle_request(outgoing)
            if call.must_read(response):
                response.read()
        return call.answered(response)

    async def handle_async_request(self, request: Any) -> Any:
        if self._transport is None:
            self._transport = library_of(request).AsyncHTTPTransport()
        scope = current.get()
        if not scope or not (call := _call_for(scope, request, is_async=True)):
            return await self._transport.handle_async_request(request)
        if scope.settings.masks:
            try:
                await call.mask_async()
            except Exception as error:
                return call.refuse(error)
            except BaseException:
                call.abandon(Skip.INCOMPLETE)
                raise
        with _sending(call) as outgoing:
            response = await self._transport.handle_async_request(outgoing)
            if call.must_read(response):
                await response.aread()
        return call.answered(response)

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()

    async def aclose(self) -> None:
        if self._transport is not None:
            await self._transport.aclose()

    def __enter__(self) -> Self:
        if self._transport is not None:
            self._transport.__enter__()
        return self

    def __exit__(self, *details: Any) -> None:
        if self._transport is not None:
            self._transport.__exit__(*details)

    async def __aenter__(self) -> Self:
        if self._transport is not None:
            await self._transport.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> None:
        if self._transport is not None:
            await self._transport.__aexit__(*details)


def through(send: Callable[[Any], Any]) -> CaptureTransport:
    """One that sends with a function, sync or async."""
    return CaptureTransport(SimpleNamespace(handle_request=send, handle_async_request=send))


def _call_for(scope: Scope, request: Any, *, is_async: bool) -> OutgoingCall | None:
    if scope.settings.masks:  # The one place where a fault of ours must stop a call: it would go unmasked.
        return call_for(scope, request, is_async=is_async)
    with contained:
        return call_for(scope, request, is_async=is_async)
    return None


@contextmanager
def _sending(call: OutgoingCall) -> Iterator[Any]:
    """Transports further in see no scope, so a call that passes several of ours is recorded once."""
    outgoing = call.outgoing()
    scope, outer = current.get(), sending.get()
    if call.matters:
        current.set(None)
        sending.set(call)
    call.in_flight = True
    try:
        yield outgoing
    except BaseException as error:
        with contained:
            call.failed(Skip.UPSTREAM_ERROR if isinstance(error, Exception) else Skip.INCOMPLETE)
        raise
    finally:
        call.in_flight = False
        if sending.get() is call:  # Not so where an abandoned coroutine is closed from another context.
            current.set(scope)
            sending.set(outer)
