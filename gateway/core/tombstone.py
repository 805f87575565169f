"""What a conversation leaves in the store beside its traces: keyed hashes and times, never text."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from gateway.core.keyed import Keyed
from gateway.core.values import DAY

#: A trail that leads to this many links tells nothing.
MOST_FOUND = 200


class Tombstone(NamedTuple):
    key: str
    at: float
    expires_at: float | None = None
    #: Whether it bars what began before `at`, rather than what ends after.
    until: bool = False


def opted_out(keyed: Keyed, source: str, key: str, at: float, expires_at: float | None = None) -> Tombstone:
    return Tombstone(keyed.digest("opted-out", source, key), at, expires_at)


def opted_out_until(keyed: Keyed, source: str, key: str, at: float) -> Tombstone:
    return Tombstone(keyed.digest("opted-out-until", source, key), at, at + DAY, until=True)


class TurnLink(NamedTuple):
    """Leads from a history that a later request may resend to its conversation."""

    #: Blurred digests of its last messages, newest first. Hexadecimal.
    trail: str
    source: str
    conversation: str
    #: The number of answers so far.
    turn: int
    #: When the conversation was first seen. What had barred it by then bars all who go on from here.
    at: float
    #: Whether an opt-out came this way. All who go on from here are barred then, since any may be its owner.
    withheld: bool = False
    #: How many exchanges ended here, and how many different questions came next. Stored ones add up.
    answered: int = 0
    continued: int = 0
    #: An exact digest of the last turn, under a key that is not in the store, after a number for that key.
    seal: int = 0

    def fits(self, trail: str, seal: int) -> bool:
        """A seal that was made with the same key must be the same. 0 is no seal."""
        return self.trail.startswith(trail) and (seal in (0, self.seal) or seal >> 32 != self.seal >> 32)


class Change(NamedTuple):
    placed: Sequence[Tombstone]
    lifted: Sequence[Tombstone] = ()
    links: Sequence[TurnLink] = ()

    def as_json(self) -> list[Any]:
        return [self.lifted, self.placed, self.links]

    @classmethod
    def from_json(cls, value: list[Any]) -> Self:
        lifted, placed = ([Tombstone(*each) for each in some] for some in value[:2])
        return cls(placed, lifted, [TurnLink(*each) for some in value[2:] for each in some])
