"""The configured upstreams, and which of them takes a call."""

import ssl
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from gateway.config import Config
from gateway.config import model as settings
from gateway.core.errors import Refusal
from gateway.core.network import proxy_for, tls_context
from gateway.proxy.transport import UpstreamTransport

#: Their `base_url` stands for /v1. For the other APIs it is the provider's root.
_UNDER_V1 = ("openai", "anthropic")
_AZURE = (".azure.com", ".azure.us")
_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key", "azure": "api-key"}
#: The other APIs whose paths an upstream may answer. Bedrock has OpenAI's routes under /openai.
_ALSO_SPEAKS = {"openai": _UNDER_V1, "anthropic": _UNDER_V1, "ollama": _UNDER_V1, "bedrock": ("azure",)}


class Upstream:
    def __init__(
        self, name: str, its: settings.Upstream, trust: dict[Path | None, ssl.SSLContext] | None = None
    ) -> None:
        """Upstreams share `trust`, by `ca_file`, since the public authorities take a megabyte."""
        self.name = name
        self.url = _in_ascii(its.base_url)
        self.api = "anthropic" if self.url.hostname == "api.anthropic.com" else its.api
        #: Whether a call's path goes as it was sent, rather than what follows its /v1.
        self.rooted = self.api not in _UNDER_V1
        self._models = its.models
        self._path = self.url.path.rstrip("/").encode()
        self._query = self.url.query.encode().split(b"&") if self.url.query else []
        self.key: tuple[bytes, bytes] | None = None
        if its.api_key:
            azure = str(self.url.hostname).endswith(_AZURE) or "api-version=" in self.url.query
            header = its.key_header or _KEY_HEADERS.get(self.api, "api-key" if azure else "authorization")
            scheme = "Bearer " if header == "authorization" else ""
            self.key = header.encode(), (scheme + its.api_key.get_secret_value()).encode()
        proxy = _in_ascii(address) if (address := proxy_for(its.base_url)) else None
        trust = {} if trust is None else trust
        if its.ca_file not in trust and "https" in (self.url.scheme, proxy and proxy.scheme):
            trust[its.ca_file] = tls_context(its.ca_file, f"upstreams.{name}")
        self.transport = UpstreamTransport(self.url, trust.get(its.ca_file), proxy, its.timeout_seconds)

    def speaks(self, api: str) -> bool:
        return api == self.api or api in _ALSO_SPEAKS.get(self.api, ())

    def lists(self, model: str) -> bool:
        return any(fnmatchcase(model, rule) for rule in self._models)

    def target(self, path: bytes, query: bytes) -> bytes:
        """The path and query to ask for, given the call's own, still encoded as they came."""
        if self._query:
            given = {pair.partition(b"=")[0] for pair in query.split(b"&")}
            defaults = [pair for pair in self._query if pair.partition(b"=")[0] not in given]
            query = b"&".join(filter(None, (query, *defaults)))
        path = self._path + (path if self.rooted else path.removeprefix(b"/v1")) or b"/"
        return b"%b?%b" % (path, query) if query else path


def _in_ascii(address: str) -> SplitResult:
    if not address.isascii():
        import httpx  # Only here, to spare the serving process its memory.

        address = str(httpx.URL(address))
    return urlsplit(address)


class Upstreams:
    def __init__(self, config: Config) -> None:
        trust: dict[Path | None, ssl.SSLContext] = {}
        self.named = {name: Upstream(name, each, trust) for name, each in config.upstreams.items()}
        self._all = list(self.named.values())
        self.apis = {each.api for each in self._all}
        #: Whether the choice can depend on the model, and so on reading the body.
        self.by_model = len(self._all) > 1 and any(each.models for each in config.upstreams.values())

    def choose(self, source: settings.Source, api: str, path: bytes, model: str | None) -> Upstream:
        if source.upstream or len(self._all) == 1:
            only = self.named[source.upstream] if source.upstream else self._all[0]
            if path[:4] in (b"/v1", b"/v1/") or only.speaks(api):
                return only
            if source.upstream:
                cause = f"The source's upstream, {only.name}, lacks `api: {api}`."
                raise Refusal(404, "no_upstream", f"{cause} Use another source for this API.")
        elif model and (listing := [each for each in self._all if each.speaks(api) and each.lists(model)]):
            return next((each for each in listing if each.api == api), listing[0])
        for each in self._all:
            if each.api == api:
                return each
        raise Refusal(404, "no_upstream", f"No upstream speaks this API. Add one with `api: {api}`.")
