"""Telling a model call from an app's other requests: `/v1/messages` is any messaging service's path too."""

import re
from collections.abc import Mapping
from contextlib import suppress

from gateway import wire
from gateway.core.reasons import Skipped
from gateway.wire.encoding import decode

#: Of botocore's calls, only Bedrock's come this far.
_SDK = re.compile(
    rb"(?:Async)?(?:(?:Azure)?OpenAI/|Anthropic)|google-genai-sdk/|ollama-python/|Boto(?:3|core)/"
)
#: These call other services too.
_FRAMEWORK = re.compile(rb"Agents/|pydantic-ai/|langchain", re.IGNORECASE)


def sent_to_a_provider(path: str, headers: Mapping[bytes, bytes]) -> bool:
    """Whether a provider's own SDK sent it, whatever the route, other than to sign in."""
    named = b"anthropic-version" in headers or b"/bedrock/aws4_request" in headers.get(b"authorization", b"")
    return (named or bool(_SDK.match(headers.get(b"user-agent", b"")))) and "/oauth" not in path


def head_shows_model_call(endpoint: wire.Endpoint, path: str, headers: Mapping[bytes, bytes]) -> bool:
    if endpoint.certain:
        return True
    if path.rstrip("/").endswith("/messages"):  # The SDKs have other routes that end this way.
        return b"anthropic-version" in headers and wire.recognise("POST", path) is not None
    return sent_to_a_provider(path, headers) or bool(_FRAMEWORK.match(headers.get(b"user-agent", b"")))


def may_be_json(headers: Mapping[bytes, bytes]) -> bool:
    return b"json" in headers.get(b"content-type", b"json").lower()


def body_shows_model_call(endpoint: wire.Endpoint, body: bytes, encoding: str, limit: int) -> bool:
    if encoding:
        with suppress(Skipped):
            body = decode(body, encoding, limit)[0]
    return endpoint.fits(body)
