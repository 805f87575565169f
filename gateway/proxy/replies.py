"""The gateway's own answers. An error has the shape of the API that was called, for its SDK to read."""

import math
from typing import Any

import orjson
from starlette.types import Send

from gateway.core.errors import Refusal
from gateway.proxy.keys import Header

_JSON = b"application/json"
#: What Anthropic, Google and Bedrock call each status.
_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "AccessDeniedException"),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    413: ("request_too_large", "INVALID_ARGUMENT", "ValidationException"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    500: ("api_error", "UNAVAILABLE", "ServiceUnavailableException"),
    504: ("timeout_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
}


def error_reply(refusal: Refusal, api: str) -> tuple[list[Header], bytes]:
    message = f"loop-gateway: {refusal.message}"
    general = _NAMES[500 if refusal.status >= 500 else 400]
    anthropic, google, bedrock = _NAMES.get(refusal.status, general)
    shapes: dict[str, Any] = {
        "openai": {"error": {"message": message, "type": general[0], "param": None, "code": refusal.code}},
        "anthropic": {"type": "error", "error": {"type": anthropic, "message": message}},
        "gemini": {"error": {"code": refusal.status, "message": message, "status": google}},
        "ollama": {"error": message},
        "bedrock": {"message": message},
    }
    body = orjson.dumps(shapes.get(api, shapes["openai"]))
    headers = _describing(body, _JSON)
    if api == "bedrock":
        headers.append((b"x-amzn-errortype", bedrock.encode()))
    if refusal.retry_after:
        headers.append((b"retry-after", b"%d" % math.ceil(refusal.retry_after)))
    return headers, body


async def refuse(send: Send, refusal: Refusal, api: str = "openai") -> None:
    await _send(send, refusal.status, *error_reply(refusal, api))


async def reply(send: Send, status: int, body: bytes, content_type: bytes = _JSON) -> None:
    await _send(send, status, _describing(body, content_type), body)


def _describing(body: bytes, content_type: bytes) -> list[Header]:
    return [(b"content-type", content_type), (b"content-length", b"%d" % len(body))]


async def _send(send: Send, status: int, headers: list[Header], body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
