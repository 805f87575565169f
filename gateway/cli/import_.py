"""`loop-gateway import`."""

import argparse
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing

from gateway.capturing.pipeline import Pipeline
from gateway.cli.progress import progress_line
from gateway.cli.shared import backend_from, command_line, counted, print_json, say, source
from gateway.core.errors import Refusal, UserError
from gateway.core.keyed import hashed_conversation_id
from gateway.core.values import Json, iso
from gateway.datasets.importing.faults import Fault, listing, shown
from gateway.datasets.importing.fields import NAMES
from gateway.datasets.importing.files import NAME_THE_COLUMNS
from gateway.datasets.importing.importer import Importer, bounds_of
from gateway.datasets.importing.outcomes import IMPORTED, PRESENT, READY, Outcome, read
from gateway.datasets.importing.reading import Reading
from gateway.datasets.importing.rows import Entry
from gateway.delivery.backend import Backend
from gateway.redacting.redactors import Redactors
from redaction import RedactionError

_MOST_NAMED, _MOST_UNREAD = 20, 200
#: A file of nothing but these is in no form that we know.
_STRANGE = {Fault.NOT_JSON, Fault.NOT_AN_OBJECT, Fault.NOT_A_CONVERSATION, Fault.CUT_SHORT}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, kinds = parser.add_argument, "JSONL, JSON, CSV or Parquet, gzipped or not; - for standard input"
    column = f"read a field from this column, or from none if NAME is empty. Fields: {', '.join(NAMES)}"
    add("files", metavar="FILE", nargs="+", help=kinds)
    add("--source", metavar="S", type=source, help="it must have consent; default: the default source")
    add("--dry-run", action="store_true", help="say what is recognised and show a row, storing nothing")
    add("--column", metavar="FIELD=NAME", type=_column, action="append", default=[], help=column)


def _column(text: str) -> tuple[str, str]:
    given, equals, name = text.partition("=")
    field = next((each for each, names in NAMES.items() if given.strip().lower() in (each, *names)), None)
    if not field or not equals:
        raise argparse.ArgumentTypeError(f"write FIELD=NAME, where FIELD is one of {', '.join(NAMES)}")
    return field, name.strip()


class _Report:
    def __init__(self) -> None:
        self.results: Counter[str] = Counter()
        self.faults: Counter[Fault] = Counter()
        self.kinds: Counter[str] = Counter()
        self.unread: Counter[str] = Counter()
        self.named: list[tuple[str, Fault]] = []
        #: The first row that could be read.
        self.first: Entry | None = None

    @property
    def rows(self) -> int:
        return self.results.total() + self.faults.total()

    def add(self, outcome: Outcome) -> None:
        record, result = outcome.record, outcome.result
        if isinstance(result, Refusal):
            place = record.place[0].upper() + record.place[1:]
            raise UserError(f"{place} could not be redacted. {result} Run this again to go on.")
        self.first = self.first or outcome.entry
        if result not in _STRANGE or record.kind != "rows":
            self.kinds[record.kind] += 1
        for name in sorted(set(map(shown, outcome.unread))):
            self.unread[name if name in self.unread or len(self.unread) < _MOST_UNREAD else "(others)"] += 1
        if not isinstance(result, Fault):
            self.results[result] += 1
            return
        self.faults[result] += 1
        if not result.is_usual and self.faults[result] <= _MOST_NAMED:
            self.named.append((record.place, result))

    def why_not_understood(self, names: list[str]) -> str | None:
        """A file of which nothing can be read gets one message, and not one for each line."""
        if self.first:
            return None
        if not self.faults:
            return "There are no rows in it, so nothing was imported."
        if not self.kinds and names:
            rows = counted(self.rows, "row")
            return f"It has {rows}, but no conversation. Its fields are: {listing(names)}. {NAME_THE_COLUMNS}"
        if not self.kinds:
            return "It starts like JSON, but no row of it is a valid JSON object. Give one object a line."
        commonest = max(self.faults, key=lambda each: (each is not Fault.NOT_A_CHAT, self.faults[each]))
        if commonest.is_usual or commonest is Fault.NO_REQUEST:
            return f"It looks like {' and '.join(self.kinds)}, but no row can be imported. {commonest.value}"
        return None

    def show(self, args: argparse.Namespace, example: Json | None) -> int:
        left_out = {fault: count for fault, count in self.faults.most_common() if fault.is_usual}
        bad = self.faults - Counter(left_out)
        good = {name: self.results[name] for name in ((READY,) if args.dry_run else (IMPORTED, PRESENT))}
        totals = {"rows": self.rows, **good, "bad_rows": bad.total()}
        for place, fault in self.named:
            say(f"{place}: {fault.value}")
        for fault, count in bad.items():
            if count > _MOST_NAMED:
                say(f"and {count - _MOST_NAMED:,} more: {fault.value}")
        if args.json:
            codes = {fault.code: count for fault, count in left_out.items()}
            found = {"left_out": codes, "recognised": self.kinds, "not_read": self.unread}
            print_json(totals | found | ({"example": example} if example else {}))
        else:
            print(f"Recognised: {_with_counts(self.kinds.items())}.")
            words = "Would import: {:,}" if args.dry_run else "Imported: {:,}. Already there: {:,}"
            print(f"Rows: {{:,}}. {words}. Bad: {{:,}}.".format(*totals.values()))
            if example:
                print("Nothing was stored. The first row, redacted:")
                print_json(example)
        for why, count in left_out.items():
            warning = "Warning: " * (why is Fault.PAST_RETENTION)
            say(f"{warning}{count:,} left out as {why.code}. {why.value}")
        if self.unread:
            names = _with_counts(self.unread.most_common())
            say(f"Not read, with the number of rows: {names}. To read one, see `--column`.")
        return 1 if bad else 0


def run(args: argparse.Namespace) -> int:
    """Exits with 1 if a row was bad. The good ones are imported all the same."""
    report, example = _Report(), None
    with backend_from(args) as backend, progress_line() as show, ExitStack() as opened:
        name, bounds = args.source or backend.config.default_source, bounds_of(backend.config)
        reading, consent = Reading(args.files, dict(args.column), bounds), backend.loop.consent(name)
        records = reading.rows()
        if args.dry_run:
            outcomes = read(records, bounds, consent.retention_days)
        else:
            pipeline = opened.enter_context(closing(Pipeline(backend.config)))
            outcomes = Importer(backend, pipeline, name, {}).run(records)
        try:
            for outcome in outcomes:
                report.add(outcome)
                show(f"Rows read: {report.rows:,}. Imported: {report.results[IMPORTED]:,}.")
        except UserError as error:
            if done := report.results[IMPORTED]:
                raise UserError(f"{error} {counted(done, 'row')} came in before that.") from None
            raise
        if args.dry_run and report.first:
            example = _redacted(backend, name, report.first)
            if not consent.enabled:
                say(f"{name} has no consent yet. Give it with: {command_line(args, f'consent on {name}')}")
        if backend.remote and not args.dry_run:
            say("A hosted loop doesn't say which rows it had already. It keeps each once.")
    if why := report.why_not_understood(reading.names):
        raise UserError(why)
    return report.show(args, example)


def _redacted(backend: Backend, name: str, entry: Entry) -> Json:
    keyed, seconds = backend.store.keyed, backend.config.limits.redaction_seconds
    redactors = Redactors.loaded(backend.config, keyed.secret)
    redactors.learn_missed(backend.store)
    messages = [*entry.messages, *filter(None, [entry.answer])]
    beside = {field: getattr(entry, field) for field in ("tools", "feedback", "ground_truth", "model")}
    try:
        redacted = redactors.full(name).session().redact_messages(messages, beside=beside, timeout=seconds)
    except RedactionError as error:
        raise UserError(str(error)) from None
    key = keyed.conversation(entry.conversation_id)
    row = {
        "messages": redacted.messages,
        **redacted.beside,
        "user": entry.user and keyed.user_label(entry.user),
        "conversation_id": entry.conversation_id and hashed_conversation_id(key),
        "created_at": entry.created_at and iso(entry.created_at),
    }
    return {field: value for field, value in row.items() if value}


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts)
