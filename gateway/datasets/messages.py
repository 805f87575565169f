"""A conversation's messages, in an order that chat templates take. Each distinct one is read once."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gateway import wire
from gateway.core.values import Json
from gateway.store.texts import DEPTH
from gateway.wire import Message, content
from gateway.wire.jsonio import obj, objects, parsed
from redaction import PLACEHOLDER

#: Blank lines around an answer and the one space that some tokenizers put first. Indentation is not.
_MARGINS = re.compile(r"\s*\n| (?=\S)")
_SORTED = json.JSONEncoder(sort_keys=True, ensure_ascii=False)
#: A key that no posted message has.
_PARTS = "\0parts"


@dataclass(eq=False)
class Said:
    """One message, or under the role `tools` a list of tools as JSON text."""

    message: Message
    role: str
    #: Its calls if it has any, since some clients resend those without their text. Else its text.
    words: str
    #: Those in `words`, in order, and `words` without their suffixes, which differ between conversations.
    in_words: tuple[str, ...]
    blanked: str
    #: Of its role and `blanked`, apart from spacing. It holds only within this process.
    gist: int
    placeholders: frozenset[str]
    #: A prefill and what continues it, since either may have been judged.
    parts: tuple[str, ...] = ()
    #: False where an imported file gave it no weight.
    trainable: bool = True

    @classmethod
    def of(cls, message: Message) -> "Said":
        calls = message.get("tool_calls")
        words = "\n".join(map(_signature, calls)) if calls else trimmed(message["content"])
        blanked, in_words = blank(words)
        beside = wire.dumps(message).decode() if calls else message.get("tool_call_id", "")
        placeholders = frozenset((*in_words, *blank(beside)[1]))
        gist = hash((message["role"], *blanked.split()))
        return cls(message, message["role"], words, in_words, blanked, gist, placeholders)

    @property
    def text(self) -> str:
        text: str = self.message["content"]
        return text

    @property
    def calls(self) -> list[Json]:
        calls: list[Json] = self.message.get("tool_calls", [])
        return calls


class Messages:
    """Those of one conversation."""

    def __init__(self) -> None:
        self._known: dict[bytes, Said] = {}
        #: Each distinct one, in order, with the tools that were offered when it first came.
        self.all: dict[Said, Said] = {}
        self._tools = Said.of({"role": "tools", "content": "[]"})

    def offer(self, tools: Any) -> Said:
        """Start on a trace that offers these."""
        if not (said := self._known.get(key := b"tools" + wire.dumps(tools))):
            said = self._known[key] = _tools(key)
            self.all[said] = said
        self._tools = said
        return said

    def read(self, message: Json) -> Said:
        if not (said := self._known.get(key := wire.dumps(message))):
            said = self._known[key] = Said.of(_plain(message))
            said.trainable, said.parts = message.get("weight") != 0, tuple(message.get(_PARTS, ()))
            self.all[said] = self._tools
        return said

    def in_order(self, given: list[Json]) -> list[Said]:
        """One system message, and then users and the assistant by turns. The last message is the answer."""
        messages = self._paired(list(map(self.read, given)))
        system: list[Said] = []
        ordered: list[Said] = []
        called: set[str] = set()
        last = "system"
        for at, said in enumerate(messages):
            if said.role == "tool" and said.message["tool_call_id"] not in called:  # Its call was trimmed.
                said = self.read({"role": "user", "content": said.text})
            if said.role == "system":
                system += [said] * bool(said.words)
                continue
            if said.role == "assistant":
                if not said.words and at < len(messages) - 1:
                    continue
                called.update(call["id"] for call in said.calls)
                if last == "assistant" and messages[at - 1].role == "assistant":
                    said = self.joined(ordered.pop(), said)
                elif last in ("assistant", "system"):  # It spoke first, or in reply to a system message.
                    ordered.append(self.read({"role": "user", "content": ""}))
            elif said.role == last == "user":
                said = self._merged([ordered.pop(), said])
            ordered.append(said)
            last = said.role
        return [self._merged(system), *ordered] if system else ordered

    def joined(self, prefill: Said, rest: Said) -> Said:
        before, after = prefill.text, rest.text
        if after.startswith(before):  # Some servers repeat the prefill, and so may a correction.
            text = after
        else:
            text = before + "\n\n" * (before[-1] in ".!?" and after[:1].isupper()) + after
        parts, weight = [*(prefill.parts or [before]), after], int(prefill.trainable and rest.trainable)
        return self.read(reply(text, prefill.calls + rest.calls) | {_PARTS: parts, "weight": weight})

    def _merged(self, some: list[Said]) -> Said:
        if len(some) == 1:
            return some[0]
        return self.read({"role": some[0].role, "content": "\n\n".join(each.text for each in some)})

    def _paired(self, messages: list[Said]) -> list[Said]:
        """A posted trace may lack the ids that tie results to their calls."""
        if all(
            each.message["tool_call_id"] if each.role == "tool" else all(call["id"] for call in each.calls)
            for each in messages
            if len(each.message) > 2
        ):
            return messages
        paired, _ = wire.pair_tool_calls([each.message for each in messages], [])
        return [
            old if new == old.message else self.read(new | {"weight": int(old.trainable)})
            for old, new in zip(messages, paired, strict=True)
        ]


def reply(text: Any, calls: Any = None) -> Json:
    message = {"role": "assistant", "content": text}
    return message | {"tool_calls": calls} if calls else message


def blank(text: str) -> tuple[str, tuple[str, ...]]:
    """The text with its placeholders' suffixes made alike, and the placeholders."""
    if "[redacted:" not in text:
        return text, ()
    pieces = PLACEHOLDER.split(text)
    kinds = pieces[1::3]
    found = tuple(map("[redacted:{}:{}]".format, kinds, pieces[2::3]))
    pieces[1::3], pieces[2::3] = [f"[redacted:{kind}:xxxx]" for kind in kinds], [""] * len(kinds)
    return "".join(pieces), found


def name_of(placeholder: str) -> str:
    """Its `kind:suffix`, under which its note is kept."""
    return placeholder[len("[redacted:") : -1]


def trimmed(text: str) -> str:
    margin = _MARGINS.match(text := text.rstrip())
    return text[margin.end() :] if margin else text


@lru_cache(16)
def tools_in(text: str) -> dict[str, Json]:
    """Each function of a `tools` message, by name. They are shared, so leave them as they are."""
    return {tool["function"]["name"]: tool["function"] for tool in wire.loads(text, DEPTH)}


@lru_cache(16)
def _tools(key: bytes) -> Said:
    tools = content.openai_tools(wire.loads(key.removeprefix(b"tools"), DEPTH))
    return Said.of({"role": "tools", "content": wire.dumps(tools).decode()})


def _plain(message: Json) -> Message:
    """Trainers take no other keys, and a posted trace may have any."""
    role = content.role_of(message.get("role"))
    if role == "tool":
        return content.tool_turn(message.get("tool_call_id"), message.get("content"))
    text = content.written(message.get("content"))
    if role != "assistant":
        return {"role": role, "content": text}
    calls = ((call.get("id"), obj(call.get("function"))) for call in objects(message.get("tool_calls")))
    return reply(text, [content.tool_call(at, each.get("name"), each.get("arguments")) for at, each in calls])


def _signature(call: Json) -> str:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    value = parsed(arguments)
    return f"{name}({arguments.strip() if value is None else _SORTED.encode(value)})"
