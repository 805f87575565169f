"""`loop-gateway redact`: redacts a file or standard input to standard output."""

import argparse
import io
import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

from gateway.cli import score
from gateway.cli.progress import progress_line
from gateway.cli.shared import config_from, say
from gateway.core.errors import UserError
from gateway.redacting.policy import build_redactor
from redaction import ModelUnavailable, RedactedText, RedactionError, Redactor

#: UTF-16 whose first character is not ASCII, and that has no byte order mark, can't be told from UTF-8.
_WIDE = re.compile(r"(?:\0[ -~]){4}")
#: How zip (so also Office), older Office, PDF, gzip, zstd, xz and Parquet files begin.
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11", b"%PDF-", b"\x1f\x8b", b"\x28\xb5\x2f", b"\xfd7zXZ", b"PAR1\x15")
_QUIET_SECONDS = 2.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jsonl", action="store_true", help='read rows {"text"}, and write a row {"text", "spans"} for each')
    add("--score", action="store_true", help='read labelled rows {"text", "spans"}; print misses and recall')
    names = parser.add_mutually_exclusive_group()
    names.add_argument("--all-names", action="store_true", help="remove well-known people and characters too")
    names.add_argument("--no-names", action="store_true", help="leave people's names; needs no model")


def run(args: argparse.Namespace) -> None:
    with _open(args.file) as stream:
        redactor = _redactor(args)
        source, out = _decoded(stream), sys.stdout.buffer
        try:
            if args.score:
                _score(redactor, source).report(args)
            elif args.jsonl:
                for _, row in _rows(source, 'With --jsonl each line must look like {"text": "..."}.'):
                    out.write(_as_json(redactor.redact(row["text"])))
                    out.flush()
            else:
                result = _redact_document(redactor, source.read())
                as_it_came = source.encoding, source.errors or ""
                out.write(_as_json(result) if args.json else result.text.encode(*as_it_came))
        except RedactionError as error:
            raise UserError(f"{error} The rest of the input was not written.") from None
        except UnicodeError:
            raise UserError(f"The input only starts as {source.encoding}. Convert it to UTF-8.") from None


def _redactor(args: argparse.Namespace) -> Redactor:
    config = config_from(args)
    secret = config.secret.get_secret_value() if config.secret else None
    try:
        return build_redactor(config, names=not args.no_names, all_names=args.all_names, secret=secret)
    except ModelUnavailable as error:
        raise UserError(f"{error} Here, --no-names does that.") from None


def _open(path: str) -> io.BufferedReader:
    if path == "-":
        if sys.stdin.isatty():
            say("Reading standard input; end it with Ctrl-D, or name a file.")
        return open(sys.stdin.fileno(), "rb", closefd=False)
    try:
        return open(path, "rb")
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}. Name a text file, or pipe text in.") from None


def _decoded(stream: io.BufferedReader) -> TextIO:
    if stream.peek(8).startswith(_PACKED):  # It would come out looking redacted, and whole.
        raise UserError("The input is packed, like a PDF, a workbook or an archive. Save it as text first.")
    encoding = json.detect_encoding(stream.peek(4))
    # Bytes that are not UTF-8 pass through as they came.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    return io.TextIOWrapper(stream, encoding, errors, newline="\n")


def _score(redactor: Redactor, source: TextIO) -> score.Score:
    scored, fix = score.Score(), f"With --score each line must look like {score.ROW}."
    for number, row in _rows(source, fix):
        scored.add(number, row["text"], score.labels_of(row, number), redactor.redact(row["text"]).spans)
    if not scored.rows:
        raise UserError(f"There are no rows to score. {fix}")
    return scored


def _rows(source: TextIO, fix: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with progress_line(_QUIET_SECONDS) as show:
        for number, line in enumerate(source, 1):
            if not line.strip():
                continue
            try:
                row: Any = json.loads(line, parse_int=float)
            except (ValueError, RecursionError):
                raise UserError(f"Line {number} is not valid JSON. {fix}") from None
            if not isinstance(row, dict) or not isinstance(row.get("text"), str):
                raise UserError(f'Line {number} has no string under "text". {fix}')
            yield number, row
            show(f"Redacting: line {number:,}")


def _redact_document(redactor: Redactor, text: str) -> RedactedText:
    """Redact the text as one, so that JSON, tables and key blocks stay whole, and show that work goes on."""
    if _WIDE.search(text):
        raise UserError("The input holds UTF-16 or binary data, which can't be read. Convert it to UTF-8.")
    began, finished = time.monotonic(), threading.Event()

    def tick() -> None:
        while not finished.wait(0.5):
            show(f"Redacting: {len(text) / 1e6:.1f} million characters, {time.monotonic() - began:.0f} s")

    with progress_line(_QUIET_SECONDS) as show, ThreadPoolExecutor(1) as ticking:
        ticking.submit(tick)
        try:
            return redactor.redact(text)
        finally:
            finished.set()


def _as_json(result: RedactedText) -> bytes:
    row = {"text": result.text, "spans": [span.as_dict() for span in result.spans]}
    # A lone surrogate can only be written as an escape, and that one is also JSON's.
    return json.dumps(row, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"
