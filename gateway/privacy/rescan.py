"""Redacting what is stored once more: by today's rules, and for values that were missed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

from gateway import wire
from gateway.config import Config
from gateway.core.errors import UserError
from gateway.delivery import rewriting
from gateway.delivery.backend import Backend
from gateway.judging import queue
from gateway.loop.embedded.values import invalid
from gateway.privacy.erasure import wipe
from gateway.privacy.finding import Conversation
from gateway.redacting.redactors import Redactors
from gateway.redacting.rescanning import rescanned
from gateway.store import audit, missed
from gateway.store.texts import DEPTH
from redaction import KINDS, PLACEHOLDER, Missed, RedactionError

_MOST_VALUES = 10_000
#: Up to this many values are quicker to seek one by one than by their marks.
_FEW = 200
_short_letters = lru_cache(1 << 16)(Missed.letters)
#: Without these as keys and roles, no trace could be read or trained on.
_STRUCTURE = frozenset(
    """
    messages role system developer user assistant tool content iserror is error tools toolcalls calls call
    toolcallid id type function name arguments parameters properties description required strict object
    string remarks model modelversion version conversation conversationid metadata labels attributes parent
    correction groundtruth ground truth reason author
    """.split()  # noqa: SIM905
)
_HOSTED = (
    "The hosted loop can't be rewritten, so this reaches only later turns and what is still held here. "
    "To take text out of the loop, erase its conversation."
)
_NOWHERE = (
    "Not in the store so far, as whole words: value {}. It still goes from the turns that are on their "
    "way, and from later ones. If it is partly redacted, give the rest."
)


class Value(NamedTuple):
    """What is known of a value to remove, besides its mark."""

    line: int = 0
    kind: str = ""
    #: Raw, so only in memory. They let most of the store be ruled out quickly.
    letters: str = ""


@dataclass
class Outcome:
    #: Those that were read; for values alone, those that hold one.
    conversations: int = 0
    changed: int = 0
    #: What each value is taken for, in their order.
    kinds: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def values_of(secret: str, lines: Sequence[str], kind: str | None = None) -> dict[str, Value]:
    """By their marks. Without `kind`, each one's is guessed. Raises Refusal, which quotes none of them."""
    if len(lines) > _MOST_VALUES:
        raise invalid(f"Give at most {_MOST_VALUES:,} values at once.")
    if kind and kind not in (kinds := (*KINDS, "removed")):
        raise invalid(f"That is no kind of value. Write one of: {', '.join(kinds)}.")
    values: dict[str, Value] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            if PLACEHOLDER.search(line):
                raise ValueError("it holds a placeholder; give only the text beside that")
            value = Value(number, kind or Missed.kind_of(line), Missed.letters(line))
            if value.letters in _STRUCTURE:
                raise ValueError("every trace is built with this word")
            values.setdefault(Missed.mark(secret, line, value.kind), value)
        except ValueError as error:
            raise invalid(f"Value {number} can't be removed: {error}.") from None
    if not values:
        raise invalid("There is no value to remove. Give one on each line, as it stands in the text.")
    return values


class Rescan:
    """Of `everything`, or only of the conversations that hold a value."""

    def __init__(self, backend: Backend, values: Mapping[str, Value], *, everything: bool) -> None:
        self._backend = backend
        self._store = backend.store
        self._values = values
        self._everything = everything
        self._sought = Missed([each.secret for each in self._store.keyed.all], values)
        self._letters = [each.letters for each in values.values() if each.letters and len(values) <= _FEW]
        self._found: set[str] = set()
        self._read: set[Conversation] = set()
        self._changed: set[Conversation] = set()
        self._failed: set[Conversation] = set()

    def survey(self) -> Outcome:
        """Where the values are. Changes nothing."""
        return self._outcome(len(self._holding()))

    def run(self, who: str, progress: Callable[[int], None] = lambda done: None) -> Outcome:
        """Safe to repeat, and to run beside a gateway. Raises UserError if some text may be left."""
        facts = {"kind": "everything" if self._everything else "removal", "values": len(self._values)}
        with audit.recording(self._store, who, "rescan", **facts, marks=sorted(self._values)) as counts:
            try:
                self.sweep(progress)
            finally:
                counts["changed"] = len(self._changed)
            if not self._everything:
                with self._store.write() as db:
                    queue.note_removal(db, who, self._changed)
            wipe(self._store)  # Whatever changed this time: an earlier run may have been cut short.
        return self._outcome(len(self._read))

    def sweep(self, progress: Callable[[int], None] = lambda done: None) -> int:
        """The rewriting alone, with no entry in the audit log. Gives the number of conversations changed."""
        # First and alone: a turn that is committed after this is redacted again if it didn't know of them.
        with self._store.write(alone=True) as db:
            missed.add(db, self._values)
        holding = self._holding()
        self._rewrite(rewriting.conversations(self._store) if self._everything else holding, progress)
        if self._changed:
            audit.overtake(self._store)
        if holding:  # A set may have been built meanwhile, or a turn mended, from the text as it was.
            self._rewrite(self._holding() - self._failed, progress)
        if self._failed:
            failed = f"{len(self._failed):,} of {len(self._read):,} conversations, which are as they were"
            fix = "Raise `limits.redaction_seconds`, and run this again."
            raise UserError(f"The redactor failed on {failed}. {fix}")
        return len(self._changed)

    @cached_property
    def _redactors(self) -> Redactors:
        redactors = Redactors.loaded(self._backend.config, self._store.keyed.secret)
        redactors.learn_missed(self._store)
        return redactors

    def _rewrite(self, conversations: Iterable[Conversation], progress: Callable[[int], None]) -> None:
        config = self._backend.config
        for conversation in conversations:
            scrubber = self._redactors.scrubber(*conversation, config.limits.redaction_seconds)
            change = partial(rescanned, scrubber, config.reviewers)
            try:
                if rewriting.rewrite(self._store, *conversation, change):
                    self._changed.add(conversation)
            except RedactionError:
                self._failed.add(conversation)
            self._read.add(conversation)
            progress(len(self._read))

    def _holding(self) -> set[Conversation]:
        if not self._sought:
            return set()
        return set(filter(self._holds_a_value, rewriting.holding(self._store, self._may_hold)))

    def _may_hold(self, stored: bytes) -> bool:
        """Never wrongly false. The search index can be: it sees separators, and lacks tools and metadata."""
        text = " ".join(_strings(wire.loads(stored, DEPTH)))
        if not self._letters:
            return bool(self._sought.marks_in(text))
        letters = "".join(
            [_short_letters(word) if len(word) < 40 else Missed.letters(word) for word in text.split()]
        )
        return any(map(letters.__contains__, self._letters))

    def _holds_a_value(self, conversation: Conversation) -> bool:
        with self._store.read() as db:
            stored = rewriting.read(db, *conversation)
        found = self._sought.marks_in(PLACEHOLDER.sub("\0", "\0".join(_strings(stored))))
        self._found |= found
        return bool(found)

    def _outcome(self, conversations: int) -> Outcome:
        absent = sorted({value.line for mark, value in self._values.items() if mark not in self._found})
        numbers = ", ".join(map(str, absent[:20])) + ", ..." * (len(absent) > 20)
        cases = {_NOWHERE.format(numbers): absent, _HOSTED: self._backend.remote}
        notes = [note for note, applies in cases.items() if applies]
        kinds = [each.kind for each in self._values.values()]
        return Outcome(conversations, len(self._changed), kinds, notes)


def remove_marked(backend: Backend, marks: Iterable[str]) -> int:
    """For a removal that is repeated from the audit log. Gives the number of conversations changed."""
    return Rescan(backend, dict.fromkeys(marks, Value()), everything=False).sweep()


def with_config(config: Config, values: Mapping[str, Value], who: str | None, *, everything: bool) -> Outcome:
    """For a server to call in a subprocess. Without `who` it only surveys."""
    with Backend(config) as backend:
        rescan = Rescan(backend, values, everything=everything)
        return rescan.run(who) if who else rescan.survey()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
