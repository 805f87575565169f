"""Gathers a conversation's mentions into entities, and decides on each once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from redaction import _whose
from redaction._fields import Field
from redaction._known.people import parts_of
from redaction._known.spellings import LONGEST, Known, guesses
from redaction._known.wording import words_of
from redaction._known.words import is_common
from redaction._notes import Note, notes_on
from redaction._placeholders import PLACEHOLDER, Placeholders, canonical
from redaction._reading import Reader
from redaction._spreading import spread
from redaction._types import GOES, STRONG, Candidate, Entity, check
from redaction._view import View
from redaction._whose import PRIVATE, Sign

Key = tuple[str, str]

#: The scores from which a name that is all in one case spreads.
_SURE_OF_A_RARE_WORD, _SURE_OF_A_COMMON_WORD = 0.7, 0.98
_NOBODY = Entity("person", "")
# The customer comes early, and a long list of others is a table.
_MOST_LOOKED_UP = 64


class _Seen(NamedTuple):
    field: Field
    mention: Candidate
    key: Key
    value: str


class Entities:
    def __init__(self, reader: Reader, known: Mapping[Key, Entity], own_texts: Iterable[str]) -> None:
        self.all = dict(known)
        self.own_texts = dict.fromkeys(own_texts)
        self._reader = reader
        self._knew = known
        self._known: Known | None = None
        #: The signs that a part of a name takes from the whole.
        self._inherited: Counter[Key] = Counter()
        self._card = ""
        for key in known:
            self._bequeath(key)

    @property
    def has_learned(self) -> bool:
        return any(
            self._spreads(key, entity) and not self._spreads(key, self._knew.get(key))
            for key, entity in self.all.items()
        )

    def decide(self, fields: Sequence[Field], deadline: float | None) -> None:
        """Set what goes from each field for what it shows itself. People come first: a date may be theirs."""
        self.own_texts.update((each.text, None) for each in fields if each.role in ("system", "schema"))
        written = ((f, each, View(f.text[each.start : each.end]).text) for f in fields for each in f.mentions)
        seen = [_Seen(field, each, _key_of(value, each.kind), value) for field, each, value in written]
        self._gather_people([each for each in seen if each.key[0] == "person"], fields, deadline)
        subject = None  # The field that has just named a well-known person.
        for field, mention, key, value in seen:
            check(deadline)
            if key[0] == "person":
                entity = self.all.get(key, _NOBODY)
                is_public = (entity.signs | self._inherited[key]) & _whose.RENOWNED and not self._goes(key)
                subject = field if is_public else None if entity.score >= GOES else subject
            elif (
                mention.signs & Sign.IMPERSONAL
                and subject
                and (subject is field or field.role == "assistant")
            ):
                continue
            elif mention.score >= GOES:
                if key[0] == "card" and mention.form in ("", "last4"):
                    self._card = value
                owner = self._card if key[0] == "card" else ""
                self._add(key, Entity(key[0], value, mention.form, mention.score, mention.signs, owner))
        for field, mention, key, _ in seen:
            if mention.score >= GOES:
                is_the_assistant = field.role == "system" and mention.signs & Sign.ASSISTANT
                field.found += [mention] * (self._goes(key) and not is_the_assistant)
            elif key[0] != "person" and not field.is_own and self._spreads(key, self.all.get(key)):
                field.found.append(mention._replace(score=self.all[key].score))

    def _gather_people(self, named: list[_Seen], fields: Sequence[Field], deadline: float | None) -> None:
        keys, half, heard = {}, None, set[str]()
        if any(each.mention.signs & Sign.TOLD for each in named):
            heard.update(words_of("\n".join(f.question if f.role == "assistant" else f.text for f in fields)))
        for _, mention, key, value in named:
            check(deadline)
            # The assistant did not bring up what others have written, though the tagger missed it there.
            signs = mention.signs & ~Sign.TOLD if heard and heard & {*words_of(value)} else mention.signs
            if not signs & Sign.THING:
                keys[key] = self._add(key, Entity("person", value, "", mention.score, signs))
            # Two fields of a record hold one person.
            part = mention.form.rstrip("?") if mention.score >= GOES else ""
            if half and {half[0], part} == {"first", "last"}:
                whole = f"{half[1]} {value}" if part == "last" else f"{value} {half[1]}"
                key, half = _key_of(whole, "person"), None
                keys[key] = self._add(key, Entity("person", whole, "", mention.score, mention.signs))
            else:
                half = part, value
        own = "\n\n".join(self.own_texts) if named else ""
        things = {each.key for each in named if each.mention.signs & Sign.THING}
        for number, (key, entity) in enumerate(keys.items()):
            signs = Sign.APP * (key in things and not _is_sure(entity))
            if own and entity.score >= GOES and number < _MOST_LOOKED_UP:
                signs |= _whose.in_own_text(entity.value, own, self._reader.is_name, _is_sure(entity))
            self._add(key, entity._replace(signs=signs))
            self._bequeath(key)

    def _add(self, key: Key, new: Entity) -> Entity:
        if old := self.all.get(key):
            signs = old.signs | new.signs & ~_whose.AT_FIRST
            if new.score <= old.score and signs == old.signs:
                return old
            new = old._replace(score=max(old.score, new.score), signs=signs)
        self.all[key], self._known = new, None
        return new

    def _bequeath(self, key: Key) -> None:
        """A surname is its owner's, and "Priya" the assistant. A famous person's first name is anybody's."""
        entity, parts = self.all[key], key[1].split()
        if entity.kind != "person" or len(parts) < 2:
            return
        heirs = {" ".join(pair): entity.signs for pair in pairwise(parts) if len(parts) > 2}
        if not _whose.stays(entity.signs):  # No part of a name that goes stays for another's sake.
            heirs = dict.fromkeys(parts, Sign.CLAIMED) if entity.score >= GOES else {}
        elif entity.signs & Sign.ASSISTANT:
            heirs |= dict.fromkeys(parts, entity.signs)
        elif not entity.signs & Sign.APP:
            heirs |= {parts[0]: Sign.SHARED, parts[-1]: entity.signs}
        for part, signs in heirs.items():
            self._inherited["person", part] |= signs

    def _goes(self, key: Key, entity: Entity | None = None) -> bool:
        entity = entity or self.all.get(key)
        return bool(entity and entity.score >= GOES and not _whose.stays(entity.signs | self._inherited[key]))

    def _spreads(self, key: Key, entity: Entity | None) -> bool:
        """Words that have a life of their own need more evidence to go everywhere than to go in one place."""
        if not entity or not self._goes(key, entity):
            return False
        kind, value, form = entity[:3]
        if len(value) > LONGEST or form.startswith(("code", "expiry")):
            return False
        is_a_word = all(map(is_common, value.lower().split()))
        if kind != "person" or not (value.islower() or value.isupper()):
            return not is_a_word or _is_sure(entity)
        if is_a_word:
            return entity.score > _SURE_OF_A_COMMON_WORD or bool(entity.signs & Sign.CLAIMED)
        return " " in value or entity.score >= _SURE_OF_A_RARE_WORD or _is_sure(entity)

    @property
    def known(self) -> Known:
        if self._known is None:
            strong = [entity for key, entity in self.all.items() if self._spreads(key, entity)]
            self._known = Known(strong, self._reader.is_name if self._reader.names else None)
        return self._known

    def spread(self, fields: Sequence[Field], deadline: float | None) -> None:
        spread(fields, self.known, self._reader, deadline)

    def recognise(
        self, fields: Sequence[Field], past: str, placeholders: Placeholders, deadline: float | None
    ) -> None:
        """Learn each value in the fields that a placeholder in the redacted `past` stands for."""

        def name(value: str, kind: str) -> Key:
            return kind, placeholders.suffix(canonical(value, kind))

        unknown = set(PLACEHOLDER.findall(past)) - {name(each.value, each.kind) for each in self.all.values()}
        kinds = {kind for kind, _ in unknown}
        for field in (field for field in fields if unknown and field.role not in ("system", "schema")):
            for value, kind in guesses(self._reader.scan(field, deadline).text, kinds):
                check(deadline)
                if name(value, kind) in unknown:
                    self._add(_key_of(value, kind), Entity(kind, value, "", STRONG, Sign.PERSONAL))

    def notes(self, placeholders: Placeholders) -> dict[str, Note]:
        def entity_of(value: str, kind: str) -> Entity:
            return self.all.get(_key_of(value, kind), Entity(kind, value))._replace(value=value)

        cards = [each.value for each in self.all.values() if each.kind == "card" and not each.form]
        return notes_on(placeholders, entity_of, self.known, cards)


def _is_sure(entity: Entity) -> bool:
    return entity.score >= STRONG or bool(entity.signs & PRIVATE)


def _key_of(value: str, kind: str) -> Key:
    return kind, (kind == "person" and " ".join(parts_of(value))) or canonical(value, kind)
