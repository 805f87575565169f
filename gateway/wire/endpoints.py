"""Which API a call is for, going by its method and path."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from gateway.wire.format import Format, Path, Use
from gateway.wire.formats import bedrock, chat, gemini, messages, ollama, responses

#: The first path that fits wins.
FORMATS = {
    each.name: each
    for each in (
        ollama.FORMAT,
        chat.FORMAT,
        responses.FORMAT,
        responses.CONVERSATIONS,
        messages.FORMAT,
        gemini.FORMAT,
        bedrock.FORMAT,
    )
}

# A model's name may be an ARN, with slashes in it.
_WILDCARDS = {"model": r"(?P<model>.{1,2048}?)", "id": r"(?P<id>[^/]{1,256})"}
_LONGEST_ENDING = 2200
_PATTERNS = [
    (re.compile(f"(?:{path.ending.format(**_WILDCARDS)})/?\\Z"), each, path)
    for each in FORMATS.values()
    for path in each.paths
]
_SOURCE = re.compile(r"/s/[^/]+")


class Endpoint(NamedTuple):
    #: The name of the API's format.
    route: str
    use: Use
    #: The `api` of the upstreams that serve this path.
    provider: str
    #: The model, and the response or conversation, that the path names. Either may be empty.
    model: str
    named_id: str
    #: The route with no model or id in it, and so fit for a log.
    label: str
    keys: str

    @property
    def captured(self) -> bool:
        return self.use not in ("text", "held")

    @property
    def certain(self) -> bool:
        """Whether the path alone shows a model call: `/v1/messages` is any messaging service's path too."""
        return not self.keys

    def fits(self, body: bytes) -> bool:
        """Whether the body is a model call's. It is searched, because parsing would hold up the call."""
        if self.route == responses.CONVERSATIONS.name and body == b"{}":
            return True  # It opens an empty one: there is no text to mask or keep, but later turns need it.
        return all(re.search(rf'"(?:{key})"\s*:'.encode(), body) for key in self.keys.split())


@lru_cache(maxsize=256)
def recognise(method: str, path: str, anywhere: bool = False) -> Endpoint | None:
    """`path` is decoded and has no query. With `anywhere`, `/messages` and the like count under any base."""
    source = _SOURCE.match(path)
    start = max(source.end() if source else 0, len(path) - _LONGEST_ENDING)
    for pattern, its_format, its in _PATTERNS:
        match = pattern.search(path, start) if its.method == method else None
        if match and (anywhere or not its.common or path.endswith(("/v1", "/openai"), 0, match.start())):
            return _endpoint(its_format, its, match)
    return None


def is_signed(headers: Mapping[bytes, bytes], query: bytes) -> bool:
    """Whether AWS's SigV4 signs the request: its host, its path and every byte of its body."""
    return headers.get(b"authorization", b"").startswith(b"AWS4-") or b"X-Amz-Signature=" in query


def _endpoint(its_format: Format, path: Path, match: re.Match[str]) -> Endpoint:
    named = {name: value for name, value in match.groupdict().items() if value}
    label = match.string.rstrip("/")
    for name in sorted(named, key=match.start, reverse=True):
        label = f"{label[: match.start(name)]}{{{name}}}{label[match.end(name) :]}"
    on_azure = its_format.provider == "openai" and match.string.startswith("/openai/", match.pos)
    return Endpoint(
        route=its_format.name,
        use=path.use,
        provider="azure" if on_azure else path.provider or its_format.provider,
        model=unquote(named.get("model", "")),
        named_id=named.get("id", ""),
        label=label[match.start() :],
        keys=path.keys,
    )
