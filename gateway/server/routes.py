"""The admin routes and the review page. A gateway that only forwards never loads this, or Starlette."""

import re

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from gateway.core.errors import Refusal
from gateway.proxy.replies import error_reply
from gateway.server.services import Lazy, Services


def build_routes(services: Services) -> ASGIApp:
    ui = Lazy("..ui", "build_ui", services)
    routes = [
        Route("/", lambda _: RedirectResponse("ui/")),
        Mount("/api/loop", Lazy("..api", "build_api", services)),
        Route("/ui", ui),
        Mount("/ui", ui),
    ]
    return Starlette(routes=routes, exception_handlers={404: _no_such_route})


async def _no_such_route(request: Request, _: Exception) -> Response:
    paths = "/v1, /v1beta, /openai, /model or /api/chat, each also under /s/SOURCE"
    refusal = Refusal(404, "no_such_route", f"No such route. Model calls go to {paths}.")
    api = "ollama" if re.match(r"(/s/[^/]+)?/api/", request.scope["path"]) else "openai"
    return Response(error_reply(refusal, api)[1], 404, media_type="application/json")
