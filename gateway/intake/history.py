"""An exchange's history as runs, each the messages that one side sent in a row, and their digests."""

import re
import zlib
from itertools import accumulate, groupby

from gateway.core.keyed import Keyed
from gateway.intake.exchange import Exchange
from gateway.intake.keys import is_reply, spoken, squeezed, text_of
from gateway.wire import Message

_EXACT_RUNS, _TRAIL_RUNS = 12, 4
_RUN_DIGITS = 10
_EDGE = 150
# Chinese, Japanese and Korean count by the character.
_WORD = re.compile(r"[^\s\u2e80-\ud7ff]+|[\u2e80-\ud7ff]")


class History:
    """A place in it is a number of runs."""

    def __init__(self, exchange: Exchange) -> None:
        answer = exchange.answer if exchange.answer and not exchange.answer.postponed else None
        turns = spoken(exchange.prompt.messages, answer)
        runs = [(replies, list(run)) for replies, run in groupby(turns, is_reply)]
        #: The places after its answer, after its question, and after the last answer that it resends.
        self.end = len(runs)
        self.asked = self.end - bool(answer)
        self.last = max(self.asked - (not runs[self.asked - 1][0]), 0) if runs else 0
        self.is_opening = self.last < 2
        #: The number of answers before each place.
        self.replies = [0, *accumulate(replies for replies, _ in runs)]
        self._exchange, self._runs = exchange, runs
        self._first = max(self.end - _EXACT_RUNS, 0)
        self._spaced = [text_of(run) for _, run in runs[self._first :]]
        newest = zip(runs[self._first :], self._spaced, strict=True)
        self._texts = [squeezed(text) if replies else text.strip() for (replies, _), text in newest]
        whose = exchange.context.conversation_id or exchange.context.user or exchange.user_label
        self._exact = [hash((exchange.source, whose, text)) for text in self._texts]

    def places(self) -> range:
        """Where an earlier turn may have ended, the latest first. A first question alone is anybody's."""
        return range(self.asked if self.last else 0, self._first and self._first + _TRAIL_RUNS - 1, -1)

    def texts(self, place: int, runs: int) -> list[str]:
        return self._texts[: place - self._first][-runs:]

    def exact(self, place: int) -> tuple[int, ...]:
        """Digests of the runs before it, newest first. They are for this process's memory only."""
        return tuple(reversed(self._exact[: place - self._first]))

    def question_after(self, place: int) -> int | None:
        return self._exact[place - self._first] if place < self.asked else None

    def messages(self, place: int) -> list[Message]:
        """Those that its trail is made of."""
        return [message for _, run in self._runs[:place][-_TRAIL_RUNS:] for message in run]

    def blurs(self, place: int) -> list[bytes]:
        return [_blurred(text) for text in self._spaced[: place - self._first][: -_TRAIL_RUNS - 1 : -1]]

    def trail(self, keyed: Keyed, place: int) -> str:
        """As in a TurnLink."""
        exchange, context = self._exchange, self._exchange.context
        user = keyed.user_label(context.user) if context.user else exchange.user_label or ""
        whose = keyed.conversation(context.conversation_id) if context.conversation_id else user
        digests = (keyed.hex("run", exchange.source, whose, each.decode()) for each in self.blurs(place))
        return "".join(each[:_RUN_DIGITS] for each in digests)


def _blurred(text: str) -> bytes:
    """Two bits for each word near either end.

    A stored trace shows all of a message but its values, and the secret may lie beside it. So an exact hash
    would let a PIN be guessed back, whereas a quarter of all PINs fit these bits.
    """
    words = _WORD.findall(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} {text[-_EDGE:]}")
    return bytes([zlib.crc32(word.encode("utf-8", "surrogatepass")) % 1021 & 3 for word in words])
