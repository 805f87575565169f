"""Which traces of a conversation hold a turn's words. Each trace repeats the history before it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate, repeat
from typing import NamedTuple

from gateway.core.values import Json
from gateway.judging.case import answer_of
from gateway.privacy.finding import Known
from gateway.wire.jsonio import obj, objects

BodyOf = Callable[[Known], Json | None]

#: A text this long is also sought inside others, since some apps fold their history into one message.
_QUOTABLE = 24


class _Said(NamedTuple):
    role: str
    text: str


def other_speakers(trace: Json) -> list[int]:
    """The places of the user messages that came under another `name` than the last one."""
    places = obj(trace.get("metadata")).get("other_speakers")
    return places if isinstance(places, list) else []


def own_messages(trace: Json) -> list[Json]:
    """What is surely its user's: the last question and what followed, and what came under the same name."""
    messages, others = objects(trace.get("messages")), other_speakers(trace)
    asked = [at for at, each in enumerate(messages) if each.get("role") == "user" and at not in others]
    named = [messages[at] for at in asked[:-1]] if others else []
    return named + [each for each in messages[max(asked, default=0) :] if each.get("role") != "system"]


def strangers_openings(traces: list[Known], kin: Iterable[Json], body_of: BodyOf) -> set[str]:
    """The ids of those of a conversation's `traces` that are other people's.

    Callers without an id who open alike are filed together until they part, into its `kin`. Only words that
    these hold too can stay. Of openings that can't be told apart, one goes, and so does any with feedback.
    """
    if not (theirs := {each for body in kin for each in _running_hashes(_dialogue(body))}):
        return set()
    spared, gone, went_on = set[str](), set[int](), math.inf
    for trace in traces:
        if not (body := body_of(trace)):
            continue
        if theirs.isdisjoint(list(_running_hashes(_dialogue(body)))[-1:]):
            went_on = min(went_on, trace.at)
            continue
        asked = hash(str(body["messages"]))  # With the system prompt, which may be about its caller.
        if (gone and trace.at > went_on) or (asked in gone and not body.get("signals")):
            spared.add(trace.id)
        else:
            gone.add(0 if body.get("signals") else asked)
    return spared


class Selection:
    """The traces of one conversation that go with some turns: a user's message, and all up to the next."""

    def __init__(self, *, by_user: bool, spared: Collection[str] = ()) -> None:
        #: When each trace that goes was made, under each of its ids.
        self.going: dict[str, float] = {}
        #: By user label, those of other people.
        self.others: Counter[str] = Counter()
        self.staying = len(spared)
        self._by_user = by_user
        self._weighed = set(spared)
        #: When each text was first said.
        self._since: dict[str, float] = {}
        self._quoted_since: dict[str, float] = {}
        #: Hashes of dialogues: up to each turn's question, and up to each message that precedes them all.
        self._questions: set[int] = set()
        self._past: set[int] | None = None
        self._lost_since = math.inf

    def weigh(self, traces: list[Known], named: list[Known], body_of: BodyOf) -> None:
        """Those that are new since the last call. Both lists are oldest first."""
        users = {None, *(each.user for each in named)}
        if self._by_user and named:  # From then on, a turn with no user may be theirs.
            named = [each for each in traces if each.user in users and each.at >= named[0].at]
        for is_named, trace in (*zip(repeat(True), named), *zip(repeat(False), traces)):
            if trace.id in self._weighed:
                continue
            body, same_user = body_of(trace), trace.user in users
            self._weighed.add(trace.id)
            if is_named:
                self._add(body, trace.at)
            if is_named or self._is_held_by(body, trace.at, same_user=same_user):
                self.going |= dict.fromkeys(trace.ids, trace.at)
                self.others.update([str(trace.user)] if body and not same_user else ())
            else:
                self.staying += bool(body)

    def _add(self, trace: Json | None, at: float) -> None:
        """Without the trace, whatever came later must be taken to hold it."""
        if not trace or not (dialogue := _dialogue(trace)):
            self._lost_since = min(self._lost_since, at)
            return
        end = max((place + 1 for place, each in enumerate(dialogue) if each.role == "user"), default=0)
        start = end
        while start and dialogue[start - 1].role == "user":
            start -= 1
        hashes = list(_running_hashes(dialogue))
        self._questions.update(hashes[end - 1 : end])
        self._past = set(hashes[:start]) if self._past is None else self._past & set(hashes[:start])
        # A "yes" that was said before as well tells nothing, unless the turn has no words of its own.
        before = set(dialogue[:start])
        asked = set(dialogue[start:end]) - before or set(dialogue[start:end])
        for each in asked | (set(dialogue[end:]) - before):
            self._since.setdefault(each.text, at)
        # What came under their name may be in another's earlier request.
        if self._by_user and (others := other_speakers(trace)):
            spoken = [(place in others, _said(each)) for place, each in enumerate(objects(trace["messages"]))]
            own = {said for other, said in spoken if not other and said.role == "user"}
            self._since |= {each.text: -math.inf for each in own - {said for other, said in spoken if other}}
        self._since.pop("", None)
        self._quoted_since.clear()

    def _is_held_by(self, trace: Json | None, at: float, *, same_user: bool) -> bool:
        """Another user's trace that came earlier may ask the same, but those are their words."""
        if not trace or not (dialogue := _dialogue(trace)):
            return at >= min(self._lost_since, min(self._since.values(), default=math.inf))
        hashes = list(_running_hashes(dialogue))
        if hashes[-1] in (self._past or ()):  # Its answer is in the turns' history, whatever the clocks say.
            at = -math.inf
        if at >= self._lost_since or (same_user and not self._questions.isdisjoint(hashes)):
            return True
        history = dialogue[:-1] if "completion" in trace else dialogue
        return any(self._first_said(each.text) <= at for each in history)

    def _first_said(self, text: str) -> float:
        if text not in self._quoted_since:
            inside = (at for words, at in self._since.items() if len(words) >= _QUOTABLE and words in text)
            self._quoted_since[text] = min(self._since.get(text, math.inf), min(inside, default=math.inf))
        return self._quoted_since[text]


def _dialogue(trace: Json) -> list[_Said]:
    """Without the system prompt, which often holds a clock."""
    messages = [each for each in objects(trace.get("messages")) if each.get("role") != "system"]
    if messages and "completion" in trace:
        messages.append(answer_of(trace))
    return list(map(_said, messages))


def _said(message: Json) -> _Said:
    calls = [obj(call.get("function")).get("arguments") for call in objects(message.get("tool_calls"))]
    text = "\n".join(str(each).strip() for each in (message.get("content"), *calls) if each)
    return _Said(str(message.get("role")), text)


def _running_hashes(dialogue: list[_Said]) -> Iterator[int]:
    return accumulate(map(hash, dialogue), lambda so_far, each: hash((so_far, each)))
