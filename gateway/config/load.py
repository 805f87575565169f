"""From a file and flags to a checked `Config`, or to one line that names the key and the fix."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gateway.config.model import Config
from gateway.config.section import parsed
from gateway.core.errors import ConfigError

StrPath = str | os.PathLike[str]


def load_config(
    path: StrPath | None = None,
    *,
    data_dir: StrPath | None = None,
    host: str | None = None,
    port: int | None = None,
    upstream: str | None = None,
    in_host_app: bool = False,
) -> Config:
    """Read `path`, else `$LOOP_GATEWAY_CONFIG`, else nothing. The other arguments override the file."""
    path = path or os.environ.get("LOOP_GATEWAY_CONFIG")
    data_dir = data_dir or os.environ.get("LOOP_GATEWAY_DATA_DIR")
    try:
        values = _read(Path(path).expanduser()) if path else {}
        values["data_dir"] = _anchored(data_dir or values.get("data_dir", "data"), Path.cwd())
        if isinstance(listen := values.setdefault("listen", {}), dict):
            listen.update({key: flag for key, flag in (("host", host), ("port", port)) if flag is not None})
        if upstream:
            values["upstreams"] = {"upstream": {"base_url": upstream}}
            for source in _sections(values, "sources").values():
                source.pop("upstream", None)
        if in_host_app:  # The host's own OTEL_* variables are no request for our spans.
            values.setdefault("otel", False)
        _refuse_consent(values)
        return _with_extras(parsed(Config, values))
    except ConfigError as error:
        problem = str(error)
    raise ConfigError(f"{path}: {problem}" if path else problem)


def _refuse_consent(values: dict[str, Any]) -> None:
    for name, source in _sections(values, "sources").items():
        for key in source.keys() & {"consent", "enabled"}:
            fix = f"remove it and run `loop-gateway consent on {name}`"
            raise ConfigError(f"sources.{name}.{key}: consent is not a setting; {fix}")


def _with_extras(config: Config) -> Config:
    """Check that the extras in use are installed. Spans are on by default wherever they could be sent."""
    if config.store and not find_spec("psycopg"):
        raise ConfigError("store: PostgreSQL needs its extra; install loop-gateway[postgres]")
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
    )
    if config.otel or (config.otel.enabled is None and endpoint):
        with suppress(ModuleNotFoundError):
            if find_spec("opentelemetry.exporter.otlp.proto.http"):
                return config.replace(otel=config.otel.replace(enabled=True))
        if config.otel:
            raise ConfigError("otel: spans need their extra; install loop-gateway[otel]")
    return config


def _read(path: Path) -> dict[str, Any]:
    """The file's values, its paths taken from its own folder so that every command finds the same data."""
    from gateway.config.document import read_document  # A worker, which reads no file, is spared YAML.

    values = read_document(path)
    folder = path.absolute().parent
    paths = [(values, "data_dir"), (values.get("loop"), "ca_file")]
    paths += [(section, "ca_file") for section in _sections(values, "upstreams").values()]
    if isinstance(listen := values.get("listen"), dict):
        paths += [(listen.get("tls"), key) for key in ("certificate", "key")]
    for section, key in paths:
        if isinstance(section, dict) and key in section:
            section[key] = _anchored(section[key], folder)
    redaction = values.get("redaction")
    if isinstance(redaction, dict) and isinstance(model := redaction.get("model"), str):
        model_folder = _anchored(model, folder)
        if os.path.isdir(model_folder) or model.startswith((".", "~")):
            redaction["model"] = str(model_folder)
    return values


def _sections(values: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    named = values.get(key)
    pairs = named.items() if isinstance(named, dict) else ()
    return {name: each for name, each in pairs if isinstance(each, dict)}


def _anchored(value: Any, folder: Path) -> Any:
    return folder / os.path.expanduser(value) if isinstance(value, str | os.PathLike) else value
