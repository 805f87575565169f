"""For a server: rows are made in a process of their own, which keeps the work away from the calls."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any, TypeVar

from gateway.config import Config
from gateway.core.subprocesses import in_subprocess
from gateway.datasets.exporting import prepare
from gateway.datasets.options import Options, Report
from gateway.delivery.backend import Backend

T = TypeVar("T")


def elsewhere(work: Callable[..., T], backend: Backend, *arguments: Any, files: Sequence[int] = ()) -> T:
    """Call a module's function with a backend like this one, and those arguments. It inherits `files`."""
    return in_subprocess(partial(_with_backend, backend.config, work, *arguments), "making rows", files)


def export_to(file: IO[bytes], backend: Backend, options: Options) -> Report:
    """It must have a descriptor, and is left at its start."""
    report = elsewhere(_export, backend, options, file.fileno(), files=[file.fileno()])
    file.seek(0)
    return report


def _with_backend(config: Config, work: Callable[..., T], *arguments: Any) -> T:
    with Backend(config) as backend:
        return work(backend, *arguments)


def _export(backend: Backend, options: Options, descriptor: int) -> Report:
    with prepare(backend, options) as export, open(descriptor, "wb") as file:
        file.writelines(line for _, line in export.lines(held=False))
        return export.report
