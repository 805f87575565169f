"""Routing and keys for the APIs that are served at their providers' own paths."""

import pytest

from tests.support.gateway import serving
from tests.support.server import Reply, Server

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
ARN = "arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.amazon.nova-v1%3A0"


@pytest.fixture(scope="module")
def _pair(tmp_path_factory):
    with Server() as server:
        server.answer = lambda _: Reply({})
        listed = {"gemini": "*-pro", "ollama": "qwen*", "bedrock": "*nova-v1:0", "azure": "mine"}
        upstreams = {api: {"api": api, "api_key": f"stored-{api}"} for api in ("openai", *listed)}
        upstreams |= {f"{api}-2": {"api": api, "models": [rule]} for api, rule in listed.items()}
        for name, upstream in upstreams.items():
            upstream["base_url"] = f"{server.url}/{name}"
        sources = {"pinned": {"upstream": "openai"}}
        with serving(tmp_path_factory, server, upstreams=upstreams, sources=sources) as gateway:
            yield gateway, server


@pytest.mark.parametrize("prefix", ["", "/s/support"])
@pytest.mark.parametrize(
    ("path", "model", "chosen"),
    [
        ("/v1beta/models/gemini-flash:streamGenerateContent?alt=sse", None, "gemini"),
        ("/v1/models/gemini-pro:generateContent", None, "gemini-2"),
        ("/v1beta1/projects/p/locations/l/publishers/google/models/gemini-pro:countTokens", None, "gemini-2"),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:rawPredict", None, "gemini"),
        ("/api/chat", "llama3", "ollama"),
        ("/api/embed", "qwen3:8b", "ollama-2"),
        ("/v1/chat/completions", "qwen3:8b", "ollama-2"),
        ("/model/claude-pro/invoke", None, "bedrock"),
        (f"/model/{ARN}/converse-stream", None, "bedrock-2"),
        ("/openai/deployments/mine/chat/completions?api-version=1", "other", "azure-2"),
        ("/openai/v1/responses", "mine", "azure-2"),
        ("/openai/responses?api-version=1", "other", "azure"),
    ],
)
def test_a_call_goes_as_sent_to_the_upstream_of_its_api_and_model(
    gateway, upstream, prefix, path, model, chosen
):
    assert gateway.http.post(prefix + path, json={"model": model}).status_code == 200
    assert upstream.requests[0].target == f"/{chosen}{path}"


def test_a_model_is_not_sent_to_an_upstream_that_lacks_the_calls_api(gateway, upstream):
    gateway.chat(model="gemini-pro")
    gateway.http.get("/v1/models/ft:gpt:team")
    gateway.http.get("/v1/models", headers={"x-goog-api-key": "theirs"})
    gateway.http.post("/v1/projects/p/locations/l/cachedContents", headers={"x-goog-api-client": "sdk"})
    assert [request.path.split("/")[1] for request in upstream.requests] == ["openai"] * 2 + ["gemini"] * 2
    refused = gateway.http.post("/s/pinned/api/chat", json={})
    assert (refused.status_code, "api: ollama" in refused.json()["error"]) == (404, True)


@pytest.mark.parametrize(
    ("path", "header", "value"),
    [
        ("/v1beta/models/m:generateContent?alt=sse&key=theirs", "x-goog-api-key", "stored-gemini"),
        ("/api/chat?alt=sse", "authorization", "Bearer stored-ollama"),
        ("/model/m/converse?alt=sse", "authorization", "Bearer stored-bedrock"),
        ("/openai/v1/responses?api-key=theirs&alt=sse", "api-key", "stored-azure"),
    ],
)
def test_a_stored_key_replaces_the_callers_in_the_providers_own_header(
    gateway, upstream, path, header, value
):
    gateway.http.post(path, json={}, headers=dict.fromkeys(KEY_HEADERS, "theirs"))
    (request,) = upstream.requests
    assert {name: its for name, its in request.headers.items() if name in KEY_HEADERS} == {header: value}
    assert request.target.partition("?")[2] == "alt=sse"


def test_a_key_in_geminis_query_is_forwarded_only_if_it_is_the_providers(start_gateway, provider):
    google = {"api": "gemini", "base_url": provider.url}
    gateway = start_gateway(upstreams={"google": google}, sources={"app": {"key": "app-key"}})
    assert gateway.http.get("/v1beta/models?key=theirs").json()["error"]["status"] == "UNAUTHENTICATED"
    gateway.http.get("/v1beta/models?key=app-key&pageSize=1")
    gateway.http.get("/v1beta/models?key=theirs", headers={"x-api-key": "app-key"})
    targets = [request.target for request in provider.requests]
    assert targets == ["/v1beta/models?pageSize=1", "/v1beta/models?key=theirs"]


@pytest.mark.parametrize(
    "path", ["/api/delete", "/api/pull", "/s/a/api/create", "/api/chat/x", "/v1/%2e%2e/api/delete"]
)
def test_the_rest_of_ollamas_api_is_not_exposed(gateway, upstream, path):
    assert gateway.http.request("DELETE", path, json={"model": "qwen3"}).status_code in (400, 404)
    assert not upstream.requests
