"""Every configuration key, with its default and its rule."""

# ruff: noqa: RUF012 (a section is frozen, and so are its defaults)

from pathlib import Path
from typing import Annotated, Any, Literal

from gateway.config.section import Section, lowered, parsed
from gateway.config.values import (
    Amount,
    Count,
    Database,
    Folder,
    Key,
    PemFile,
    Reviewer,
    Seconds,
    SecretText,
    Share,
    Size,
    SourceName,
    Url,
    Words,
    number,
    size,
)
from gateway.core.errors import ConfigError

MIB = 1 << 20

_Role = Literal["system", "user", "assistant", "tool"]
_Masking = Literal["credentials", "all"]


def _role(value: Any) -> Any:
    """A trace calls a developer message a system one."""
    return "system" if lowered(value) == "developer" else parsed(_Role, value)


def _masking(value: Any) -> Any:
    return None if lowered(value) in ("off", "false", "no", "none") else parsed(_Masking, value)


class Tls(Section):
    certificate: PemFile
    key: PemFile


class Listen(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, number(0, 65535, whole=True)] = 8080
    allowed_hosts: Words = ()
    allowed_origins: Words = ()
    allow_keyless: bool = False
    tls: Tls | None = None


class Upstream(Section):
    base_url: Url
    api: Literal["openai", "anthropic", "gemini", "ollama", "bedrock", "azure"] = "openai"
    api_key: Key | None = None
    key_header: Literal["authorization", "x-api-key", "api-key", "x-goog-api-key"] | None = None
    models: Words = ()
    ca_file: PemFile | None = None
    timeout_seconds: Seconds = 900


class Keep(Section):
    roles: tuple[Annotated[_Role, _role], ...] = ()
    fields: Words = ()


class Rules(Section):
    disable: Words = ()
    allow: Words = ()
    patterns: dict[str, str] = {}
    deny: dict[str, Words] = {}


class SourceRedaction(Rules):
    keep: Keep = Keep()


class Source(Section):
    key: Key | None = None
    upstream: str | None = None
    sample_rate: Share = 1.0
    sample_by: Literal["conversation", "user"] = "conversation"
    labels: Words = ()
    redaction: SourceRedaction = SourceRedaction()
    mask_upstream: Annotated[_Masking, _masking] | None = None
    restore: bool = False

    def _check(self) -> None:
        if self.restore and not self.mask_upstream:
            raise ConfigError(
                "restore: there is nothing to restore without `mask_upstream: all` or `credentials`"
            )


class HostedLoop(Section):
    base_url: Url = "https://api.runbios.ai"
    api_key: Key
    ca_file: PemFile | None = None


class ConsentTiming(Section):
    refresh_seconds: Seconds = 5
    max_stale_seconds: Amount = 3600


class Redaction(Rules):
    names: bool = True
    all_names: bool = False
    model: str | None = None
    workers: Annotated[int, number(1, 64, whole=True)] = 1
    hook: str | None = None
    recognizers: Words = ()


class Limits(Section):
    body_bytes: Size = 100 * MIB
    exchange_bytes: Size = 64 * MIB
    event_bytes: Size = 16 * MIB
    json_depth: Annotated[int, number(1, 200, whole=True)] = 128
    queue_bytes: Size = 128 * MIB
    worker_bytes: Annotated[int, size(256 * MIB, "write a size of 256MiB or more")] | None = None
    backlog_seconds: Seconds = 20
    redaction_seconds: Seconds = 120
    outbox_bytes: Size = 1024 * MIB
    outbox_days: Seconds = 7
    history_bytes: Size = 256 * MIB
    sources: Count = 100
    connections: Count = 10_000
    stall_seconds: Seconds = 20
    drain_seconds: Seconds = 30


class Price(Section):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None


_DEFAULT_UPSTREAMS = {
    "openai": Upstream(base_url="https://api.openai.com/v1"),
    "anthropic": Upstream(base_url="https://api.anthropic.com/v1", api="anthropic"),
}
_DEFAULT_SOURCE = Source()


class Otel(Section):
    #: None leaves it to the `OTEL_*` variables.
    enabled: bool | None = True
    content: bool = False

    def __bool__(self) -> bool:
        return bool(self.enabled)


def _otel(value: Any) -> Any:
    return parsed(Otel, value) if isinstance(value, dict) else Otel(enabled=value)


class Config(Section):
    listen: Listen = Listen()
    data_dir: Folder = Path("data")
    secret: SecretText | None = None
    previous_secrets: tuple[SecretText, ...] = ()
    admin_key: Key | None = None
    reviewers: dict[Reviewer, Key] = {}
    store: Database | None = None
    upstreams: dict[str, Upstream] = _DEFAULT_UPSTREAMS
    default_source: SourceName = "default"
    sources: dict[SourceName, Source] = {}
    loop: HostedLoop | None = None
    consent: ConsentTiming = ConsentTiming()
    redaction: Redaction = Redaction()
    limits: Limits = Limits()
    prices: dict[str, Price] = {}
    otel: Annotated[Otel, _otel] = Otel(enabled=None)

    def source(self, name: str) -> Source:
        return self.sources.get(name, _DEFAULT_SOURCE)

    @property
    def source_keys(self) -> dict[str, str]:
        """Each keyed source's key, by the source's name."""
        return {name: source.key.get_secret_value() for name, source in self.sources.items() if source.key}

    def _check(self) -> None:
        if not self.upstreams:
            raise ConfigError("upstreams: name at least one, or leave the key out for OpenAI and Anthropic")
        keys = {self.admin_key: "admin_key"}
        for name, key in self.reviewers.items():
            if keys.setdefault(key, f"reviewers.{name}") != f"reviewers.{name}":
                raise ConfigError(f"reviewers.{name}: the same as {keys[key]}; give each its own")
        for name, source in self.sources.items():
            if source.upstream and source.upstream not in self.upstreams:
                known = ", ".join(self.upstreams)
                raise ConfigError(f"sources.{name}.upstream: no such upstream; use one of: {known}")
            if source.key and source.key in keys:
                raise ConfigError(f"sources.{name}.key: the same as {keys[source.key]}; give each its own")
            keys[source.key] = f"sources.{name}.key"
