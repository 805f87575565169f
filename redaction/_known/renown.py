"""How well known a name is, by a table of hashes that `training/renown.py` writes."""

import enum
import hashlib
import struct
from array import array
from bisect import bisect_left
from functools import cache
from pathlib import Path

from redaction._known.words import plain

#: Sorted numbers of 8 bytes, the lowest byte first.
FILE = Path(__file__).with_name("renown.bin")


class Renown(enum.IntEnum):
    NONE = 0
    SHARED = 1  # A well-known person's, but ordinary people have it too.
    LISTED = 2  # A well-known person's or character's, and few others'.
    GIVEN = 3  # A first name that many have, and no common word.
    THING = 4  # A place's or a thing's, with a word in it that is also a person's.


def key_of(parts: tuple[str, ...]) -> int:
    """Its lowest three bits are free, for the name's renown."""
    return int.from_bytes(hashlib.blake2b(" ".join(parts).encode(), digest_size=6).digest()) << 3


@cache
def _table() -> "array[int]":
    return array("Q", (entry for (entry,) in struct.iter_unpack("<Q", FILE.read_bytes())))


def renown_of(parts: tuple[str, ...]) -> int:
    key, table = key_of(parts), _table()
    entry = table[bisect_left(table, key) % len(table)]
    return entry - key if 0 <= entry - key < len(Renown) else 0


def is_given(word: str) -> bool:
    return renown_of((plain(word),)) == Renown.GIVEN
