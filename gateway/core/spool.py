"""What the store has yet to take, kept in `data_dir` meanwhile: keyed hashes and counts, never text."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

#: The kinds of file, by suffix: a tombstone.Change, a Ledger, and a running pipeline's Slate.
CHANGES, COUNTS, _SLATE = "marks", "counts", "slate"
_FOLDER = "spool"
_LINE_BYTES = 256


def put(data_dir: Path, kind: str, value: Any) -> Path:
    """Raises OSError."""
    draft = _folder(data_dir) / f"{time.monotonic_ns():020}-{os.getpid()}"
    try:
        draft.touch(0o600)
        draft.write_bytes(orjson.dumps(value, default=list))
        return draft.rename(draft.with_suffix(f".{kind}"))
    finally:
        draft.unlink(missing_ok=True)


def waiting(data_dir: Path, kind: str) -> dict[Path, Any]:
    """Oldest first. Unlink each path once the store has committed its value.

    The changes include those that a killed pipeline had attached to its slate.
    """
    found = {}
    for path in _listed(data_dir, lambda its: its == kind or (kind == CHANGES and _has_died(data_dir, its))):
        try:
            found[path] = orjson.loads(path.read_bytes())
        except FileNotFoundError:  # Another process took it.
            pass
        except ValueError:  # A power cut emptied it.
            with suppress(OSError):
                path.unlink()
    return found


def resolve(attached: Path | None, *, holds: bool) -> None:
    """Drop a Change that was written ahead, or if no worker will make a better one, let it hold."""
    with suppress(OSError):
        if attached and holds:
            attached.rename(attached.with_suffix(f".{CHANGES}"))
        elif attached:
            attached.unlink()


class Slate:
    """Lines that outlive a kill. The file is locked while its process lives. A disk's errors are ignored."""

    def __init__(self, data_dir: Path, pipeline_id: str) -> None:
        self._data_dir, self._pipeline_id = data_dir, pipeline_id
        self._free: list[int] = []
        self._lines = 0
        self._file: int | None = None
        with suppress(OSError):
            draft = _folder(data_dir) / pipeline_id
            self._path = draft.with_suffix(f".{_SLATE}")
            self._file = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.rename(self._path)

    @property
    def is_blank(self) -> bool:
        return len(self._free) == self._lines

    def write(self, line: int | None, value: Any) -> int:
        """Gives the line's number, which is a free one's if `line` is None."""
        if line is None and self._free:
            line = self._free.pop()
        elif line is None:
            line, self._lines = self._lines, self._lines + 1
        self._write(line, orjson.dumps(value))
        return line

    def wipe(self, line: int) -> None:
        self._write(line, b"")
        self._free.append(line)

    def attach(self, change: Any) -> Path:
        """A Change that holds if this process is killed before it calls `resolve`. Raises OSError."""
        return put(self._data_dir, self._pipeline_id, change)

    def close(self, *, remove: bool) -> None:
        if self._file is not None:
            if remove:
                with suppress(OSError):
                    self._path.unlink()
            os.close(self._file)
            self._file = None

    def _write(self, line: int, data: bytes) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.pwrite(self._file, data.ljust(_LINE_BYTES - 1) + b"\n", line * _LINE_BYTES)


def abandoned(data_dir: Path) -> Iterator[tuple[Path, list[Any]]]:
    """The slate of each pipeline that was killed, and its lines."""
    for path in _listed(data_dir, _SLATE.__eq__):
        if not _has_died(data_dir, path.stem):
            continue
        try:
            written = path.read_bytes()
        except OSError:  # Another process has taken it.
            continue
        lines = []
        for start in range(0, len(written), _LINE_BYTES):
            with suppress(ValueError):  # It is blank.
                lines.append(orjson.loads(written[start : start + _LINE_BYTES]))
        yield path, lines


def _has_died(data_dir: Path, pipeline_id: str) -> bool:
    if pipeline_id in ("", COUNTS, _SLATE):  # These suffixes name no pipeline.
        return False
    try:
        with Path(data_dir, _FOLDER, f"{pipeline_id}.{_SLATE}").open("rb") as slate:
            fcntl.flock(slate, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _listed(data_dir: Path, is_wanted: Callable[[str], bool]) -> list[Path]:
    """By their suffixes."""
    try:
        names = os.listdir(f"{data_dir}/{_FOLDER}")
    except OSError:
        return []
    return [data_dir / _FOLDER / name for name in sorted(names) if is_wanted(name.partition(".")[2])]


def _folder(data_dir: Path) -> Path:
    for folder in (data_dir, data_dir / _FOLDER):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_dir / _FOLDER
