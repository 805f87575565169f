"""What a conversation shows of each placeholder: by the redactor's note, and by where in a call it stands."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from gateway.core.values import Json
from gateway.datasets.conversations import Conversation
from gateway.datasets.messages import Said, tools_in
from gateway.datasets.surrogates import dates, schemas
from gateway.datasets.wording import WORDING
from gateway.wire.jsonio import obj, parsed, string
from redaction import PLACEHOLDER

_NEAR = 32
_FIELDS = {
    kind: [(form, re.compile(rf"(?:{name})$")) for form, name in forms.items()]
    for kind, forms in WORDING["fields"].items()
}
_TITLE = re.compile(r"\b(?:(?P<male>{male})|(?P<female>{female}))$".format(**WORDING["titles"]))
_WORD_BREAK = re.compile(r"\\[nt]|[\W_]+|(?<=[a-z])(?=[A-Z])")
_FIELD = re.compile(r'"(\w+)": ?"?(\w[\w .-]*|\[redacted:address:[a-z]+\])["\s,]')
_OTHERWISE = {"person": "full", "address": "full", "credential": "token"}


@dataclass(slots=True)
class Slot:
    placeholder: str
    kind: str
    form: str
    shape: str
    #: The same for those whose surrogates must agree.
    entity: str
    #: Whether it replaced a JSON number anywhere, and whether it replaced a whole JSON string too.
    was_number: bool
    also_string: bool
    #: For an address, the placeholders of those of its parts that also stand alone.
    parts: list[str]
    gender: str = ""
    #: For each distinct place in a call's arguments where it stands alone.
    places: list[schemas.Options] = field(default_factory=list)
    #: For a street, what the fields beside it hold, by form.
    beside: dict[str, str] = field(default_factory=dict)
    #: Its surrogate, and whether it fits all of its places.
    value: str = ""
    fits: bool = True

    @property
    def is_number_in_a_call(self) -> bool:
        return any(schemas.wants_number(each, was_one=False) for each in self.places)

    @property
    def is_number_in_text(self) -> bool:
        """Where no schema says. If it was both, the number was in a call whose schema asks for one."""
        return self.was_number and not (self.also_string and self.is_number_in_a_call)

    @property
    def date_parts(self) -> set[str]:
        if self.form == "date":
            return dates.parts_of(self.shape)
        return {"expiry_month", "expiry_year"} if self.form == "expiry" else {self.form}

    def is_kin_of(self, other: "Slot") -> bool:
        is_a_part = other.placeholder in self.parts or self.placeholder in other.parts
        return self.entity == other.entity or is_a_part


def slots_of(conversation: Conversation) -> dict[str, Slot]:
    """By placeholder, in the order in which they appear."""
    slots: dict[str, Slot] = {}

    def place(text: str, options: schemas.Options) -> str:
        if options and text in slots and options not in slots[text].places:
            slots[text].places.append(options)
        return text

    for said, tools in conversation.said.items():
        if not said.placeholders:
            continue
        for each in (*said.in_words, *sorted(said.placeholders.difference(said.in_words))):
            if each not in slots:
                slots[each] = _noted(each, conversation.note_on(each))
        calls = [call for call in said.calls if "[redacted:" in call["function"]["arguments"]]
        for text in (said.text, *(call["function"]["arguments"] for call in calls)):
            for found in PLACEHOLDER.finditer(text):
                if found[1] in _FIELDS:
                    _read_around(slots[found[0]], found)
        for call in calls:
            schemas.rewritten(*arguments_of(call, tools), place)
    for slot in slots.values():
        _settle(slot, slots)
    return slots


def arguments_of(call: Json, tools: Said) -> tuple[Any, Json]:
    """A call's arguments, or None if they aren't JSON, and their schema."""
    function = tools_in(tools.text).get(call["function"]["name"], {})
    return parsed(call["function"]["arguments"]), obj(function.get("parameters"))


@lru_cache(4096)
def hints(kind: str, before: str) -> tuple[str, str]:
    """The form that a field's name or a title gives the value after it, and the title's gender."""
    words = " ".join(_WORD_BREAK.sub(" ", before).lower().split())
    if kind == "person" and (title := _TITLE.search(words)):
        return "last", title.lastgroup or ""
    return next((form for form, name in _FIELDS.get(kind, ()) if name.search(words)), ""), ""


def _noted(placeholder: str, note: Json) -> Slot:
    return Slot(
        placeholder,
        kind=placeholder.split(":")[1],
        form=string(note.get("form")),
        shape=string(note.get("shape"))[:64],
        entity=string(note.get("entity")) or placeholder,
        was_number=bool(note.get("type")),
        also_string=bool(note.get("also")),
        parts=[f"[redacted:address:{suffix}]" for suffix in string(note.get("parts")).split()],
    )


def _read_around(slot: Slot, found: re.Match[str]) -> None:
    before = found.string[max(found.start() - _NEAR, 0) : found.start()]
    form, gender = hints(slot.kind, before.rpartition("]")[2])
    slot.gender = slot.gender or gender
    # One word is a `name` to the redactor. After a title, a `middle` one is the first of two surnames.
    is_open = slot.form == "name" or (slot.form == "middle" and gender) or not (slot.form or slot.shape)
    if form and is_open:
        slot.form = form
    if form == "street":
        rest = found.string[found.end() : found.end() + 8 * _NEAR].partition("}")[0] + " "
        for name, value in _FIELD.findall(rest):
            if part := hints("address", name)[0]:
                slot.beside.setdefault(part, value)


def _settle(slot: Slot, slots: dict[str, Slot]) -> None:
    slot.parts = [each for each in slot.parts if each in slots]
    if slot.kind == "national_id" and not slot.form:
        formats = (each.get("format") for options in slot.places for each in options)
        if (layout := dates.layout_of(slot.shape)) or any(each in ("date", "date-time") for each in formats):
            slot.form, slot.shape = "date", layout
    slot.form = slot.form or _OTHERWISE.get(slot.kind, "")
