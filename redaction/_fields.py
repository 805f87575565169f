"""Takes JSON apart into fields, each a string or a number with who said it and under what label."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Protocol

from redaction._types import Candidate, Edit

if TYPE_CHECKING:
    from redaction._scan import Scan

# Under these keys a value is described by the key one level up: a schema's default, a wrapped value.
_TRANSPARENT = frozenset({"const", "default", "enum", "example", "examples", "value", "values", "number"})
_DEFINITIONS = frozenset({"properties", "patternProperties", "$defs", "definitions"})
_IDENTIFIERS = frozenset({"$id", "$ref", "$schema", "format", "model", "required", "role", "type"})
_TOOL_MARKS = ("parameters", "input_schema", "inputSchema", "arguments", "schema", "tool_call_id")
_TOOL_FIELDS = frozenset({"function", "functions", "tool", "tool_choice", "tools"})
_TOOL_NAME = re.compile(r"[\w.:-]+")
# These say nothing of what they hold, so a message is redacted, and cached, as its bare text would be.
_NEUTRAL = frozenset({"arguments", "content", "description", "input", "output", "text"})
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")}
_ROLES |= {"developer": "system", "function": "tool"}
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "schema")
_SAMPLES = frozenset({"const", "enum", "example", "examples"})
#: What chat completions and JSON Schema are built of. As a key, or under `role` or `type`, it is no field.
_GRAMMAR = frozenset({"array", "boolean", "id", "integer", "name", "object", "string", "tool_calls"}).union(
    _TRANSPARENT, _DEFINITIONS, _IDENTIFIERS, _TOOL_MARKS, _TOOL_FIELDS, _NEUTRAL, _ROLES
)


@dataclass(slots=True)
class Field:
    text: str
    role: str = ""  # As in Text, "schema" within a tool's definition, or "stored" for what is mended.
    label: str = ""
    may_be_name: bool = True
    kept: bool = False  # The app's own, so that only credentials and known values go from it.
    call: str = ""
    number: object = None  # The number that `text` spells, if the field was one.
    question: str = ""  # What it answers, if it is short enough to depend on that.
    key: bytes = b""  # Stands for all of the above in a cache.
    scan: "Scan | None" = None  # The text as it was read, unless the cache spared that.
    mentions: Sequence[Candidate] = ()  # What the text shows by itself.
    found: list[Candidate] = field(default_factory=list)  # What goes,
    edits: Sequence[Edit] = ()  # and the same, fitted to any JSON around it.

    @property
    def is_own(self) -> bool:
        return self.kept or self.role in ("system", "schema", "id")


class Writer(Protocol):
    def apply(self, field: Field) -> str: ...
    def apply_uniquely(self, field: Field) -> str: ...


def role_of_id(text: str) -> str:
    return "call" if " " in text else "id"


class Parts:
    """A copy of a JSON value, with a Field for each key, string and number."""

    def __init__(self, value: Any, hook: Callable[[str], str], is_kept: Callable[[str], bool] | None) -> None:
        from redaction._structure import parsed  # Heavy: RE2 and the rules.

        self.fields: list[Field] = []
        self._parsed, self._hook, self._is_kept = parsed, hook, is_kept or ().__contains__
        self._skeleton = self._walk(value, "", "", True, False, "")

    def _add(self, new: Field) -> Field:
        self.fields.append(new)
        return new

    def _walk(self, node: Any, role: str, label: str, may_be_name: bool, kept: bool, call: str) -> Any:
        if isinstance(node, str):
            label = "" if label in _NEUTRAL else label
            role = role if role in ("schema", "call") or (may_be_name and not label) else ""
            return self._add(Field(self._hook(node), role, label, may_be_name, kept, call))
        if node is None or isinstance(node, bool):
            return node
        if isinstance(node, Mapping):
            return tuple(self._items(node, role, label, kept, call))
        if isinstance(node, list | tuple):
            labels = self._parsed.labels_of_arguments(node)
            return [
                self._walk(item, role, labels.get(at, label), may_be_name, kept, call)
                for at, item in enumerate(node)
            ]
        if not isinstance(node, int | float | Decimal):
            raise TypeError
        text = "" if isinstance(node, int) and node.bit_length() >= 4096 else str(node).removesuffix(".0")
        return self._add(Field(text, role if role == "schema" else "", label, False, kept, "", node))

    def _items(self, node: Mapping[Any, Any], role: str, above: str, kept: bool, call: str) -> list[Any]:
        speaker = _ROLES.get(node["role"], "") if isinstance(node.get("role"), str) else ""
        if speaker or above == "tool_calls":
            call = str(node.get("tool_call_id" if speaker else "id") or "")
        elif "name" in node and any(_is_schema(node.get(key)) for key in _SCHEMAS):
            role = "schema"
        items: list[Any] = []
        is_a_call = role == "call" and above in ("tool_calls", "function")
        for key, item in node.items():
            if not isinstance(key, str):
                name = self._walk(key, "", "", False, kept, "")
                items.append((name, self._walk(item, role, above, True, kept, call)))
                continue
            is_wordy = " " in key or not key.isascii() or (key.istitle() and key.isalpha())
            may_be_name, own = is_wordy and above not in _DEFINITIONS, role if role == "schema" else ""
            name = key if key in _GRAMMAR else self._add(Field(key, own, "", may_be_name, kept))
            is_text, speaks = isinstance(item, str), speaker if speaker and key == "content" else role
            if is_text and key in ("role", "type") and item in _GRAMMAR:
                items.append((name, item))
            elif is_text and speaker and key == "content" and not self._is_kept(key):
                items.append((name, self._add(Field(self._hook(item), speaker, "", True, kept, call))))
            elif is_text and (key == "tool_call_id" or (is_a_call and key in ("id", "name"))):
                items.append((name, self._add(Field(self._hook(item), role_of_id(item), "", " " in item))))
            else:
                label = self._parsed.label_in(node, key, above)
                described = (label, True) if label else _describe(node, key, item, above)
                is_kept = kept or (role == "schema" and key in _SAMPLES) or self._is_kept(key)
                speaks = "call" if key == "tool_calls" else speaks
                items.append((name, self._walk(item, speaks, *described, is_kept, call)))
        return items

    def joined(self, writer: Writer) -> Any:
        return _built(self._skeleton, writer)


def _built(node: Any, writer: Writer) -> Any:
    if isinstance(node, Field):
        return writer.apply(node) if node.edits or node.number is None else node.number
    if isinstance(node, list):
        return [_built(item, writer) for item in node]
    if not isinstance(node, tuple):
        return node
    built: dict[Any, Any] = {}
    unchanged: set[str] | None = None
    for key, item in node:
        name = key if isinstance(key, str) else _built(key, writer)
        if isinstance(key, Field) and key.edits:
            if unchanged is None:
                unchanged = {k.text for k, _ in node if isinstance(k, Field) and not k.edits}
            name = writer.apply_uniquely(key) if name in built or name in unchanged else name
        built[name] = _built(item, writer)
    return built


def _is_schema(node: Any) -> bool:
    return isinstance(node, Mapping) and isinstance(node.get("properties"), Mapping)


def _describe(node: Mapping[Any, Any], key: str, item: Any, above: str) -> tuple[str, bool]:
    """The label of `node[key]`, and whether a person's name could stand there."""
    if "[redacted:" in key:
        return "", True  # A placeholder's kind says nothing of the value under it.
    if above in _DEFINITIONS and isinstance(item, Mapping):
        return key, True
    if key in _IDENTIFIERS and not (isinstance(item, str) and " " in item):
        return "", False
    if key == "name" and isinstance(item, str) and _TOOL_NAME.fullmatch(item) and _is_tool(node, above):
        return "", False
    if above and (key in _TRANSPARENT or (key == "items" and isinstance(item, Mapping))):
        return (f"{above} number" if key == "number" else above), True
    return key, True


def _is_tool(node: Mapping[Any, Any], above: str) -> bool:
    return (
        above in _TOOL_FIELDS
        or any(mark in node for mark in _TOOL_MARKS)
        or node.get("type") in ("function", "custom", "tool", "tool_use")
    )
