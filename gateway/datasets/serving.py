"""For a server: rows are made in a process of their own, which keeps the work away from the calls."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeVar

from gateway import wire
from gateway.config import Config
from gateway.core.subprocesses import in_subprocess
from gateway.core.values import Json
from gateway.datasets.exporting import prepare
from gateway.datasets.options import Options, Report
from gateway.delivery.backend import Backend

T = TypeVar("T")


def preview(backend: Backend, options: Options) -> Json:
    """What `export_in_subprocess` would say, with its first row as `sample`."""
    with tempfile.TemporaryFile() as file:
        summary = export_in_subprocess(backend, options, file)
        file.seek(0)
        return summary | {"sample": wire.loads(file.readline() or "null")}


def export_in_subprocess(backend: Backend, options: Options, file: IO[bytes]) -> Json:
    """Write the rows to `file`, which has a descriptor. Gives the counts, the reasons and any warnings."""
    call = partial(_with_backend, backend.config, _export, options, file.fileno())
    report: Report = in_subprocess(call, "exporting", [file.fileno()])
    left_out = [
        {"reason": str(reason), "count": count, "explanation": reason.explanation}
        for reason, count in report.left_out.most_common()
    ]
    return {"traces": report.traces, "rows": report.rows, "left_out": left_out, "warnings": report.warnings}


def elsewhere(work: Callable[..., T], backend: Backend, *arguments: Any) -> T:
    """Call a module's function with a backend like this one, and those arguments."""
    return in_subprocess(partial(_with_backend, backend.config, work, *arguments), "freezing rows")


def _with_backend(config: Config, work: Callable[..., T], *arguments: Any) -> T:
    with Backend(config) as backend:
        return work(backend, *arguments)


def _export(backend: Backend, options: Options, descriptor: int) -> Report:
    with prepare(backend, options) as export, open(descriptor, "wb") as file:
        file.writelines(line for _, line in export.lines(held=False))
        return export.report
