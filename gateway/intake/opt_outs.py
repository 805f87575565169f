"""An opt-out's tombstones, left as soon as its request is seen. Nothing here waits for the store."""

from collections.abc import Callable

from gateway.core.call import Call
from gateway.core.keyed import Keyed
from gateway.core.recent import Recent
from gateway.core.tombstone import Change, Tombstone, TurnLink, opted_out, opted_out_until
from gateway.core.trace import Subject
from gateway.core.values import DAY
from gateway.intake.exchange import Exchange
from gateway.intake.history import History
from gateway.intake.keys import Opening, response_keys
from gateway.intake.reading import salvage

#: The serving process reads no more of a request than this, which takes it about a millisecond.
_PRESUMED_BYTES = 256 << 10


def presumed(notice: Call, keyed: Keyed) -> Change:
    """What bars the conversation, and perhaps those that open alike, from its request alone."""
    exchange = salvage(notice._replace(request=notice.request[:_PRESUMED_BYTES]), 4 * _PRESUMED_BYTES)
    source, at, user = exchange.source, exchange.started_at, exchange.context.user
    placed = _named(exchange, keyed)
    if not _is_nameless(exchange):
        return Change(placed)
    opening = Opening.of(exchange.prompt.messages, None)
    asked = opening.unanswered(keyed, source, user)
    if not (key := opening.answered(keyed, asked)):
        return Change([*placed, opted_out(keyed, source, asked, at, at + DAY)])
    history = History(exchange)
    link = TurnLink(history.trail(keyed, history.end), source, key, history.replies[-1], at, withheld=True)
    return Change([*placed, opted_out(keyed, source, key, at)], links=[link])


class OptOuts:
    """For the one thread that takes calls in."""

    def __init__(self, keyed: Keyed) -> None:
        self._keyed = keyed
        #: For each first question that opted out, when its calls began that have had no whole answer.
        self._unanswered: Recent[frozenset[float]] = Recent()

    def noticed(self, exchange: Exchange, identify: Callable[[], Subject]) -> list[Tombstone]:
        keyed, source, at = self._keyed, exchange.source, exchange.started_at
        placed = _named(exchange, keyed)
        if not _is_nameless(exchange):
            return placed
        opening = Opening.of(exchange.prompt.messages, None)
        if opening.reply is not None:
            return [*placed, opted_out(keyed, source, identify().conversation, at)]
        asked = opening.unanswered(keyed, source, exchange.context.user)
        calls = self._unanswered.get(asked) or frozenset()
        calls = (calls if max(calls, default=0) + DAY > at else frozenset()) | {at}
        self._unanswered.put(asked, calls)
        return [*placed, self._for_a_day(source, asked, calls)]

    def ended(self, subject: Subject) -> Change:
        """Bars the conversation itself. The question's tombstone goes, since it bars strangers too."""
        source, conversation, _, at, ended_at, *_ = subject
        if conversation in subject.openings:  # There was no whole answer.
            return Change([])
        lifted, placed = [], [opted_out(self._keyed, source, conversation, at)]
        for asked in subject.openings[:1]:
            if at in (calls := self._unanswered.get(asked) or frozenset()):
                self._unanswered.put(asked, calls - {at})
                lifted.append(self._for_a_day(source, asked, calls))
                placed += [self._for_a_day(source, asked, calls - {at})] if len(calls) > 1 else []
                # A turn that began meanwhile holds only a part of the answer, and so has another key.
                placed.append(opted_out_until(self._keyed, source, asked, ended_at))
        return Change(placed, lifted)

    def _for_a_day(self, source: str, key: str, calls: frozenset[float]) -> Tombstone:
        return opted_out(self._keyed, source, key, min(calls), max(calls) + DAY)


def _named(exchange: Exchange, keyed: Keyed) -> list[Tombstone]:
    source, at = exchange.source, exchange.started_at
    parents = response_keys(keyed, source, exchange.prompt.parent_id)
    placed = [opted_out(keyed, source, key, at) for key in parents[:1]]
    if given_id := exchange.context.conversation_id:
        placed.append(opted_out(keyed, source, keyed.conversation(given_id), at))
    # Its id or its user may be in the part that is missing.
    if exchange.context.partial or (exchange.unread and not given_id):
        anyones = Opening.of(exchange.prompt.messages, None).of_anyone(keyed, source)
        placed += [opted_out(keyed, source, key, at, at + DAY) for key in anyones[-1:]]
    return placed


def _is_nameless(exchange: Exchange) -> bool:
    is_named = exchange.context.conversation_id or exchange.prompt.parent_id
    return bool(exchange.prompt.messages) and not is_named
