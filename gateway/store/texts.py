"""Each message, tool list and note on a placeholder is stored once, however many traces hold it.

A body is `refs` to its texts, and the `rest`. Each holder numbers a conversation's texts as they first
appear, so `refs` are a few runs of numbers, even where the caller trims the history or its system prompt
holds a clock. Each number counts the bodies that use it, and a text goes with its last number. A body
without `refs` is whole in `rest`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import orjson
from sqlalchemy import Connection, Table

from gateway import wire
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.store import sql
from gateway.store.database import batches, require_alone, take_turns
from gateway.wire.jsonio import obj

T = TypeVar("T")

#: Deeper than `limits.json_depth` can be set.
DEPTH = 250
#: A body with more texts than this stays whole: a row for each would hold up other writers.
_MOST_TEXTS = 20_000
#: These grow independently, so each is numbered in a strand of its own, and breaks no run of another.
_DIALOGUE, _PREAMBLE, _NOTES = range(3)

#: These would be most of a short turn, so each is stored as one of the bytes that JSON never holds. Unlike
#: compression, that leaves all text plain to whoever checks the file. Add only at the end.
_COMMON = """
    {"deployment_id":" ","model":" ","model_version":" ","conversation_id":" ","request_id":"smp_
    "prompt_tokens": ,"completion_tokens": ,"latency_ms": ,"metadata":{ "api":" ","turn":
    ,"finish_reason":"stop" ,"finish_reason":"tool_calls" ,"ttft_ms": ,"cached_tokens": ,"reasoning_tokens":
    ,"w3c_trace_id":" "redaction_report":{ "redaction_policy":" ,"labels":["
    {"role":"user","content":" {"role":"assistant","content":"
"""
_CODES = [bytes([code]) for code in range(1, 32) if code not in b"\t\n\r"]
_PHRASES = list(zip(_CODES, _COMMON.encode().split(), strict=False))

#: (strand, counted from the conversation's first; first number; last number)
_Run = list[int]
_COUNT = "UPDATE parts SET uses = uses + ? WHERE strand = ? AND number BETWEEN ? AND ?"
_KNOWN = "SELECT digest, id FROM texts WHERE digest IN (...)"
_ADD = "INSERT INTO texts (digest, body) VALUES ... ON CONFLICT DO NOTHING RETURNING digest, id"
_LAST = "SELECT strand, max(number) FROM parts WHERE strand IN (...) GROUP BY strand"
# The sum keeps the search from starting at a text, which a million conversations may share.
_HELD = "SELECT strand, number, text FROM parts WHERE strand IN ({}) AND text + 0 IN (...) ORDER BY 1, 2"
_DROP_PARTS = "DELETE FROM parts WHERE strand IN (...) AND uses = 0 RETURNING text"
_DROP_TEXTS = "DELETE FROM texts WHERE id IN (...) AND NOT EXISTS (SELECT 1 FROM parts WHERE text = texts.id)"


class Packed(NamedTuple):
    rest: bytes
    refs: bytes | None
    #: The bytes that the row adds to what its table held of the conversation.
    size: int


class Refs(NamedTuple):
    strand: int
    whole_size: int
    messages: list[_Run]
    answer: list[_Run]
    tools: list[_Run]
    notes: list[_Run]

    @classmethod
    def of(cls, stored: bytes | None) -> "Refs":
        return cls(*orjson.loads(stored)) if stored else cls(0, 0, [], [], [], [])

    def runs(self, *fields: str) -> Iterator[tuple[int, int, int]]:
        for field in fields or _FIELDS:
            for lane, first, last in getattr(self, field):
                yield self.strand + lane, first, last


_FIELDS = Refs._fields[2:]


def pack(db: Connection, table: Table, bodies: Sequence[tuple[str, str, Redacted]]) -> list[Packed]:
    """Store the texts of each (source, conversation, body), numbered among those that `table` holds."""
    strands = [_strand(table, source, conversation) for source, conversation, _ in bodies]
    take_turns(db, strands)
    distinct: dict[bytes, bytes] = {}
    splits = [_split(body, distinct) for _, _, body in bodies]
    ids = _intern(db, distinct)
    numbering = _Numbering(db, strands, ids.values())
    packed = []
    for strand, (_, _, body), (rest, fields) in zip(strands, bodies, splits, strict=True):
        added = numbering.begin()
        runs = [numbering.runs(strand, field, ids) for field in fields]
        refs = orjson.dumps([strand, len(body), *runs]) if fields else None
        packed.append(Packed(_shortened(rest), refs, len(rest) + sum(map(len, added))))
    sql.run_for_each(db, "INSERT INTO parts (strand, number, text, uses) VALUES (?, ?, ?, 0)", numbering.new)
    _count(db, [Refs.of(each.refs) for each in packed], +1)
    return packed


def unpack(db: Connection, rows: Sequence[tuple[bytes, bytes | None]]) -> list[Json]:
    """The whole body of each `rest` and its `refs`."""
    refs = [Refs.of(stored) for _, stored in rows]
    texts_of = read(db, refs, bytes)

    def whole(rest: bytes, its: Refs) -> Json:
        body = fields_of(expanded(rest))
        fields = b"],[".join(b",".join(texts_of(its, field)) for field in _FIELDS)
        messages, answer, tools, notes = wire.loads(b"[[%b]]" % fields, DEPTH + 1)
        if messages:
            body["messages"] = messages
        if answer:
            body |= fields_of_answer(answer[0])
        if tools:
            body["tools"] = tools[0]
        if notes:
            body["metadata"]["placeholders"] = dict(notes)
        return body

    return [whole(rest, its) for (rest, _), its in zip(rows, refs, strict=True)]


def read(
    db: Connection, refs: Sequence[Refs], convert: Callable[[bytes], T], *fields: str
) -> Callable[..., Iterator[T]]:
    """Convert each text of those `fields` once. Gives a function from one of `refs` to its texts."""
    found: dict[int, dict[int, T]] = defaultdict(dict)
    for runs in batches(_merged(run for each in refs for run in each.runs(*fields))):
        # Only whole numbers are written in. SQLite takes a CROSS JOIN's order as given.
        query = f"""
            WITH runs (strand, low, high) AS (VALUES {",".join("(%d,%d,%d)" % run for run in runs)})
            SELECT parts.strand, parts.number, texts.body FROM runs CROSS JOIN parts CROSS JOIN texts
            WHERE parts.strand = runs.strand AND parts.number BETWEEN runs.low AND runs.high
            AND texts.id = parts.text"""  # noqa: UP031
        rows = db.exec_driver_sql(query, execution_options={"yield_per": 64})
        for strand, number, body in chain.from_iterable(rows.partitions()):
            found[strand][number] = convert(expanded(body))

    def texts_of(its: Refs, *named: str) -> Iterator[T]:
        runs = its.runs(*(named or fields))
        return chain.from_iterable(map(found[at].__getitem__, range(low, high + 1)) for at, low, high in runs)

    return texts_of


def release(db: Connection, stored: Iterable[bytes | None]) -> None:
    """The rows that had these `refs` have them no longer."""
    require_alone(db)  # Or another writer might take up a text just as it goes.
    refs = [Refs.of(each) for each in stored]
    _count(db, refs, -1)
    unused = sql.run_for_all(db, _DROP_PARTS, {strand for each in refs for strand, _, _ in each.runs()})
    sql.run_for_all(db, _DROP_TEXTS, {text for (text,) in unused})


def expanded(stored: bytes) -> bytes:
    """A text or a `rest`, as JSON."""
    for code, phrase in _PHRASES:
        stored = stored.replace(code, phrase)
    return stored


def _shortened(text: bytes) -> bytes:
    for code, phrase in _PHRASES:
        text = text.replace(phrase, code)
    return text


def fields_of(body: bytes) -> Json:
    """Stitched history may be a bare list of messages."""
    value = wire.loads(body, DEPTH)
    return {"messages": value} if isinstance(value, list) else value


def answer_of(body: Json) -> Json:
    """A trace's answer as the message that the next turn will hold."""
    calls = {"tool_calls": body["tool_calls"]} if body.get("tool_calls") else {}
    return {"role": "assistant", "content": body["completion"], **calls}


def fields_of_answer(answer: Json) -> Json:
    calls = {"tool_calls": answer["tool_calls"]} if answer.get("tool_calls") else {}
    return {"completion": answer["content"], **calls}


def _strand(table: Table, source: str, conversation: str) -> int:
    # Two conversations that met here would only share their numbering.
    return int.from_bytes(hashlib.sha256(f"{table.name}/{source}/{conversation}".encode()).digest()[:6]) * 4


def _split(whole: bytes, distinct: dict[bytes, bytes]) -> tuple[bytes, list[list[tuple[int, bytes]]]]:
    """The rest of a body, and each field's (lane, text). `distinct` lets bodies share one copy of each."""
    body = fields_of(whole)
    messages = body.pop("messages") if body.get("messages") else []
    notes = body["metadata"].pop("placeholders") if obj(obj(body.get("metadata")).get("placeholders")) else {}
    if len(messages) + len(notes) > _MOST_TEXTS:
        return whole, []
    answers = [answer_of(body)] if "completion" in body else []
    for name in fields_of_answer(answers[0]) if answers else ():
        del body[name]
    preamble = next((at for at, each in enumerate(messages) if each.get("role") != "system"), len(messages))
    fields: list[list[tuple[int, Any]]] = [
        [(_PREAMBLE if at < preamble else _DIALOGUE, each) for at, each in enumerate(messages)],
        [(_DIALOGUE, each) for each in answers],
        [(_PREAMBLE, body.pop("tools"))] if body.get("tools") else [],
        [(_NOTES, each) for each in notes.items()],
    ]

    def shared(value: Any) -> bytes:
        text = bytes(memoryview(wire.dumps(value)))  # orjson's own result holds on to spare room.
        return distinct.setdefault(text, text)

    return wire.dumps(body), [[(lane, shared(value)) for lane, value in field] for field in fields]


def _intern(db: Connection, bodies: Iterable[bytes]) -> dict[bytes, int]:
    """Each text's id. A digest rests only beside its text, so it gives nothing away."""
    wanted = {hashlib.sha256(body).digest()[:16]: body for body in bodies}
    ids: dict[bytes, int] = {}
    while wanted:  # Again if another replica added one of them meanwhile.
        ids |= {wanted.pop(digest): its_id for digest, its_id in sql.run_for_all(db, _KNOWN, list(wanted))}
        rows = [(digest, _shortened(wanted[digest])) for digest in sorted(wanted)]  # So no deadlock.
        ids |= {wanted.pop(digest): its_id for digest, its_id in sql.run_for_all(db, _ADD, rows)}
    return ids


class _Numbering:
    """Finds the numbers that texts have in their conversations, and gives new ones."""

    def __init__(self, db: Connection, strands: Iterable[int], ids: Iterable[int]) -> None:
        self._next: dict[int, int] = defaultdict(int)
        #: By strand and text. A text that a conversation repeats has a number for each time.
        self._numbers: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._text_at: dict[tuple[int, int], int] = {}
        #: (strand, number, text)
        self.new: list[tuple[int, int, int]] = []
        lanes = {strand + lane for strand in strands for lane in (_DIALOGUE, _PREAMBLE, _NOTES)}
        self._next |= {at: number + 1 for at, number in sql.run_for_all(db, _LAST, lanes)}
        for some in batches(self._next):
            for row in sql.run_for_all(db, _HELD.format(",".join(map(str, some))), ids):
                self._note(*row)

    def begin(self) -> list[bytes]:
        """Start on the next body. Gives the list that will gather its new texts."""
        self._taken: set[tuple[int, int]] = set()
        self._untried: dict[tuple[int, int], Iterator[int]] = {}
        self._added: list[bytes] = []
        return self._added

    def runs(self, strand: int, field: list[tuple[int, bytes]], ids: dict[bytes, int]) -> list[_Run]:
        runs: list[_Run] = []
        if field and field[0][0] == _NOTES:  # Their order means nothing, so take the one with fewest runs.
            at = strand + _NOTES
            field = sorted(field, key=lambda each: self._numbers.get((at, ids[each[1]])) or [self._next[at]])
        for lane, body in field:
            following = runs[-1][2] + 1 if runs and runs[-1][0] == lane else -1
            number = self._number(strand + lane, ids[body], body, following)
            self._taken.add((strand + lane, number))
            if number == following:
                runs[-1][2] = number
            else:
                runs.append([lane, number, number])
        return runs

    def _number(self, strand: int, text: int, body: bytes, following: int) -> int:
        if self._text_at.get((strand, following)) == text and (strand, following) not in self._taken:
            return following
        for number in self._untried.setdefault((strand, text), iter(self._numbers[strand, text])):
            if (strand, number) not in self._taken:
                return number
        number = self._next[strand]
        self._next[strand] += 1
        self._note(strand, number, text)
        self.new.append((strand, number, text))
        self._added.append(body)
        return number

    def _note(self, strand: int, number: int, text: int) -> None:
        self._numbers[strand, text].append(number)
        self._text_at[strand, number] = text


def _count(db: Connection, refs: Iterable[Refs], change: int) -> None:
    sql.run_for_each(db, _COUNT, [(change, *run) for each in refs for run in _merged(each.runs())])


def _merged(runs: Iterable[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    merged: list[tuple[int, int, int]] = []
    for strand, first, last in sorted(runs):
        if merged and merged[-1][0] == strand and first <= merged[-1][2] + 1:
            merged[-1] = (strand, merged[-1][1], max(last, merged[-1][2]))
        else:
            merged.append((strand, first, last))
    return merged
