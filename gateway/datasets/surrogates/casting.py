"""Choosing a conversation's surrogates."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from random import Random
from typing import NamedTuple

from cachetools import LRUCache

from gateway.config import Config
from gateway.core.keyed import Keyed, placeholder_scope
from gateway.datasets.conversations import Conversation
from gateway.datasets.surrogates import patterns, schemas
from gateway.datasets.surrogates.cast import Cast
from gateway.datasets.surrogates.locales import locale_of
from gateway.datasets.surrogates.own_text import Detail, OwnText
from gateway.datasets.surrogates.slots import Slot, slots_of
from gateway.datasets.surrogates.values import Entity
from redaction import KINDS, PLACEHOLDER, placeholder

_TRIES = 12
_PROSE_LENGTH = 1000


class _Draft(NamedTuple):
    """Values for the slots of one entity. The least is the best."""

    #: It has an original; a value doesn't fit; another entity has one of its values, or one of its names.
    faults: tuple[bool, bool, bool, bool]
    values: list[str]
    fitting: list[bool]
    names: list[str]


class Casting:
    """Lives for one export. Let it `survey` every conversation before it casts any."""

    def __init__(self, config: Config, keyed: Keyed, db: sqlite3.Connection) -> None:
        self.keyed, self.patterns, self._own_text = keyed, config.redaction.patterns, OwnText(db)
        self.of_the_app: LRUCache[object, _Draft] = LRUCache(256)

    def survey(self, conversation: Conversation) -> None:
        """It notes the conversation's `passages`."""
        self._own_text.survey(conversation)

    def cast(self, conversation: Conversation, settled: Mapping[str, str] = {}) -> Cast:
        """`settled` holds the values that some placeholders were given before."""
        if slots := slots_of(conversation):
            chooser = _Chooser(self, conversation, slots)
            details, entities = self._own_text.details(conversation), _by_entity(slots)
            # The app's own come first, so that nothing else of the conversation sways them.
            for entity, its in entities.items():
                if entity in details:
                    chooser.choose_for_app(its, details[entity])
            for entity, its in entities.items():
                if entity not in details:
                    chooser.choose_for_user(its)
        for each in settled.keys() & slots.keys():
            slots[each].value = settled[each]
        return Cast(slots, conversation.said)


def _by_entity(slots: dict[str, Slot]) -> dict[str, list[Slot]]:
    """An address takes in its parts, one of each form, and comes after them."""
    for whole in sorted(slots.values(), key=lambda slot: -len(slot.parts)):
        for part in {slots[each].form: slots[each] for each in whole.parts}.values():
            if part.entity == part.placeholder:
                part.entity = whole.entity
    entities = defaultdict(list)
    for slot in sorted(slots.values(), key=lambda slot: len(slot.parts)):
        entities[slot.entity].append(slot)
    return entities


class _Chooser:
    """Keeps one conversation's values apart from each other, and from all that they replace."""

    def __init__(self, casting: Casting, conversation: Conversation, slots: dict[str, Slot]) -> None:
        self._casting, self._conversation, self._slots, keyed = casting, conversation, slots, casting.keyed
        self._scope = placeholder_scope(conversation.source, conversation.key)
        self._scopes = [(keyed.secret, self._scope)] + [
            (old.secret, placeholder_scope(conversation.source, old.conversation(conversation.id)))
            for old in keyed.all[1:]
        ]
        self._taken: set[str] = set()

    def choose_for_user(self, slots: list[Slot]) -> None:
        gender = next(filter(None, (slot.gender for slot in slots)), "")
        seed = self._casting.keyed.digest("surrogate", self._scope, slots[0].entity)
        self._give(slots, self._best(slots, seed, self._locale, gender, self._home(slots)))

    def choose_for_app(self, slots: list[Slot], detail: Detail) -> None:
        slots = sorted(slots, key=lambda slot: -len(slot.parts))  # An address is the same without its parts.
        if slots[0].kind == "email" and slots[0].entity == slots[0].placeholder:
            slots[0].shape = "{role}"
        key = (detail.key, *((e.kind, e.form, e.shape, e.was_number, repr(e.places)) for e in slots))
        draft = self._casting.of_the_app.get(key)
        if not draft or not self._taken.isdisjoint(draft.values):
            seed = self._casting.keyed.digest("surrogate", detail.key)
            draft = self._best(slots, seed, locale_of(detail.text), detail.gender, {})
            self._casting.of_the_app.setdefault(key, draft)
        self._give(slots, draft)

    def _give(self, slots: list[Slot], draft: _Draft) -> None:
        self._taken.update(draft.values, draft.names)
        for slot, value, fits in zip(slots, draft.values, draft.fitting, strict=True):
            slot.value, slot.fits = value, fits

    def _best(self, slots: list[Slot], seed: str, locale: str, gender: str, home: dict[str, str]) -> _Draft:
        drafts = []
        for attempt in range(_TRIES):
            entity, values, fitting = Entity(locale, f"{seed} {attempt}", gender, home), list[str](), []
            for slot in slots:
                value = self._value(slot, entity, values)
                values.append(value or next(entity.spellings(slot)))
                fitting.append(bool(value))
            names = entity.names_used()
            kinds = [slot.kind for slot in slots] + ["person"] * len(names)
            faults = (
                any(map(self._is_original, kinds, values + names)),
                not all(fitting),
                not self._taken.isdisjoint(set(values).difference(home.values())),
                not self._taken.isdisjoint(names),
            )
            drafts.append(_Draft(faults, values, fitting, names))
            if not any(faults):
                break
        return min(drafts, key=lambda draft: draft.faults)

    @cached_property
    def _locale(self) -> str:
        prose = ""
        for said in self._conversation.said:
            if said.role in ("user", "assistant") and len(prose) < _PROSE_LENGTH:
                prose += f"{said.text[:_PROSE_LENGTH]} "
        return locale_of(prose)

    def _home(self, slots: list[Slot]) -> dict[str, str]:
        """What is settled of an address: by another that shares a part, or by unredacted fields."""
        parts = [self._slots[each] for slot in slots for each in slot.parts]
        beside = {form: value for part in parts for form, value in part.beside.items()}
        for form, value in list(beside.items()):
            if PLACEHOLDER.match(value):
                beside[form] = self._slots[value].value if value in self._slots else ""
        beside |= {part.form: part.value for part in parts if part.value}
        return {form: value for form, value in beside.items() if value}

    def _value(self, slot: Slot, entity: Entity, others: list[str]) -> str | None:
        """The likeliest that fits wherever the slot stands."""
        places = [(each, schemas.wants_number(each, was_one=slot.was_number)) for each in slot.places]
        places += [([], True)] * slot.was_number
        for value in self._candidates(slot, entity, places, f"{entity.seed} {len(others)}"):
            is_repeat = slot.kind in ("email", "user_id") and value in others  # One person may have two.
            if value and not is_repeat and all(schemas.fits(value, e, number=number) for e, number in places):
                entity.settle(slot, value)
                return value
        return None

    def _candidates(
        self, slot: Slot, entity: Entity, places: list[tuple[schemas.Options, bool]], seed: str
    ) -> Iterator[str]:
        if slot.kind not in KINDS and slot.kind in self._casting.patterns:
            yield patterns.matching(self._casting.patterns[slot.kind], Random(seed))
        yield from entity.spellings(slot)
        for options, number in places:
            yield from schemas.choices(options, Random(seed))
            for drawn in patterns.made_for(options, Random(seed), number=number):
                yield from entity.like(slot, drawn)

    def _is_original(self, kind: str, value: str) -> bool:
        """No original is kept, but one would get the placeholder that the conversation has."""
        return any(
            placeholder(value, kind, secret=key, conversation=its) in self._slots for key, its in self._scopes
        )
