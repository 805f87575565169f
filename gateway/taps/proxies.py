"""Calls that go on through our own proxy, which must be told their context. A provider must never be."""

import hashlib
import re
from typing import Any, NamedTuple

from gateway.config import Config
from gateway.core.context import NO_CONTEXT, Context
from gateway.core.labels import MAX_LABELS
from gateway.proxy.hosts import is_local, is_private
from gateway.proxy.keys import Header
from gateway.proxy.presence import is_announced

_BASE_PATH = re.compile(r".*?/(?:v1\w*|api(?=/(?:chat|generate)$)|model|openai)(?=/)")
_SOURCE_PATH = re.compile(r"/s/[A-Za-z0-9][\w.-]*/[^/]+$")
_PROVIDER = re.compile(
    r"(?:^|\.)(?:(?:openai|anthropic|googleapis|(?:openai|ai|cognitiveservices)\.azure)\.com$|bedrock[\w-]*\.)"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_LONGEST_ID = 1024
_LONGEST_LABEL = 128
_MOST_REMEMBERED = 1024


class Base(NamedTuple):
    """A client's base URL. The path counts, since one host may lead to our proxy and to a provider."""

    host: str
    port: int
    #: Up to the first part of the API's own path, such as /v1.
    path: str


def base_of(url: Any) -> Base:
    found = _BASE_PATH.match(url.path)
    return Base(url.host, url.port or (443 if url.scheme == "https" else 80), found[0] if found else "")


_answered_as_ours: set[Base] = set()


def remember_as_ours(base: Base) -> None:
    if len(_answered_as_ours) < _MOST_REMEMBERED:
        _answered_as_ours.add(base)


def is_ours(base: Base, config: Config) -> bool:
    if base in _answered_as_ours or _SOURCE_PATH.search(base.path):
        return True
    if base.path.count("/") != 1:
        return False
    listen, local = config.listen, is_local(base.host)
    # The default address is no evidence, because local model servers favour port 8080 too.
    if vars(listen).keys() & {"host", "port"} and listen.port == base.port:  # noqa: SIM102
        if listen.host.lower() == base.host or (local and is_local(listen.host)):
            return True
    return local and is_announced(base.port)


def to_tell(base: Base, context: Context, config: Config) -> Context:
    """As much of the context as a host may hear. Nothing shows a distant proxy of ours before it answers."""
    if is_ours(base, config):
        return context
    if not context.opted_out or is_local(base.host) or _PROVIDER.search(base.host):
        return NO_CONTEXT
    named = context.conversation_id if is_private(base.host) else None
    return Context(named, opted_out=True, partial=bool(context.conversation_id or context.user))


def context_headers(context: Context) -> list[Header]:
    labels = list(dict.fromkeys(label[:_LONGEST_LABEL] for label in context.labels))[:MAX_LABELS]
    values = {
        b"x-loop-conversation-id": _short(context.conversation_id or ""),
        b"x-loop-user": _short(context.user or ""),
        b"x-loop-labels": ",".join(labels),
        b"x-loop-capture": "off" if context.opted_out else "",
        b"x-loop-partial": "1" if context.partial else "",
    }
    # Whatever the text holds, it must not make the client or the server refuse the call.
    cleaned = ((name, _CONTROL.sub(" ", value).strip().encode()) for name, value in values.items())
    return [(name, value) for name, value in cleaned if value]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_ID else hashlib.sha256(text.encode()).hexdigest()
