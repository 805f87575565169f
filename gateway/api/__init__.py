"""The loop's own routes, served at /api/loop."""

from starlette.types import ASGIApp

from gateway.api import openapi
from gateway.api.operations import OPERATIONS
from gateway.api.serving import Operation, app_of
from gateway.server.callers import Open
from gateway.server.services import Services


def build_api(site: Services) -> ASGIApp:
    document = Operation("GET /openapi.json", lambda _: openapi.document(), open_to=Open.APPS)
    served = "Those that the gateway serves are listed at /api/loop/openapi.json."
    return app_of(site, [document, *OPERATIONS], served)
