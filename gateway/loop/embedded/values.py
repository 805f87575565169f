"""The API's words and forms, and how they are kept in columns."""

import hashlib
import re

import orjson

from gateway import wire
from gateway.core.values import Json
from gateway.loop.interface import LoopError
from gateway.store.texts import DEPTH

#: The key of a plain label.
TAG = "tag"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Text that either database takes as a parameter."""
    return _UNSTORABLE.sub("\ufffd", text)


def folded(name: str) -> str:
    """A source, label or attribute as it is stored."""
    return storable(name.strip().lower())


def skim(body: bytes) -> Json:
    """A trace's fields, quickly, for uses to which the digits of a huge number don't matter."""
    try:
        fields: Json = orjson.loads(body)
    except orjson.JSONDecodeError:
        fields = wire.loads(body, DEPTH)
    return fields


def digest(name: str) -> str:
    """A model's or an author's name may be of any length, and an index entry may not."""
    return hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=6).hexdigest()


def author_digest(author: str) -> str:
    return digest(author.strip().casefold())


def invalid(message: str) -> LoopError:
    return LoopError(400, "INVALID_REQUEST", message)


def no_such_trace() -> LoopError:
    advice = "It was never recorded, has expired or was erased. Check the id."
    return LoopError(404, "TRACE_NOT_FOUND", f"The loop has no such trace. {advice}")
