"""The export dialog's preview and download."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from starlette.responses import StreamingResponse

from gateway import wire
from gateway.api.serving import ApiCall
from gateway.core.values import Json
from gateway.datasets.options import Options
from gateway.datasets.serving import export_to
from gateway.store import audit

_FILTERS = ("deployment_id", "label", "model", "from")
_CHOICES = {"format": "method", "shape": "shape", "values": "values", "rows": "rows", "trust": "trust"}


def preview(call: ApiCall) -> Json:
    """What a download would hold and leave out, with its first row."""
    with tempfile.TemporaryFile() as file:
        report = export_to(file, call.backend, _options(call.query))
        sample = wire.loads(file.readline() or "null")
    left_out = [
        {"reason": str(reason), "count": count, "explanation": reason.explanation}
        for reason, count in report.left_out.most_common()
    ]
    return vars(report) | {"left_out": left_out, "sample": sample}


def download(call: ApiCall) -> StreamingResponse:
    """The rows are all made first, so that a failure is an error and never a short file."""
    options, watch = _options(call.query), audit.Watch(call.store)
    with ExitStack() as opened:
        file = opened.enter_context(tempfile.TemporaryFile())
        with audit.recording(call.store, call.caller.name, "export", **options.facts) as counts:
            counts["rows"] = export_to(file, call.backend, options).rows
            watch.check()
        closing = opened.pop_all()

    def chunks() -> Iterator[bytes]:
        with closing:
            for chunk in iter(lambda: file.read(1 << 18), b""):
                watch.check()
                yield chunk

    return StreamingResponse(chunks(), media_type="application/jsonl")


def _options(query: Mapping[str, str]) -> Options:
    filters = {name: query[name] for name in _FILTERS if query.get(name)}
    chosen: Json = {field: query[name] for name, field in _CHOICES.items() if name in query}
    return Options(filters=filters, **chosen)
