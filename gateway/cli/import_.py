"""`loop-gateway import`."""

import argparse
import sys
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from gateway import wire
from gateway.capturing.pipeline import Pipeline
from gateway.cli.progress import progress_line
from gateway.cli.shared import backend_from, command_line, counted, print_json, printable, source
from gateway.core.errors import Refusal, UserError
from gateway.core.values import DAY, iso
from gateway.datasets.importing import Fault, Given, Importer
from gateway.datasets.importing.faults import BadRow, listing, shown
from gateway.datasets.importing.fields import NAMES
from gateway.datasets.importing.files import NAME_THE_COLUMNS
from gateway.datasets.importing.importer import EXPIRED, IMPORTED, PRESENT, SENTENCES
from gateway.datasets.importing.logs import Record
from gateway.datasets.importing.reading import Reading
from gateway.datasets.importing.rows import Entry, entry_of
from gateway.delivery.backend import Backend
from gateway.redacting.redactors import Redactors
from redaction import RedactionError

_READY = "would_import"
_MOST_NAMED, _MOST_UNREAD = 20, 200
#: A file of nothing but these is in no form that we know.
_STRANGE = {Fault.NOT_JSON, Fault.NOT_AN_OBJECT, Fault.NOT_A_CONVERSATION, Fault.CUT_SHORT}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="JSONL, JSON, CSV or Parquet, gzipped or not; - for standard input",
    )
    parser.add_argument(
        "--source", metavar="S", type=source, help="it must have consent; default: the default source"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="say what is recognised and show a row, storing nothing"
    )
    parser.add_argument(
        "--column",
        metavar="FIELD=NAME",
        type=_column,
        action="append",
        default=[],
        help=f"read a field from this column, or from none if NAME is empty. Fields: {', '.join(NAMES)}",
    )


def _column(text: str) -> tuple[str, str]:
    given, equals, name = text.partition("=")
    field = next((each for each, names in NAMES.items() if given.strip().lower() in (each, *names)), None)
    if not field or not equals:
        raise argparse.ArgumentTypeError(f"write FIELD=NAME, where FIELD is one of {', '.join(NAMES)}")
    return field, name.strip()


class _Report:
    def __init__(self) -> None:
        self.results: Counter[str | Fault] = Counter()
        self.kinds: Counter[str] = Counter()
        self.unread: Counter[str] = Counter()
        self.named: list[tuple[str, Fault]] = []

    def add(self, record: Record, result: str | Fault, unread: Iterable[str]) -> None:
        self.results[result] += 1
        if result not in _STRANGE or record.kind != "rows":
            self.kinds[record.kind] += 1
        if not isinstance(result, Fault):
            for name in sorted({*map(shown, record.unread), *map(shown, unread)}):
                self.unread[
                    name if name in self.unread or len(self.unread) < _MOST_UNREAD else "(others)"
                ] += 1
        elif not result.is_usual and self.results[result] <= _MOST_NAMED:
            self.named.append((record.place, result))

    def check_understood(self, names: list[str]) -> None:
        """A file of which nothing can be read gets one message, and not one for each line."""
        faults = [each for each in self.results if isinstance(each, Fault)]
        if len(faults) < len(self.results):
            return
        rows = counted(self.results.total(), "row")
        if not faults:
            raise UserError("There are no rows in it, so nothing was imported.")
        if not self.kinds and names:
            raise UserError(
                f"It has {rows}, but no conversation. Its fields are: {listing(names)}. {NAME_THE_COLUMNS}"
            )
        commonest = max(faults, key=lambda each: (each is not Fault.NOT_A_CHAT, self.results[each]))
        if not self.kinds:
            raise UserError(
                "It starts like JSON, but no row of it is a valid JSON object. Give one object a line."
            )
        if commonest.is_usual or commonest is Fault.NO_REQUEST:
            raise UserError(
                f"It looks like {' and '.join(self.kinds)}, but no row can be imported. {commonest.value}"
            )

    def show(self, args: argparse.Namespace, example: Any) -> int:
        faults = {each: count for each, count in self.results.items() if isinstance(each, Fault)}
        good = (_READY,) if args.dry_run else (IMPORTED, PRESENT)
        bad = sum(count for each, count in faults.items() if not each.is_usual)
        totals = {
            "rows": self.results.total(),
            **{name: self.results[name] for name in good},
            "bad_rows": bad,
        }
        left_out = {
            (each.name.lower() if isinstance(each, Fault) else str(each)): (
                count,
                each.value if isinstance(each, Fault) else SENTENCES[each],
            )
            for each, count in self.results.most_common()
            if (each.is_usual if isinstance(each, Fault) else each not in good)
        }
        for place, fault in self.named:
            _warn(f"{place}: {fault.value}")
        for fault, count in faults.items():
            if count > _MOST_NAMED and not fault.is_usual:
                _warn(f"and {count - _MOST_NAMED:,} more: {fault.value}")
        if args.json:
            found = {"recognised": self.kinds, "not_read": self.unread} | (
                {"example": example} if example else {}
            )
            print_json(totals | {"left_out": {why: count for why, (count, _) in left_out.items()}} | found)
        else:
            print(f"Recognised: {', '.join(f'{kind} ({count:,})' for kind, count in self.kinds.items())}.")
            words = "Would import: {:,}" if args.dry_run else "Imported: {:,}. Already there: {:,}"
            print(f"Rows: {{:,}}. {words}. Bad: {{:,}}.".format(*totals.values()))
            if example:
                print("Nothing was stored. The first row, redacted:")
                print_json(example)
        for why, (count, sentence) in left_out.items():
            _warn(f"{'Warning: ' * (why == EXPIRED)}{count:,} left out as {why}. {sentence}")
        if self.unread:
            names = ", ".join(f"{name} ({count:,})" for name, count in self.unread.most_common())
            _warn(f"Not read, with the number of rows: {names}. To read one, see `--column`.")
        return 1 if bad else 0


def run(args: argparse.Namespace) -> int:
    """Exits with 1 if a row was bad. The good ones are imported all the same."""
    report, example = _Report(), None
    with backend_from(args) as backend, progress_line() as show:
        limits, name = backend.config.limits, args.source or backend.config.default_source
        bounds = wire.Bounds(limits.exchange_bytes, limits.json_depth, limits.event_bytes)
        reading = Reading(args.files, dict(args.column), bounds)
        first: list[Entry] = []
        rows = reading.rows()
        try:
            for each in (
                _tried(args, backend, name, rows, bounds, first)
                if args.dry_run
                else _imported(backend, name, rows)
            ):
                report.add(*each)
                show(f"Rows read: {report.results.total():,}. Imported: {report.results[IMPORTED]:,}.")
        except UserError as error:
            done = report.results[IMPORTED]
            raise UserError(
                f"{error} {counted(done, 'row')} came in before that." if done else str(error)
            ) from None
        example = _redacted(backend, name, first[0]) if first else None
        if backend.remote and not args.dry_run:
            _warn("A hosted loop doesn't say which rows it had already. It keeps each once.")
    report.check_understood(reading.names)
    return report.show(args, example)


_Result = tuple[Record, str | Fault, Iterable[str]]


def _imported(backend: Backend, name: str, rows: Iterable[Record]) -> Iterator[_Result]:
    waiting: deque[Record] = deque()

    def given() -> Iterator[Given]:
        for number, record in enumerate(rows):
            waiting.append(record)
            yield Given(number, record.row, record.identity, by_text=not record.identity)

    with closing(Pipeline(backend.config)) as pipeline:
        for outcome in Importer(backend, pipeline, name, {}).run(given()):
            record = waiting.popleft()
            if isinstance(outcome.result, Refusal):
                place = record.place[0].upper() + record.place[1:]
                raise UserError(f"{place} could not be redacted. {outcome.result} Run this again to go on.")
            yield record, outcome.result, outcome.unread


def _tried(
    args: argparse.Namespace,
    backend: Backend,
    name: str,
    rows: Iterable[Record],
    bounds: wire.Bounds,
    first: list[Entry],
) -> Iterator[_Result]:
    """Puts the first readable row into `first`."""
    consent = backend.loop.consent(name)
    oldest = time.time() - consent.retention_days * DAY
    for record in rows:
        try:
            if isinstance(record.row, BadRow):
                raise record.row
            entry = entry_of(record.row, bounds)
        except BadRow as bad:
            yield record, bad.fault, ()
        else:
            first[:] = first or [entry]
            yield record, EXPIRED if (entry.created_at or time.time()) < oldest else _READY, entry.unread
    if first and not consent.enabled:
        _warn(f"{name} has no consent yet. Give it with: {command_line(args, f'consent on {name}')}")


def _redacted(backend: Backend, name: str, entry: Entry) -> dict[str, Any]:
    keyed = backend.store.keyed
    redactors = Redactors.loaded(backend.config, keyed.secret)
    redactors.learn_missed(backend.store)
    beside = {
        "tools": entry.tools,
        "feedback": entry.feedback,
        "ground_truth": entry.ground_truth,
        "model": entry.model,
    }
    try:
        redacted = (
            redactors.full(name)
            .session()
            .redact_messages(
                [*entry.messages, *filter(None, [entry.answer])],
                beside=beside,
                timeout=backend.config.limits.redaction_seconds,
            )
        )
    except RedactionError as error:
        raise UserError(str(error)) from None
    row = {
        "messages": redacted.messages,
        **redacted.beside,
        "user": entry.user and keyed.user_label(entry.user),
        "conversation_id": entry.conversation_id and f"conv-{keyed.conversation(entry.conversation_id)}",
        "created_at": entry.created_at and iso(entry.created_at),
    }
    return {field: value for field, value in row.items() if value}


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)
