"""Following conversations by their histories: a trimmed one joins its own, and alike ones part.

Each answer leaves a step, which the next request finds by the messages that it resends. Recent steps are in
memory, where they match exactly. The store has them all as links, which match by blurred words.
"""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf, nextafter

from cachetools import LRUCache

from gateway.core.call import Conversation
from gateway.core.keyed import Keyed
from gateway.core.tombstone import MOST_FOUND, TurnLink
from gateway.core.trace import Kin
from gateway.intake.exchange import Exchange, NotYet
from gateway.intake.history import History
from gateway.wire import Message

#: As `store.links.find`.
Find = Callable[[str, int], list[tuple[TurnLink, bool]]]
#: Whether a link's conversation has these messages among its latest. None if the store has none of it.
Holds = Callable[[TurnLink, list[Message]], bool | None]

_MOST_STEPS, _MOST_ALIKE, _MOST_NEXT, _MOST_COMPARED = 8000, 32, 64, 16
#: A history that was summarised or thinned out still joins where its last turns agree for this long.
_TELLING_CHARACTERS = 120
#: Fewer blurred words fit too many histories to be trusted for more than a day or two.
_TELLING_WORDS = 12
#: How long another process may take to store the link that would fit better.
_LINK_SECONDS = 2
#: A conversation that parted from another keeps this much of its key.
FAMILY = 12


@dataclass(slots=True, eq=False)
class _Step:
    link: TurnLink
    exact: tuple[int, ...]
    #: Whether the first question was answered here, so that strangers may come too.
    opens: bool = False
    #: The conversation that each next question belongs to.
    next: dict[int | None, str] = field(default_factory=dict)
    #: Keys that were given to repeats of it, for any of them whose caller resends its history after all.
    spare: Sequence[str] = ()

    @property
    def is_common(self) -> bool:
        """Whether several people have come this way."""
        return (self.link.answered or self.link.continued) > 1

    def as_kin(self) -> Kin:
        return Kin(self.link.conversation, inf if self.link.withheld else self.link.at, self.is_common)


class Follower:
    def __init__(self, keyed: Keyed, *, secret_is_stored: bool) -> None:
        self.keyed = keyed
        self.sealer = Keyed(secrets.token_hex()) if secret_is_stored else keyed
        self.sealer_id = int(self.sealer.hex("seal")[:7], 16) + 1
        self.steps: LRUCache[tuple[int, ...], list[_Step]] = LRUCache(_MOST_STEPS)
        self.waiting_until = 0.0
        self._lock = threading.Lock()

    def follow(
        self, exchange: Exchange, presumed: Sequence[str], find: Find, holds: Holds
    ) -> tuple[Conversation, list[TurnLink]]:
        """The exchange's conversation, and the links to store. Raises NotYet.

        `presumed` is its key under each secret: from its id, or else as if its history were whole.
        """
        search = _Search(self, exchange, presumed, find, holds)
        with self._lock:
            return search.run()


class _Search:
    """For one exchange."""

    def __init__(
        self, follower: Follower, exchange: Exchange, presumed: Sequence[str], find: Find, holds: Holds
    ) -> None:
        self._follower = follower
        self._exchange = exchange
        self._given_id = exchange.context.conversation_id
        self._history = History(exchange)
        self._presumed = presumed
        self._families = tuple(key[:FAMILY] for key in presumed)
        self._find, self._holds = find, holds
        self._to_store: list[TurnLink] = []

    def run(self) -> tuple[Conversation, list[TurnLink]]:
        history = self._history
        place, steps = self._recalled()
        if missed := place < history.last:
            place, steps = self._looked_up(place) or (place, steps)
            self._wait_if_unsure(steps)
        step = _likeliest(steps, history, place)
        found = self._conversation(step, steps, place)
        if step and place == history.last:
            self._note_next(self._remember(step), found.key)
        elif not history.is_opening and place < history.last and (step or not steps):
            # We never gave this answer: it is an example, or another replica's, or its question was reworded.
            self._note_next(self._leave(history.last, found, step, answered=int(bool(step))), found.key)
        if self._exchange.context.opted_out and not history.is_opening and place < history.asked:
            self._leave(history.asked, found, step, answered=0)  # Its answer may never be whole.
        if history.end > history.asked:
            found = self._note_answer(found, step)
        return found._replace(missed=missed), [] if self._given_id and not found.trimmed else self._to_store

    def _recalled(self) -> tuple[int, list[_Step]]:
        """The latest place that steps in memory fit, and those that fit it best."""
        history = self._history
        for place in history.places():
            exact, fits = history.exact(place), []
            for step in self._follower.steps.get(exact[:2], ()):
                if step.link.turn < history.replies[place]:
                    continue
                pairs = enumerate(zip(exact, step.exact, strict=False))
                if (agreed := next((at for at, (ours, its) in pairs if ours != its), None)) is None:
                    fits.append(((min(len(exact), len(step.exact)), True), step))
                elif not step.next and sum(map(len, history.texts(place, agreed))) >= _TELLING_CHARACTERS:
                    fits.append(((agreed, False), step))
            best = max((fit for fit, _ in fits), default=None)
            steps = [step for fit, step in fits if fit == best]
            # An answer alone may be a greeting that opens many conversations.
            greets = place == history.replies[place] == 1
            if steps and not (greets and (steps[1:] or steps[0].next.keys() - {history.question_after(1)})):
                return place, steps
        return 0, []

    def _looked_up(self, after: int) -> tuple[int, list[_Step]] | None:
        history = self._history
        for place in (each for each in history.places()[:5] if each > after):
            found, replies = self._stored(place), history.replies[place]
            links = [link for link, _ in found if link.conversation.startswith(self._families)]
            if not links and len(found) < MOST_FOUND:
                tells = sum(map(len, history.blurs(place))) >= _TELLING_WORDS
                # Were this all of the link's history, it would have that conversation's opening.
                least = replies + (not history.replies[1])
                links = [link for link, recent in found if (recent or tells) and link.turn >= least]
                if place == replies == 1 and not (tells and len(links) == 1):
                    continue
            if links:
                return place, [_Step(link, history.exact(place)) for link in self._told_apart(links, place)]
        return None

    def _told_apart(self, links: list[TurnLink], place: int) -> list[TurnLink]:
        """Where blurred words fit several, stored traces may show which it is. A withheld one stays."""
        if not 1 < len(links) <= _MOST_COMPARED or all(map(self._is_sealed, links)):
            return links
        held = [None if link.withheld else self._holds(link, self._history.messages(place)) for link in links]
        return [link for link, its in zip(links, held, strict=True) if its is not False or not any(held)]

    def _stored(self, place: int) -> list[tuple[TurnLink, bool]]:
        seal = self._seal(place) if place > 1 else 0
        trails = (self._history.trail(keyed, place) for keyed in self._follower.keyed.all)
        return [each for trail in trails for each in self._find(trail, seal)]

    def _wait_if_unsure(self, steps: list[_Step]) -> None:
        """For the link that fits better, or for the turn before, if that is waiting."""
        follower, left, now = self._follower, _LINK_SECONDS - self._exchange.age, time.monotonic()
        if not self._exchange.call or self._exchange.context.opted_out or self._given_id:
            return
        unsure = (
            each.link.conversation not in self._presumed and not self._is_sealed(each.link) for each in steps
        )
        if left > 0 and any(unsure):
            follower.waiting_until = max(follower.waiting_until, now + left + 0.5)
            raise NotYet
        if not steps and now < follower.waiting_until and left > -_LINK_SECONDS:
            raise NotYet

    def _conversation(self, step: _Step | None, steps: list[_Step], place: int) -> Conversation:
        key, aliases, kin = self._presumed[0], set(self._presumed), None
        if step and not self._given_id:
            key = self._key_after(step, place)
            if key not in aliases and key.startswith(self._families):
                aliases = set()  # It has parted from the conversation that has the opening's key.
            if key != step.link.conversation:
                kin = step.as_kin()
                if key not in step.next.values():  # It may be a repeat of one that was erased.
                    repeats = (link.conversation for link, _ in self._stored(self._history.end))
                    aliases.update(each for each in repeats if each[:FAMILY] == key[:FAMILY])
        elif steps and not self._given_id:  # It may be any of them, so whatever bars one bars it.
            key, aliases = _parted(key), aliases.union(each.link.conversation for each in steps)
        trimmed = step.link.turn - self._history.replies[place] if step else 0
        return Conversation(key, self._given_id, max(trimmed, 0), tuple(aliases - {key}), kin)

    def _key_after(self, step: _Step, place: int) -> str:
        """The first to go on from a step keeps its conversation, and so does an edit. A stranger parts."""
        question = self._history.question_after(place)
        if step.spare and step.link.continued:
            *step.spare, key = step.spare
            return key
        if question in step.next:
            return step.next[question]
        if step.opens and not step.next:
            self._catch_up(step)
        shared = step.is_common or (not step.link.answered and place == self._history.last)
        parts = question is not None and step.link.continued and shared
        return _parted(step.link.conversation) if parts else step.link.conversation

    def _catch_up(self, step: _Step) -> None:
        """Others may have opened alike before this process started, or on another."""
        ours = step.link
        for link in (link for link, _ in self._find(ours.trail, 0) if link[:3] == ours[:3]):
            step.link = ours._replace(
                at=min(link.at, ours.at),
                withheld=link.withheld or ours.withheld,
                answered=max(link.answered, ours.answered, 1 + (link.at < ours.at)),
                continued=max(link.continued, ours.continued),
            )

    def _note_next(self, step: _Step, key: str) -> None:
        if (question := self._history.question_after(self._history.last)) is None or question in step.next:
            return
        step.next[question] = key
        if len(step.next) > _MOST_NEXT:
            del step.next[next(iter(step.next))]
        step.link = step.link._replace(continued=step.link.continued + 1)
        if step.opens or step.link.answered != 1 or step.link.turn == 1:  # No other can be shared.
            self._to_store.append(step.link._replace(answered=0, continued=1))

    def _note_answer(self, found: Conversation, before: _Step | None) -> Conversation:
        exchange, exact = self._exchange, self._history.exact(self._history.end)
        steps = self._follower.steps.get(exact[:2], ())
        alike = (each for each in steps if (each.exact, each.link.conversation) == (exact, found.key))
        if step := next(alike, None):
            others = int(step.opens or bool(before and before.is_common))  # Else it is only a retry.
            withheld = exchange.context.opted_out or any(its.link.withheld for its in (step, before) if its)
            step.link = step.link._replace(answered=step.link.answered + others, withheld=withheld)
            self._to_store.append(step.link._replace(answered=others, continued=0))
        else:
            step = self._leave(self._history.end, found, before, answered=1)
        # Where the provider holds the history, the next turn names this one, so alike ones part at once.
        if step.opens and exchange.prompt.stored and not (self._given_id or exchange.context.opted_out):
            self._catch_up(step)
            if step.is_common:
                found = Conversation(_parted(found.key), kin=step.as_kin())
                step.spare = [*step.spare[1 - _MOST_NEXT :], found.key]
        return found

    def _leave(self, place: int, found: Conversation, before: _Step | None, answered: int) -> _Step:
        exchange, history = self._exchange, self._history
        link = TurnLink(
            history.trail(self._follower.keyed, place),
            exchange.source,
            found.key,
            found.trimmed + history.replies[place],
            before.link.at if before else nextafter(exchange.started_at, 0),  # Before its own opt-out.
            bool(before and before.link.withheld) or (exchange.context.opted_out and place > history.last),
            answered,
            seal=self._seal(place),
        )
        self._to_store.append(link)
        return self._remember(_Step(link, history.exact(place), history.is_opening and not before))

    def _remember(self, step: _Step) -> _Step:
        steps = self._follower.steps
        for start in {step.exact[:1], step.exact[:2]}:  # A window may begin with its last run.
            others = [each for each in steps.get(start, ())[1 - _MOST_ALIKE :] if each is not step]
            steps[start] = [*others, step]
        return step

    def _seal(self, place: int) -> int:
        digest = self._follower.sealer.hex("seal", *self._history.texts(place, 2))
        return self._follower.sealer_id << 32 | int(digest[:8], 16)

    def _is_sealed(self, link: TurnLink) -> bool:
        return link.seal >> 32 == self._follower.sealer_id


def _likeliest(steps: list[_Step], history: History, place: int) -> _Step | None:
    """One whose whole history this is, else one that nobody has gone on from. None if that leaves several."""
    for some in (
        [each for each in steps if each.link.turn == history.replies[place] and each.link.answered],
        [each for each in steps if not each.next],
        [each for each in steps if history.question_after(place) in each.next],
        steps,
    ):
        if some:
            return some[-1] if len({each.link.conversation for each in some}) == 1 else None
    return None


def _parted(key: str) -> str:
    """Random, since a hash of what differs could give a short value away."""
    return key[:FAMILY] + "".join(chr(97 + byte % 16) for byte in secrets.token_bytes(len(key) - FAMILY))
