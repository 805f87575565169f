"""From a loop to rows, with a count of what was left out and why.

It takes two passes, since a row depends on other conversations: on how its question was judged there, on
which side of the holdout they are, and on which of its values are the app's own.
"""

import gc
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from gateway.core.errors import UserError
from gateway.datasets import frozen, reading, shapes
from gateway.datasets.conversations import Conversation
from gateway.datasets.holdout import Holdout, is_held
from gateway.datasets.options import Options, Reason, Report
from gateway.datasets.overlap import Overlap
from gateway.datasets.rivals import Rival, may_pair
from gateway.datasets.rows import LeftOut, RowPicker
from gateway.datasets.spool import Spool
from gateway.datasets.surrogates.cast import Cast
from gateway.datasets.verdicts import Verdicts
from gateway.delivery.backend import Backend
from gateway.loop.embedded.datasets import in_a_benchmark
from gateway.store import audit

_TRIES = 3
_CHECKED_BYTES = 1 << 20
_TEACHES_PLACEHOLDERS = "Targets hold placeholders, which a model would learn. Use --values surrogates."
_NOTHING_HELD = "No row is held out: the newest conversations give none, or all ask the same."

#: Told what is being done, with how many of how many traces.
Progress = Callable[[str, int, int], None]


@contextmanager
def prepare(
    backend: Backend, options: Options, progress: Progress = lambda *_: None, *, to_freeze: bool = False
) -> Iterator["Export"]:
    """Every row is made before any is given. If an erasure or a rescan ends meanwhile, it starts again."""
    gc.set_threshold(20_000)  # It has its process to itself, and makes many objects but few cycles.
    try:
        for tries_left in reversed(range(_TRIES)):
            with closing(Spool()) as spool:
                export = Export(backend, options, spool, to_freeze)
                export.make(progress)
                try:
                    export.watch.check()
                except audit.Overtaken:
                    if tries_left:
                        continue
                    raise
                yield export
                return
    except sqlite3.OperationalError as error:
        fix = "Set TMPDIR to a folder with room for the whole export."
        raise UserError(f"The export's temporary file can't be written ({error}). {fix}") from None


def watched(lines: Iterable[tuple[str, bytes]], watch: audit.Watch) -> Iterator[tuple[str, bytes]]:
    """Looks for an erasure before each stretch of lines, and after the last."""
    unchecked = _CHECKED_BYTES
    for each in lines:
        if (unchecked := unchecked + len(each[1])) > _CHECKED_BYTES:
            watch.check()
            unchecked = 0
        yield each
    watch.check()


class Export:
    def __init__(self, backend: Backend, options: Options, spool: Spool, to_freeze: bool) -> None:
        self.report, self.spool, self.watch = Report(), spool, audit.Watch(backend.store)
        self._backend, self._options, self._to_freeze = backend, options, to_freeze
        self._holdout = Holdout(spool.db, options.holdout) if options.holdout else None
        self._casting = frozen.casting_for(backend, spool.db) if options.values == "surrogates" else None
        with backend.store.read() as db:
            self._benchmarked = Overlap(db, in_a_benchmark())

    def lines(self, *, held: bool) -> Iterator[tuple[str, bytes]]:
        """Of the training rows or the held-out ones, each with its trace's id. May raise audit.Overtaken."""
        return watched((row[:2] for row in self.spool.rows(held=held)), self.watch)

    def make(self, progress: Progress) -> None:
        options, report, spool = self._options, self.report, self.spool
        selected = reading.total(self._backend.loop, options.filters)
        read = self._survey(lambda done: progress("Read", done, max(selected, done)))
        for number, conversation in spool.conversations():
            self._add_rows(number, conversation)
            report.traces += len(conversation.selected)
            progress("Turned into rows", report.traces, read)
        spool.fold()
        if options.sample:
            spool.sample(options.sample)
        report.rows, report.held_out = spool.count(held=False), spool.count(held=True)
        report.left_out = spool.left_out()
        if selected > read and not options.unreviewed:
            report.traces = selected
            report.left_out[Reason.UNREVIEWED] += selected - read
        if self._holdout and report.rows and not report.held_out:
            report.warnings.append(_NOTHING_HELD)

    def _survey(self, progress: Callable[[int], None]) -> int:
        """Counts the selected traces that it reads."""
        options, count = self._options, 0
        every = reading.conversations(self._backend, options.filters, options.lowest_rank, options.unreviewed)
        for conversation in every:
            if selected := len(conversation.selected):
                if self._casting:
                    self._casting.survey(conversation)
                number = self.spool.add(conversation, with_rivals=options.method == "dpo")
                self._benchmarked.survey(conversation)
                if self._holdout:
                    self._holdout.survey(number, conversation)
                progress(count := count + selected)
        if self._holdout:
            self._holdout.split()
        return count

    def _add_rows(self, number: int, conversation: Conversation) -> None:
        options, spool = self._options, self.spool
        if self._benchmarked.holds(conversation):
            for trace in conversation.selected:
                spool.leave_out(trace, Reason.IN_BENCHMARK)
            return
        rivals = dict(self._rivals(conversation) if options.method == "dpo" else ())
        cast = self._casting.cast(conversation) if self._casting else Cast()
        shaper = shapes.Shaper(options, cast.fill)
        questions = self._holdout.questions_if_held(number, conversation) if self._holdout else None
        picker = RowPicker(options, Verdicts(conversation, spool.verdict_on), cast.flaw, rivals)
        for made in picker.pick(conversation):
            if isinstance(made, LeftOut):
                spool.leave_out(*made)
            elif isinstance(held := questions is not None and is_held(made, questions), Reason):
                spool.leave_out(made.trace, held)
            else:
                row, parts = made.row, frozen.parts_of(conversation, made, cast) if self._to_freeze else None
                spool.add_row(made, shapes.line(shaper.shaped(row)), parts, held=held)
                targets = (row.messages[at] for at in row.targets if row.good)
                if not self._casting and any(said.placeholders for said in targets):
                    self.report.warnings = [_TEACHES_PLACEHOLDERS]

    def _rivals(self, conversation: Conversation) -> Iterator[tuple[str, Rival]]:
        for trace in filter(may_pair, conversation.selected):
            if rival := self.spool.rival_of(trace.best, self._options.lowest_rank):
                yield trace.id, rival.moved_to(conversation, trace)
