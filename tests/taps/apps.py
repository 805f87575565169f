"""Apps for real servers to import. Each calls the provider at $PROVIDER_URL, with $LOOP_GATEWAY_CONFIG."""

import os

import httpx

from loop_gateway import CaptureMiddleware

SOURCE = os.environ.get("SOURCE")
client = httpx.Client(base_url=os.environ.get("PROVIDER_URL", ""))


def ask():
    body = {"model": "small-1", "messages": [{"role": "user", "content": "I am ana@example.org"}]}
    client.post("/v1/chat/completions", json=body).raise_for_status()
    return str(os.getpid())


if os.environ.get("FRAMEWORK") == "django":
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.http import HttpResponse
    from django.urls import path

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"])
    urlpatterns = [path("ask", lambda _: HttpResponse(ask()))]
    app = CaptureMiddleware(get_asgi_application(), source=SOURCE)
else:
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    app = Starlette(routes=[Route("/ask", lambda _: Response(ask()))])
    app.add_middleware(CaptureMiddleware, source=SOURCE)
