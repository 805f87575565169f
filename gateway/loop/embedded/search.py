"""Search for words, the same on both databases: a bit-sliced Bloom filter, then a look at the text itself.

Traces are taken in blocks, by their number. Each pair and triple of bytes in a trace's text hashes to one of
8,192 buckets, and a block's sieve has a bit for each bucket and trace. A search reads only its own buckets.
A block without a sieve is read in full, so the index is built behind the writes and is never wrong, and
deleting or changing a trace drops its block's sieve: nothing derived from erased text stays.
"""

import json
import re
import secrets
import time
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from math import inf
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select

from gateway.core.keyed import USER_LABEL
from gateway.core.values import Json
from gateway.loop.embedded.filters import Condition, Filters
from gateway.loop.embedded.tables import labels, sieve, signals, traces
from gateway.loop.embedded.values import TAG, skim
from gateway.store import texts
from gateway.store.database import Store, batches
from gateway.store.schema import bodies
from gateway.wire.content import written
from gateway.wire.jsonio import obj, objects, string

if TYPE_CHECKING:
    import numpy as np

# Stored sieves depend on these, on `_fold` and on `_buckets`.
BLOCK = 1024
_BUCKET_BITS = 13
_BUCKETS_IN_A_PART = 8

_SLICE_BYTES = BLOCK // 8
_BUCKETS_READ = 16
#: Once the page is full and this many traces have been read, the rest of the total is estimated. A trace that
#: a filter rules out costs about a twentieth as much as one that is read.
EXACT_UP_TO = 5000
#: UTF-8 never holds this byte, so no match runs from one message into the next.
_BETWEEN = b"\xff"
#: Ids follow this byte in a text. They are random, so a word must be a whole one, or a long piece of one.
_IDS = b"\xfe"
_PIECE_OF_AN_ID = 6
_ESCAPED_IN_JSON = re.compile(rb'["\\\x00-\x1f]')
_WORD = re.compile(r'["“„]([^"“”]+)["“”]|(\S+)')
#: As JSON writes characters beyond ASCII, however often it was wrapped in more JSON.
_ESCAPES = re.compile(r"(?:\\{1,8}u[0-9a-fA-F]{4})+")
#: Combining accents go, and so do the strokes and ligatures that Unicode doesn't take apart.
_UNACCENTED = dict.fromkeys(range(0x300, 0x370)) | str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
)
#: The part of a sieve that says who is building it.
_BUILDING = -1


class Found(NamedTuple):
    #: The newest matches, as many as were wanted.
    seqs: list[int]
    total: int
    exact: bool


def find(
    db: Connection, filters: Filters, conditions: Sequence[Condition], wanted: int, *, few: bool
) -> Found:
    """The traces that hold every word, or quoted phrase, of the text. The total counts earlier pages too.

    With `few`, the conditions alone select so little that the sieves aren't worth reading.
    """
    words, named = _sought(db, filters)
    below = filters.before[1] if filters.before else inf
    if few:
        chosen = list(db.scalars(select(traces.c.seq).where(*conditions).order_by(traces.c.seq.desc())))
        chunks: Iterable[Sequence[int]] = batches(chosen, BLOCK)
        left, conditions = len(chosen), ()
    else:
        chunks, left = _candidates(db, words, named)

    as_ids = [word if len(word) >= _PIECE_OF_AN_ID else _BETWEEN + word + _BETWEEN for word in words]

    def held(text: bytes) -> int:
        said, _, ids = text.partition(_IDS)
        return sum(1 << at for at, word in enumerate(words) if word in said or as_ids[at] in ids)

    # Such words read the same inside JSON, so most of it can be ruled out unparsed.
    plain = not any(_ESCAPED_IN_JSON.search(word) for word in words)

    def may_hold(stored: bytes) -> bool:
        if not plain or not stored.isascii() or b"\\u" in stored:
            return True
        return any(map(stored.lower().__contains__, words))

    matches: list[int] = []
    total = tried = read = 0
    for chunk in chunks:
        if len(matches) >= wanted and (read >= EXACT_UP_TO or tried >= 20 * EXACT_UP_TO):
            return Found(matches[:wanted], total + round(total / tried * left), False)
        found = _bits(db, chunk, conditions, held, may_hold)
        bits = ((seq, found[seq] | named.get(seq, 0)) for seq in sorted(found, reverse=True))
        hits = [seq for seq, its in bits if its.bit_count() == len(words)]
        matches += [seq for seq in hits if seq < below]
        total, read, tried, left = total + len(hits), read + len(found), tried + len(chunk), left - len(chunk)
    return Found(matches[:wanted], total, True)


def _sought(db: Connection, filters: Filters) -> tuple[list[bytes], dict[int, int]]:
    """The words, and for each trace a bit for those that name its conversation, whose id may be hashed."""
    text = (filters.text or "").strip()
    typed = {_fold(phrase or word): phrase or word for phrase, word in _WORD.findall(text)}
    names = {each: 1 << at for at, each in enumerate(typed.values())} | {text: (1 << len(typed)) - 1}
    keys = {key: bits for name, bits in names.items() for key in filters.keyed.conversations(name)}
    its = select(traces.c.seq, traces.c.conversation).where(traces.c.conversation.in_(keys))
    return list(typed), {seq: keys[key] for seq, key in db.execute(its)}


def extent(db: Connection) -> int:
    """About how many traces the sieves stand for."""
    return len(_blocks(db)) * BLOCK


def forget(db: Connection, seqs: Iterable[int]) -> None:
    db.execute(delete(sieve).where(sieve.c.block.in_({seq // BLOCK for seq in seqs})))


def catch_up(store: Store, seconds: float) -> None:
    """Give each full block its sieve, for about that long."""
    deadline = time.monotonic() + seconds
    with store.read() as db:
        sieved = set(db.scalars(select(sieve.c.block).where(sieve.c.part == 0)))
        missing = [block for block in _blocks(db)[1:] if block not in sieved]
    for block in missing:
        _build(store, block)
        if time.monotonic() > deadline:
            return


def _build(store: Store, block: int) -> None:
    import numpy as np

    def filled(text: bytes) -> int:
        buckets = np.zeros(1 << _BUCKET_BITS, np.uint8)
        buckets[_buckets(text)] = 1
        return int.from_bytes(np.packbits(buckets).tobytes())

    claim = {"block": block, "part": _BUILDING, "bits": secrets.token_bytes()}
    with store.write(alone=True) as db:  # Whoever drew a number in this block has committed by now.
        forget(db, [block * BLOCK])
        db.execute(insert(sieve), claim)
    with store.read() as db:
        found = _bits(db, range(block * BLOCK, (block + 1) * BLOCK), (), filled, bool)
    packed = np.zeros((_SLICE_BYTES, 1 << _BUCKET_BITS), np.uint8)
    for seq, its in found.items():
        bits = np.unpackbits(np.frombuffer(its.to_bytes(1 << _BUCKET_BITS - 3), np.uint8))
        packed[seq % BLOCK // 8] |= bits << seq % 8
    parts = packed.T.reshape(-1, _BUCKETS_IN_A_PART * _SLICE_BYTES)
    rows = [
        {"block": block, "part": part, "bits": zlib.compress(each.tobytes(), 1)}
        for part, each in enumerate(parts)
    ]
    if not found:  # One empty row says that there is nothing to find here.
        rows = rows[:1]
    with store.write(alone=True) as db:
        if db.execute(delete(sieve).filter_by(**claim)).rowcount:  # Nothing in it changed meanwhile.
            db.execute(insert(sieve), rows)


def _bits(
    db: Connection,
    seqs: Sequence[int],
    conditions: Sequence[Condition],
    of: Callable[[bytes], int],
    may_have: Callable[[bytes], bool],
) -> dict[int, int]:
    """For each trace, the union of the bits `of` its texts. A text that several of them hold is read once."""

    def among(column: Any) -> Any:
        return column.between(seqs[0], seqs[-1]) if isinstance(seqs, range) else column.in_(seqs)

    each, found, refs = traces.alias().c, {}, {}
    query = select(each.seq, each.id, bodies.c.rest, bodies.c.refs).where(
        among(each.seq), bodies.c.id == each.body
    )
    if conditions:  # Asked of each, or SQLite would go through a filter's whole index for every chunk.
        query = query.where(exists().where(traces.c.seq == each.seq, *conditions))
    for seq, trace_id, rest, stored in db.execute(query.execution_options(yield_per=64)):
        found[seq], refs[seq], rest = 0, texts.Refs.of(stored), texts.expanded(rest)
        if may_have(rest + trace_id.encode()):
            fields = skim(rest)
            ids = (trace_id, fields.get("request_id"), fields.get("conversation_id"))
            found[seq] = of(_text(fields, fields.get("completion"), ids=ids))
            for message in fields.get("messages", ()):  # If the row holds the trace whole.
                found[seq] |= of(_text(message))

    def of_message(stored: bytes) -> int:
        return of(_text(skim(stored))) if may_have(stored) else 0

    bits_of = texts.read(db, [*refs.values()], of_message, "messages", "answer")
    for seq, body in db.execute(select(signals.c.trace, signals.c.body).where(among(signals.c.trace))):
        if seq in found and may_have(body):
            found[seq] |= of(text_of_signal(skim(body)))
    of_label = cache(lambda *label: of(_text_of_label(*label)))
    for seq, *label, _ in db.execute(select(labels).where(among(labels.c.trace))):
        if seq in found:
            found[seq] |= of_label(*label)
    return {seq: reduce(or_, bits_of(refs[seq]), bits) for seq, bits in found.items()}


def _blocks(db: Connection) -> range:
    """Newest first."""
    first, last = (db.scalar(select(edge(traces.c.seq))) for edge in (func.min, func.max))
    return range(0) if first is None or last is None else range(last // BLOCK, first // BLOCK - 1, -1)


def _candidates(
    db: Connection, words: Sequence[bytes], also: Iterable[int]
) -> tuple[Iterator[Sequence[int]], int]:
    """The traces that may hold all `words`, in chunks from the newest down, and their number."""
    blocks = _blocks(db)
    buckets: list[int] = []
    for word in words:
        # Triples come first, and say more than pairs.
        its, triples = _buckets(word).tolist(), max(len(word) - 2, 1)
        buckets += its[:triples] + its[triples:][: max(6 - triples, 0)]
    buckets = buckets[:: len(buckets) // _BUCKETS_READ + 1]
    masks: dict[int, int] = {}
    parts = {0} | {bucket // _BUCKETS_IN_A_PART for bucket in buckets}
    starts = {
        part: [b % _BUCKETS_IN_A_PART * _SLICE_BYTES for b in buckets if b // _BUCKETS_IN_A_PART == part]
        for part in parts
    }
    for block, part, stored in db.execute(select(sieve).where(sieve.c.part.in_(parts))):
        bits = zlib.decompress(stored)
        for start in starts[part]:
            masks[block] = masks.get(block, -1) & int.from_bytes(bits[start : start + _SLICE_BYTES], "little")
        masks.setdefault(block, -1)
    # Untouched, the block is empty; unless the words are single letters, which rule nothing out.
    masks = {block: max(mask, 0) for block, mask in masks.items() if buckets}
    for seq in also:
        if seq // BLOCK in masks:
            masks[seq // BLOCK] |= 1 << seq % BLOCK
    count = sum(masks[block].bit_count() if block in masks else BLOCK for block in blocks)
    return _chunks(blocks, masks), count


def _chunks(blocks: range, masks: dict[int, int]) -> Iterator[Sequence[int]]:
    chunk: list[int] = []
    for block in blocks:
        mask = masks.get(block)
        if chunk and (mask is None or len(chunk) >= BLOCK):
            yield chunk
            chunk = []
        if mask is None:
            yield range(block * BLOCK, (block + 1) * BLOCK)
        while mask:
            place = mask.bit_length() - 1
            chunk.append(block * BLOCK + place)
            mask ^= 1 << place
    if chunk:
        yield chunk


def _buckets(text: bytes) -> "np.ndarray[Any, Any]":
    import numpy as np

    data = np.frombuffer(text, np.uint8).astype(np.uint32)
    pairs = data[:-1] << 8 | data[1:]
    grams = np.concatenate((pairs[:-1] << 8 | data[2:], pairs | 1 << 24))
    return grams * np.uint32(0x9E3779B1) >> np.uint32(32 - _BUCKET_BITS)


def _fold(text: str) -> bytes:
    """Without case or accents."""
    if text.isascii():
        return text.lower().encode()
    bare = unicodedata.normalize("NFD", text.casefold()).translate(_UNACCENTED)
    return unicodedata.normalize("NFC", bare or text).encode("utf-8", "surrogatepass")


def _unescaped(escapes: re.Match[str]) -> str:
    return str(json.loads('"' + escapes[0].replace("\\", "").replace("u", "\\u") + '"'))


def _text(message: Json, *more: Any, ids: Iterable[Any] = ()) -> bytes:
    """What is searched of a message: its content and tool calls, as written and without JSON's escapes."""
    said = [
        each if isinstance(each, str) else written(each) for each in (message.get("content"), *more) if each
    ]
    calls = objects(message.get("tool_calls"))
    said += [string(each) for call in calls for each in obj(call.get("function")).values()]
    said += [_ESCAPES.sub(_unescaped, each) for each in said if "\\u" in each]
    named = [_fold(string(each)) for each in (*ids, *(call.get("id") for call in calls)) if each]
    return _BETWEEN.join([*map(_fold, said), *([_IDS, *named, b""] if named else ())])


def _text_of_label(key: str, label: str, parent: str | None) -> bytes:
    if USER_LABEL.fullmatch(label):
        return _text({}, ids=[label])
    return _text({}, label if key == TAG else f"{key}:{label}", parent)


def text_of_signal(signal: Json) -> bytes:
    return _text(signal, *map(signal.get, ("correction", "ground_truth", "reason")))
