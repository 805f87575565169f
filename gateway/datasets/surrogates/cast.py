"""One conversation's surrogates: putting them into its messages, and telling where that makes one false."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from anyascii import anyascii

from gateway.core.values import Json
from gateway.datasets.messages import Said
from gateway.datasets.options import Reason
from gateway.datasets.surrogates import schemas
from gateway.datasets.surrogates.slots import Slot, arguments_of
from gateway.datasets.tools import calls_are_valid
from gateway.wire import Message
from redaction import PLACEHOLDER

#: With the quotes that it has, at any depth of escaping, where it is a whole JSON value.
_QUOTED = re.compile(rf"""(\\{{0,7}}["'])({PLACEHOLDER.pattern})\1(?=\s*[,}}\]]|\\+n)""")
_WORD = re.compile(r"[a-z0-9]+")


@dataclass
class Cast:
    """With no slots, it leaves the placeholders as they are."""

    slots: dict[str, Slot] = field(default_factory=dict)
    #: The tools that were offered with each message.
    tools: dict[Said, Said] = field(default_factory=dict)
    _filled: dict[Said, Message] = field(default_factory=dict)

    def fill(self, said: Said) -> Message:
        if not said.placeholders or not self.slots:
            return said.message
        if said not in self._filled:
            numbers = said.role != "tools" and any(self.slots[each].was_number for each in said.placeholders)
            message = self._filled[said] = said.message | {"content": self._text(said.text, numbers=numbers)}
            if said.role == "tool":
                message["tool_call_id"] = self._text(message["tool_call_id"])
            elif said.calls:
                message["tool_calls"] = [self._call(call, self.tools[said], numbers) for call in said.calls]
        return self._filled[said]

    def flaw(self, answer: Said, tools: Said, before: list[Said]) -> Reason | None:
        """Why no model should learn to give this answer, however it was judged."""
        if not calls_are_valid(answer, tools):
            return Reason.INVALID_CALL
        if not answer.placeholders or not self.slots:
            return None
        shown = tools.placeholders.union(*(said.placeholders for said in before))
        if not all(self._follows(self.slots[each], shown) for each in answer.placeholders - shown):
            return Reason.UNGROUNDED
        fit = not answer.calls or all(self.slots[each].fits for each in answer.in_words)
        return None if fit else Reason.INVALID_CALL

    def _follows(self, slot: Slot, shown: frozenset[str]) -> bool:
        """Whether it is a part, a whole or another spelling of what has been shown."""
        kin = [its for its in map(self.slots.__getitem__, shown) if slot.is_kin_of(its)]
        if slot.kind == "phone":
            return any(each.kind == "phone" for each in kin)
        if slot.form.startswith(("date", "expiry")):
            return any(slot.date_parts <= each.date_parts for each in kin)
        if not kin or slot.form == "code":
            return any(each.form == "code" for each in kin)
        known = " ".join(text for each in kin for text in (each.value, *each.beside.values()))
        letters = "".join(_WORD.findall(anyascii(known).lower()))
        return all(word in letters for word in _WORD.findall(anyascii(slot.value).lower()))

    def _call(self, call: Json, tools: Said, numbers: bool) -> Json:
        text = call["function"]["arguments"]
        if numbers or any(self.slots[found[0]].is_number_in_a_call for found in PLACEHOLDER.finditer(text)):
            arguments, schema = arguments_of(call, tools)
            if isinstance(arguments, dict):
                separators = (", ", ": ") if '": ' in text else (",", ":")
                arguments = schemas.rewritten(arguments, schema, self._argument)
                text = json.dumps(arguments, ensure_ascii=False, separators=separators)
        function = {"name": self._text(call["function"]["name"]), "arguments": self._text(text, numbers)}
        return {**call, "id": self._text(call["id"]), "function": function}

    def _argument(self, text: str, options: schemas.Options) -> Any:
        if (slot := self.slots.get(text)) and schemas.wants_number(options, was_one=slot.was_number):
            return schemas.as_number(slot.value)
        return self._text(text, numbers=True)

    def _text(self, text: str, numbers: bool = False) -> str:
        def unquoted(found: re.Match[str]) -> str:
            slot = self.slots[found[2]]
            return str(schemas.as_number(slot.value)) if slot.is_number_in_text else found[0]

        if "[redacted:" not in text:
            return text
        text = _QUOTED.sub(unquoted, text) if numbers else text
        return PLACEHOLDER.sub(lambda found: self.slots[found[0]].value, text)
