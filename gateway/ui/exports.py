"""The export dialog's preview and download."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from starlette.responses import StreamingResponse

from gateway import datasets
from gateway.api.serving import ApiCall
from gateway.core.errors import Refusal, UserError
from gateway.loop.interface import Json
from gateway.store import audit

_FILTERS = ("deployment_id", "label", "model", "from")
_CHOICES = {"format": "method", "shape": "shape", "values": "values", "rows": "rows", "trust": "trust"}


def preview(call: ApiCall) -> Json:
    return datasets.preview(call.backend, _options(call.query))


def download(call: ApiCall) -> StreamingResponse:
    """The rows are all made first, so that a failure is an error and never a short file."""
    options, who = _options(call.query), call.caller.name
    facts = {"format": options.method, "source": options.filters.get("deployment_id")}
    watch = audit.Watch(call.store)
    with ExitStack() as opened:
        file = opened.enter_context(tempfile.TemporaryFile())
        with audit.recording(call.store, who, "export", **facts) as counts:
            counts["rows"] = datasets.export_in_subprocess(call.backend, options, file)["rows"]
            watch.check()
        file.seek(0)
        closing = opened.pop_all()

    def chunks() -> Iterator[bytes]:
        with closing:
            for chunk in iter(lambda: file.read(1 << 18), b""):
                watch.check()
                yield chunk

    return StreamingResponse(chunks(), media_type="application/jsonl")


def _options(query: Mapping[str, str]) -> datasets.Options:
    filters = {name: query[name] for name in _FILTERS if query.get(name)}
    chosen: Json = {field: query[name] for name, field in _CHOICES.items() if name in query}
    try:
        return datasets.Options(filters=filters, **chosen)
    except UserError as error:
        raise Refusal(400, "invalid_request", str(error)) from None
