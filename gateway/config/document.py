"""A YAML file as plain values, however an editor saved it, with `${NAME}` read from the environment."""

import json
import os
import re
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from gateway.core.errors import ConfigError

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
#: As a shell, Kubernetes, a template or LiteLLM would read it. As a key, anybody could guess it.
_OTHER_TOOLS_VARIABLE = re.compile(r"\$\(?[A-Z][A-Z_\d]+\)?|\$?\{\{.*\}\}|os\.environ/\w+")
_KEYS = {"admin_key", "api_key", "key", "reviewers", "secret"}
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
_PASTED_INDENT = re.compile(r"^[ \u00a0]+|(?<=[:-])\u00a0", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    """Reads scalars as text, so that `no`, `0123` and `"8080"` get the type of the key that holds them."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ConfigError(f"line {key.start_mark.line + 1}: `{key.value}` is set twice; keep one")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [resolver for resolver in resolvers if resolver[0] in _KEPT_TAGS]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parse_yaml(text: str) -> Any:
    text = _PASTED_INDENT.sub(lambda indent: " " * len(indent[0]), text)
    try:
        return yaml.load(text, _Loader)
    except ConfigError:
        raise
    except Exception as error:  # An explicit tag can make the parser raise nearly anything.
        raise ConfigError(_explain(error, text)) from None


def read_document(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_text(path))
    if not isinstance(document, dict | None):
        raise ConfigError("expected `key: value` lines, as in config.example.yaml")
    expanded: dict[str, Any] = _expand(document or {}, ())
    return expanded


def read_text(path: Path | None) -> str:
    """A file, or else standard input, in any of Unicode's encodings."""
    try:
        data = path.read_bytes() if path else sys.stdin.buffer.read()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise ConfigError(f"can't be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise ConfigError("is not UTF-8; save it as UTF-8") from None


def _explain(error: Exception, text: str) -> str:
    # The parser's own message quotes the line, which may hold a key.
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return "is not valid YAML; check it for control characters, and save it as UTF-8"
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if "\t" in line:
        fix = "use spaces, not tabs"
    elif "${" in line:
        fix = 'inside { } or [ ], quote a variable: "${NAME}"'
    elif "\\" in line:
        fix = "put a value with backslashes in single quotes"
    else:
        fix = "check the indentation, and quote a text that holds a colon or starts with a bracket"
    return f"line {mark.line + 1} is not valid YAML; {fix}"


def _expand(value: Any, path: tuple[str, ...]) -> Any:
    if len(path) > 8:
        raise ConfigError(f"{'.'.join(path)}: nested too deeply; compare it with config.example.yaml")
    if isinstance(value, list):
        return [_expand(item, (*path, str(index))) for index, item in enumerate(value)]
    if isinstance(value, dict):
        if path in (("sources",), ("upstreams",)):
            value = {name: {} if section is None else section for name, section in value.items()}
        # A key with nothing after it reads as absent. `{rate:0.5}`, without its space, is such a key too.
        given = {key: item for key, item in value.items() if item is not None or not str(key).isidentifier()}
        return {key: _expand(item, (*path, str(key))) for key, item in given.items()}
    if not isinstance(value, str):
        return value
    if _KEYS.intersection((path[0], path[-1])) and _OTHER_TOOLS_VARIABLE.fullmatch(value):
        raise ConfigError(f"{'.'.join(path)}: this would be the key itself; write a variable as ${{NAME}}")

    def substitute(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if (found := os.environ.get(name) or default) is None:
            raise ConfigError(f"{'.'.join(path)}: the variable {name} is not set; set it, or remove the key")
        return found

    return _VARIABLE.sub(substitute, value)
