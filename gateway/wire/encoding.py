"""Undo a Content-Encoding, with bounded output, whole or as the bytes come.

brotli and zstandard are imported by the first body that needs them, since most processes never see one.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gateway.core.reasons import Skip, Skipped

_STEP = 256 * 1024
_MOST_LAYERS = 4
_GZIP_MAGIC = b"\x1f\x8b"
# zstandard's decoder has no output limit, but four bytes can yield at most one 128 KiB block.
_ZSTD_INPUT_STEP = 256
_ZLIB_INPUT_STEP = 16 * 1024


def decode(body: bytes, encoding: str, limit: int) -> tuple[bytes, bool]:
    """The decoded bytes, and whether the compressed stream reached its end.

    A client that hangs up at `[DONE]` never sees the trailer, so a cut stream yields what it holds.
    """
    decoder = Decoder(encoding)
    return decoder.feed(body, limit), decoder.whole


class Decoder:
    """Raises only Skipped."""

    def __init__(self, encoding: str) -> None:
        names = [
            name for part in encoding.lower().split(",") if (name := part.strip()) not in ("", "identity")
        ]
        if len(names) > _MOST_LAYERS or not _LAYERS.keys() >= set(names):
            raise Skipped(Skip.UNREADABLE)
        self._layers = [_LAYERS[name]() for name in reversed(names)]

    @property
    def whole(self) -> bool:
        return all(layer.whole for layer in self._layers)

    def feed(self, data: bytes, limit: int) -> bytes:
        try:
            for layer in self._layers:
                data = _at_most(layer.feed(data), limit)
        except (Skipped, MemoryError):
            raise
        except Exception:  # Each library has an error of its own.
            raise Skipped(Skip.UNREADABLE) from None
        return _at_most([data], limit)


def _at_most(pieces: Iterable[bytes], limit: int) -> bytes:
    kept = []
    for piece in pieces:
        if (limit := limit - len(piece)) < 0:
            raise Skipped(Skip.TOO_LARGE)
        kept.append(piece)
    return b"".join(kept)


class _Members:
    """Decodes one member after another. Small steps bound each piece of output and each leftover's copy."""

    def __init__(self, start: Callable[[bytes], Any], step: int) -> None:
        self._start, self._step = start, step
        self._member: Any = None
        self._left = b""

    @property
    def whole(self) -> bool:
        return not self._left and (self._member is None or self._member.eof)

    def feed(self, data: bytes) -> Iterator[bytes]:
        for at in range(0, len(data), self._step):
            self._left += data[at : at + self._step]
            while self._left:
                if self._member is None or self._member.eof:
                    if self._member:
                        self._left = self._left.lstrip(b"\0")  # Zeros may pad a member.
                    if len(self._left) < len(_GZIP_MAGIC):
                        break
                    self._member = self._start(self._left)
                yield self._member.decompress(self._left)
                self._left = self._member.unused_data


def _inflater(start: bytes) -> Any:
    # Servers mix up gzip, zlib and raw deflate, so the header decides and not the name.
    if start.startswith(_GZIP_MAGIC):
        return zlib.decompressobj(16 + zlib.MAX_WBITS)
    is_zlib = start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0
    return zlib.decompressobj(zlib.MAX_WBITS if is_zlib else -zlib.MAX_WBITS)


def _zstd(start: bytes) -> Any:
    import zstandard

    return zstandard.ZstdDecompressor().decompressobj()


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._decoder = brotli.Decompressor()

    @property
    def whole(self) -> bool:
        return bool(self._decoder.is_finished())

    def feed(self, data: bytes) -> Iterator[bytes]:
        while (data or not self.whole) and (piece := self._decoder.process(data, output_buffer_limit=_STEP)):
            yield piece
            data = b""


_LAYERS: dict[str, Callable[[], _Members | _Brotli]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), lambda: _Members(_inflater, _ZLIB_INPUT_STEP)),
    "br": _Brotli,
    "zstd": lambda: _Members(_zstd, _ZSTD_INPUT_STEP),
}
