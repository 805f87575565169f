"""Model calls that an app makes by hand, with `requests` or aiohttp."""

from collections.abc import Iterable, Iterator
from functools import cache, wraps
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import httpx

from gateway.core.errors import ConfigError
from gateway.core.logs import log
from gateway.core.reasons import Skip
from gateway.proxy.keys import Header
from gateway.taps import proxies
from gateway.taps.other_clients import Chunks, RawBody
from gateway.taps.outbound import call_for, may_matter
from gateway.taps.scope import Scope, hooked_scope
from gateway.taps.transport import through

_INSTEAD = "Use httpx or the provider's SDK, or send it through the proxy."


def hook_requests(adapters: Any) -> None:
    plain = adapters.HTTPAdapter.send

    @wraps(plain)
    def send(self: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        scope, path = hooked_scope(), unquote(urlsplit(request.url).path)
        # A redirect is a copy of the request, and has the same hooks.
        if not scope or not (__name__ in request.hooks or may_matter(scope, request.method, path)):
            return plain(self, request, *arguments, **options)
        body, answer, given = request.body or b"", adapters.Response(), None
        if isinstance(body, str | bytes):
            content: Any = httpx.ByteStream(_encoded(body))
        else:
            content = Chunks(map(_encoded, _pieces(body)), lambda: None)

        def forward(outgoing: httpx.Request) -> httpx.Response:
            nonlocal answer, given
            sent = request.copy()
            if outgoing is not dressed:
                sent.headers.clear()
                sent.headers.update((name.decode(), value) for name, value in outgoing.headers.raw)
            if outgoing.stream is not content:
                whole = isinstance(outgoing.stream, httpx.ByteStream)
                sent.body = outgoing.read() if whole else iter(cast(Iterable[bytes], outgoing.stream))
            answer = plain(self, sent, *arguments, **options)
            given = Chunks(_decoded(answer.raw), answer.raw.close)
            told = [each for each in _raw(answer.headers) if each[0].lower() != b"content-encoding"]
            return httpx.Response(answer.status_code, headers=told, stream=given)

        dressed = httpx.Request(request.method, request.url, headers=_raw(request.headers), stream=content)
        dressed.extensions = request.hooks.get(__name__, {})
        response = through(forward).handle_request(dressed)
        if dressed.extensions:
            request.hooks[__name__] = dressed.extensions
        if given is None:  # It was refused.
            answer.status_code, answer.url = response.status_code, request.url
            answer.headers.update(response.headers)
        elif "content-length" not in response.headers:  # It may have been restored.
            answer.headers.pop("content-length", None)
        if response.stream is not given:
            answer.raw = RawBody(response, answer.raw)
        answer.request = request
        return answer

    adapters.HTTPAdapter.send = send


def _encoded(text: str | bytes, encoding: str = "utf-8") -> bytes:
    return text.encode(encoding) if isinstance(text, str) else text


def _raw(headers: Any) -> list[Header]:
    return [(_encoded(name, "latin-1"), _encoded(value, "latin-1")) for name, value in headers.items()]


def _pieces(body: Any) -> Iterator[Any]:
    if hasattr(body, "read"):
        while piece := body.read(1 << 16):
            yield piece
    else:
        yield from [bytes(body)] if isinstance(body, bytearray | memoryview) else body


def _decoded(raw: Any) -> Iterator[bytes]:
    """Each piece as it arrives. Without chunks, `stream` would wait to fill its buffer."""
    if raw.chunked or not hasattr(raw, "read1"):
        yield from raw.stream(decode_content=True)
    else:
        yield from iter(lambda: raw.read1(1 << 16, decode_content=True), b"")


def hook_aiohttp(aiohttp: Any) -> None:
    """It has no public way to copy an answer as it is read. So its model calls are counted, or stopped."""
    plain = aiohttp.ClientRequest.send

    @wraps(plain)
    async def send(self: Any, *arguments: Any, **options: Any) -> Any:
        if (scope := hooked_scope()) and may_matter(scope, self.method, self.url.path):
            whole = isinstance(self.body, aiohttp.BytesPayload)
            content = httpx.ByteStream(bytes(self.body._value) if whole else b"")
            headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
            _cannot_capture(scope, httpx.Request(self.method, str(self.url), headers=headers, stream=content))
        return await plain(self, *arguments, **options)

    aiohttp.ClientRequest.send = send


def _cannot_capture(scope: Scope, request: httpx.Request) -> None:
    call = call_for(scope, request, is_async=True)
    if not call or proxies.is_ours(proxies.base_of(request.url), scope.settings.pipeline.config):
        return
    if scope.settings.masks:
        call.abandon(Skip.REJECTED)
        raise ConfigError(f"loop-gateway: A model call with aiohttp can't be masked. {_INSTEAD}")
    call.abandon(Skip.UNSUPPORTED_API)
    _warn_of_aiohttp(scope.settings.source)


@cache
def _warn_of_aiohttp(source: str) -> None:
    log.error("loop-gateway can't capture the model calls that %s makes with aiohttp. %s", source, _INSTEAD)
