"""Where rows go, as JSONL or Parquet. A file or a stored object is written whole or not at all."""

import os
import re
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from gateway import wire
from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.store.texts import DEPTH

STANDARD_OUTPUT = "-"

_URL = re.compile(r"[A-Za-z][\w+.-]*://")
#: For each scheme, the module of its client and what installs that.
_STORAGE = {
    "s3": ("boto3", "'loop-gateway[s3]'"),
    "s3a": ("boto3", "'loop-gateway[s3]'"),
    "gs": ("google.cloud.storage", "'loop-gateway[s3]' google-cloud-storage"),
}
#: A file with one of these endings would not be what it says.
_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".arrow", ".feather", ".gz", ".bz2", ".xz", ".zst", ".zip")
_ROW_GROUP_BYTES = 8 << 20


def holdout_beside(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return f"{stem}.holdout{suffix}"


def with_id(trace_id: str, line: bytes) -> bytes:
    return b'%b,"trace_id":%b}\n' % (line[:-2], wire.dumps(trace_id))


@contextmanager
def writing(name: str) -> Iterator[Callable[[Iterable[bytes]], None]]:
    """Enter it before the rows are made, so that a wrong name is told at once. Leaving it commits."""
    if name.lower().endswith(_OTHER_FORMATS):
        raise UserError("Rows are written as JSONL or Parquet. End the name in .jsonl or .parquet.")
    if is_parquet := name.lower().endswith((".parquet", ".pq")):
        _require("Parquet", "pyarrow", "'loop-gateway[parquet]'")
    opened = _uploading if _URL.match(name) else _replacing
    with nullcontext(sys.stdout.buffer) if name == STANDARD_OUTPUT else opened(name) as file:
        yield partial(_write_parquet if is_parquet else _write_jsonl, file)


def _write_jsonl(file: IO[bytes], lines: Iterable[bytes]) -> None:
    for line in lines:
        file.write(line)
    file.flush()


def _write_parquet(file: IO[bytes], lines: Iterable[bytes]) -> None:
    """Messages and tools have Parquet's JSON type: as structs, each would gain all the others' keys."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(wire.dumps, value))
        return wire.dumps(value) if isinstance(value, dict) else value

    def schema(json: Any) -> Any:
        """Rows with tools come first, so the first has every column."""
        types = {list: pa.list_(json), dict: json, str: pa.string(), bool: pa.bool_()}
        return pa.schema({name: types[type(value)] for name, value in first.items()})

    group = _row_group(lines := iter(lines))
    first = group[0] if group else {}
    with pq.ParquetWriter(file, schema(pa.json_()), compression="zstd") as writer:
        while group:
            rows = [{name: cell(value) for name, value in row.items()} for row in group]
            writer.write_table(pa.Table.from_pylist(rows, schema(pa.string())).cast(writer.schema))
            group = _row_group(lines)
    file.flush()


def _row_group(lines: Iterator[bytes]) -> list[Json]:
    rows, size = [], 0
    while size < _ROW_GROUP_BYTES and (line := next(lines, None)):
        rows.append(wire.loads(line, DEPTH))
        size += len(line)
    return rows


@contextmanager
def _replacing(name: str) -> Iterator[IO[bytes]]:
    """For its owner's eyes only. On Linux it has no name until it is whole, so a kill leaves nothing."""
    with ExitStack() as opened:
        try:
            if os.path.exists(name) and not os.path.isfile(name):  # A pipe or a device can't be replaced.
                file, draft = opened.enter_context(open(name, "wb")), None
            else:
                path = Path(name).resolve()
                draft = path.with_name(f".export-{secrets.token_hex(8)}")
                opened.callback(draft.unlink, missing_ok=True)
                file = opened.enter_context(open(_create(draft), "wb"))
        except OSError as error:
            raise UserError(f"{name!r} can't be written ({error.strerror}). Name another file.") from None
        yield file
        if draft:
            os.fsync(file.fileno())
            if not draft.exists():  # With a descriptor given, Python asks the system to follow the link.
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
            os.replace(draft, path)


def _create(draft: Path) -> int:
    if os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # Not every file system can.
            return os.open(draft.parent, os.O_WRONLY | getattr(os, "O_TMPFILE", 0), 0o600)
    return os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)


@contextmanager
def _uploading(url: str) -> Iterator[IO[bytes]]:
    """The object appears when its upload is completed. A failure aborts that."""
    scheme = url.partition("://")[0]
    if scheme not in _STORAGE or not re.fullmatch(r"\w+://[^/@]+/.*[^/]", url):
        fix = "with its keys in the environment"
        raise UserError(f"Name an object as s3://BUCKET/NAME or gs://BUCKET/NAME, {fix}.")
    for module in ("smart_open", _STORAGE[scheme][0]):
        _require(f"{scheme}://", module, _STORAGE[scheme][1])
    import smart_open

    try:
        with smart_open.open(url, "wb", compression="disable") as file:
            yield file
    except Exception as error:
        cause = error.__cause__ or error.__context__ or error
        theirs = [each for each in (error, cause) if type(each).__module__.startswith(("botocore", "google"))]
        if not theirs:
            raise
        fix = "Check the bucket, the keys and the endpoint."
        raise UserError(f"{url!r} can't be written ({' '.join(str(theirs[0]).split())}). {fix}") from None


def _require(what: str, module: str, package: str) -> None:
    with suppress(ModuleNotFoundError):
        if find_spec(module):
            return
    raise UserError(f"Writing {what} needs another package. Install it with: pip install {package}")
