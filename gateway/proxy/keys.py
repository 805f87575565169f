"""The gateway's own keys: recognised in constant time, and never forwarded."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from gateway.config import Config

KEY_HEADERS = frozenset((b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key"))
#: The parameter in which an API also takes its key.
_KEY_PARAMETERS = {"gemini": b"key", "azure": b"api-key"}

Header = tuple[bytes, bytes]


class Presented(NamedTuple):
    #: The source whose key came, if one did.
    source: str | None
    admin: bool
    #: The key headers that hold none of ours: the caller's own key for the provider.
    foreign: list[Header]
    #: The reviewer whose key came, if one did.
    reviewer: str | None


class Keys:
    def __init__(self, config: Config, admin_key: str) -> None:
        # Keys are looked up by a salted digest, so the time that takes says nothing of any key.
        self._salt = secrets.token_bytes()
        self._sources = {self._digest(key.encode()): name for name, key in config.source_keys.items()}
        self._reviewers = {
            self._digest(key.get_secret_value().encode()): name for name, key in config.reviewers.items()
        }
        self._admin = self._digest(admin_key.encode())
        #: Whether every call needs a source's key.
        self.required = bool(self._sources)

    def _digest(self, key: bytes) -> bytes:
        return hashlib.blake2s(key, key=self._salt).digest()  # Built in: OpenSSL's set-up costs more.

    def read(self, headers: Iterable[Header]) -> Presented:
        source, admin, foreign, reviewer = None, False, [], None
        for header in headers:
            if header[0] in KEY_HEADERS:
                digest = self._digest(header[1].rpartition(b" ")[2])
                if digest == self._admin:
                    admin = True
                elif digest in self._sources:
                    source = source or self._sources[digest]
                elif digest in self._reviewers:
                    reviewer = reviewer or self._reviewers[digest]
                else:
                    foreign.append(header)
        return Presented(source, admin, foreign, reviewer)

    def ours(self, values: Iterable[bytes]) -> list[Header]:
        """Those of the values that are keys of ours, each as a header."""
        return [header for value in values if not self.read([header := (b"api-key", value)]).foreign]


def parameters(query: bytes) -> Iterator[tuple[bytes, bytes]]:
    for pair in query.split(b"&"):
        name, _, value = pair.partition(b"=")
        yield name, unquote_to_bytes(value)


def keys_in(query: bytes, api: str) -> Iterator[bytes]:
    return (value for name, value in parameters(query) if name == _KEY_PARAMETERS.get(api))


def without_key(query: bytes, api: str) -> bytes:
    name = _KEY_PARAMETERS.get(api)
    return b"&".join(pair for pair in query.split(b"&") if pair.partition(b"=")[0] != name) if name else query
