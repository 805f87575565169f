"""Body streams that copy or restore each chunk as it is read, for httpx and httpx2 alike."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from functools import cache, partial
from typing import Any

from gateway.core.reasons import Skipped
from gateway.masking.call import for_another_body
from gateway.masking.restore import Restorer


def library_of(message: object) -> Any:
    """httpx or httpx2. Each accepts only its own classes."""
    packages = (each.__module__.partition(".")[0] for each in type(message).__mro__)
    return sys.modules[next(name for name in packages if name in ("httpx", "httpx2"))]


class _Tee:
    """Passes on each chunk, or what `change` gives in its place, and at the end what `rest` gives."""

    def __init__(
        self,
        inner: Any,
        change: Callable[[bytes], bytes | None],
        on_end: Callable[[], None],
        rest: Callable[[], bytes] = bytes,
    ) -> None:
        self._inner, self._change, self._on_end, self._rest = inner, change, on_end, rest

    def _passed(self, chunk: bytes) -> bytes:
        changed = self._change(chunk)
        return chunk if changed is None else changed


class _SyncTee(_Tee):
    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from filter(None, map(self._passed, self._inner))
            if rest := self._rest():
                yield rest
        finally:
            self._on_end()

    def close(self) -> None:
        self._on_end()
        self._inner.close()


class _AsyncTee(_Tee):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._inner)
        try:
            async for chunk in chunks:
                if chunk := self._passed(chunk):
                    yield chunk
            if rest := self._rest():
                yield rest
        finally:
            self._on_end()
            if isinstance(chunks, AsyncGenerator):
                await chunks.aclose()

    async def aclose(self) -> None:
        self._on_end()
        await self._inner.aclose()


@cache
def tee_class(library: Any, is_async: bool) -> type[_Tee]:
    bases = (_AsyncTee, library.AsyncByteStream) if is_async else (_SyncTee, library.SyncByteStream)
    return type("TeeStream", bases, {})


def restored(response: Any, content: bytes | None, restorer: Restorer, tee: type[_Tee]) -> Any:
    """The response with the real values back. `content` is its body, if that has been read."""
    library = library_of(response)

    def guarded(step: Callable[..., bytes], *chunk: bytes) -> bytes:
        try:
            return step(*chunk)
        except Skipped as error:
            raise library.DecodingError(f"loop-gateway: The answer can't be restored ({error}).") from None

    feed, finish = partial(guarded, restorer.feed), partial(guarded, restorer.finish)
    body: dict[str, Any] = (
        {"stream": tee(response.stream, feed, lambda: None, finish)}
        if content is None
        else {"content": feed(content) + finish()}
    )
    headers = for_another_body(response.headers.raw)
    return library.Response(
        restorer.failed_as or response.status_code, headers=headers, extensions=response.extensions, **body
    )
