"""The routes under /ui. They are private to the page, which uses /api/loop for all that is there."""

from itertools import islice

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.api.serving import ApiCall, Operation, app_of
from gateway.core.keyed import USER_LABEL
from gateway.core.values import Json
from gateway.datasets.options import Reason
from gateway.loop.embedded.values import TAG
from gateway.server.callers import Open
from gateway.server.services import Services
from gateway.ui import exports
from gateway.ui.files import load_files
from gateway.ui.opinions import opinions
from gateway.ui.overview import overview
from gateway.ui.trial import Trial, try_redactor
from redaction import KINDS

_MOST_LABELS = 500
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def build_ui(site: Services) -> ASGIApp:
    operations = [
        Operation("GET /api/session", _session, open_to=Open.REVIEWERS),
        Operation("GET /api/choices", _choices, open_to=Open.REVIEWERS),
        Operation("GET /api/terms", _terms, open_to=Open.REVIEWERS),
        Operation("GET /api/opinions", opinions, open_to=Open.REVIEWERS),
        Operation("POST /api/redact", try_redactor, body=Trial, open_to=Open.REVIEWERS),
        Operation("GET /api/status", overview),
        Operation("GET /api/export/preview", exports.preview),
        Operation("POST /api/export", exports.download),
    ]
    files, data = load_files(), app_of(site, operations, "The review page is at /ui.", **_HEADERS)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        file = scope["method"] in ("GET", "HEAD") and files.get(scope["path"])
        await (Response(file.body, 200, _HEADERS, file.media_type) if file else data)(scope, receive, send)

    return app


def _session(call: ApiCall) -> Json:
    """It needs no store, so that the admin can sign in to learn what is wrong with that."""
    loop = "hosted" if call.config.loop else "embedded"
    return {"name": call.caller.name, "admin": call.caller.is_admin, "loop": loop}


def _terms(_: ApiCall) -> Json:
    """The kinds of value, and why an answer may have no training row."""
    return {"kinds": sorted(KINDS), "left_out": {str(reason): reason.explanation for reason in Reason}}


def _choices(call: ApiCall) -> Json:
    """For the filters. Users' labels are left out, since there is one for each person."""
    if call.backend.remote:
        return {"sources": [], "labels": []}
    tags = (each for each in call.backend.embedded().labels() if each["key"] == TAG)
    commonest = islice((each for each in tags if not USER_LABEL.fullmatch(each["label"])), _MOST_LABELS)
    sources = [consent.source for consent in call.backend.loop.consents()]
    return {"sources": sources, "labels": sorted(commonest, key=lambda each: each["label"])}
