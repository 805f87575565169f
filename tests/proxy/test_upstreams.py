import gzip
import json
import select
import socket

import anthropic
import openai
import pytest

from gateway.core.network import proxy_for, tls_context
from tests.support.provider import Provider
from tests.support.server import HangUp, Reply, Server
from tests.support.tls import Certificates

HELLO = [{"role": "user", "content": "Hello"}]


def test_the_upstream_is_chosen_by_source_then_model_then_api(start_gateway, provider):
    gateway = start_gateway(
        upstreams={
            "first": {"base_url": f"{provider.url}/first"},
            "llamas": {"base_url": f"{provider.url}/llamas", "models": ["llama-*"]},
            "claude": {"base_url": f"{provider.url}/claude", "api": "anthropic"},
        },
        sources={"pinned": {"upstream": "claude"}},
    )
    provider.handler = lambda _: Reply({})
    gateway.chat(model="llama-3", source="pinned")
    gateway.chat(model="llama-3")
    gateway.chat("long " * 100_000, model="llama-3")
    zipped = gzip.compress(json.dumps({"model": "llama-3"}).encode())
    gateway.http.post("/v1/chat/completions", content=zipped, headers={"Content-Encoding": "gzip"})
    gateway.http.post("/v1/embeddings", json={"model": "llama-embed"})
    gateway.chat(model="other")
    gateway.http.post("/v1/chat/completions", content=b"not JSON")
    gateway.http.post("/v1/messages", json={"model": "other"})
    gateway.http.get("/v1/models", headers={"anthropic-version": "2023-06-01"})
    vertex = "/v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict"
    gateway.http.post(vertex, json={}, headers={"anthropic-version": "2023-06-01"})
    chosen = [request.path.split("/")[1] for request in provider.requests]
    assert chosen == ["claude", *["llamas"] * 4, "first", "first", *["claude"] * 3]


def test_a_configured_key_replaces_the_callers_in_the_header_that_the_provider_reads(start_gateway, provider):
    azure = f"{provider.url}/openai/deployments/mine?api-version=2024-10-21"
    gateway = start_gateway(
        upstreams={
            "openai": {"base_url": f"{provider.url}/v1", "api_key": "stored-1"},
            "anthropic": {"base_url": f"{provider.url}/v1", "api": "anthropic", "api_key": "stored-2"},
            "azure": {"base_url": azure, "api_key": "stored-3", "models": "gpt-*"},
        }
    )
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="unused")
    client.chat.completions.create(model="small-1", messages=HELLO)
    anthropic.Anthropic(base_url=gateway.url, api_key="unused").messages.create(
        model="m", max_tokens=5, messages=HELLO
    )
    client.chat.completions.create(model="gpt-4o", messages=HELLO)
    client.chat.completions.create(model="gpt-4o", messages=HELLO, extra_query={"api-version": "newer"})
    keys = [
        {
            name: value
            for name, value in request.headers.items()
            if name in ("authorization", "x-api-key", "api-key")
        }
        for request in provider.requests
    ]
    assert keys[:3] == [
        {"authorization": "Bearer stored-1"},
        {"x-api-key": "stored-2"},
        {"api-key": "stored-3"},
    ]
    assert [request.target for request in provider.requests[2:]] == [
        "/openai/deployments/mine/chat/completions?api-version=2024-10-21",
        "/openai/deployments/mine/chat/completions?api-version=newer",
    ]


def test_the_azure_client_works_with_its_own_key_and_is_captured(start_gateway, provider):
    gateway = start_gateway(upstreams={"azure": {"base_url": f"{provider.url}/openai"}}).consent()
    client = openai.AzureOpenAI(base_url=f"{gateway.url}/v1", api_key="theirs", api_version="2024-10-21")
    response = client.chat.completions.with_raw_response.create(model="mine", messages=HELLO)
    assert provider.requests[0].target == "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    assert provider.requests[0].headers["api-key"] == "theirs"
    assert gateway.trace(response)["completion"] == "It ships on Monday."


@pytest.fixture
def secured(tmp_path):
    certificates = Certificates(tmp_path)
    with Provider(tls=certificates.server) as server:
        server.settings = {"base_url": f"{server.url}/v1", "ca_file": certificates.ca_file}
        yield server


def test_a_private_authority_is_trusted_only_when_configured(start_gateway, secured):
    upstreams = {"bare": {"base_url": secured.settings["base_url"]}, "trusting": secured.settings}
    gateway = start_gateway(upstreams=upstreams, sources={"trusting": {"upstream": "trusting"}})
    refused = gateway.chat()
    assert (refused.status_code, secured.requests) == (502, [])
    assert "ca_file" in refused.text
    assert [gateway.chat(source="trusting", stream=stream).status_code for stream in (False, True)] == [
        200,
        200,
    ]


def test_the_public_authorities_are_trusted_unless_a_variable_names_others(monkeypatch, tmp_path):
    assert tls_context(None, "loop").cert_store_stats()["x509_ca"] == 1
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert tls_context(None, "loop").cert_store_stats()["x509_ca"] == 0
    monkeypatch.delenv("SSL_CERT_DIR")
    assert tls_context(None, "loop").cert_store_stats()["x509_ca"] > 50


class ForwardProxy(Server):
    def answer(self, request):
        if request.method != "CONNECT":
            return Reply({"through": "proxy"})
        host, port = request.target.split(":")
        with socket.create_connection((host, int(port))) as far:
            request.connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {far: request.connection, request.connection: far}
            while True:
                for ready in select.select(list(other), [], [])[0]:
                    if not (data := ready.recv(65536)):
                        raise HangUp
                    other[ready].sendall(data)


def test_the_proxy_variables_are_honoured(start_gateway, provider, secured):
    with ForwardProxy() as proxy, Provider() as exempt:
        address = proxy.url.replace("//", "//user:word@")
        gateway = start_gateway(
            upstreams={
                "secured": {"base_url": secured.settings["base_url"]},
                "plain": {"base_url": f"{provider.url}/v1"},
                "exempt": {"base_url": f"{exempt.url}/v1"},
            },
            sources={name: {"upstream": name} for name in ("plain", "exempt")},
            env={
                "HTTPS_PROXY": address,
                "HTTP_PROXY": address,
                "NO_PROXY": f"127.0.0.1:{exempt.port}",
                "SSL_CERT_FILE": secured.settings["ca_file"],
            },
        )
        assert [gateway.chat(source=each).status_code for each in (None, None, "plain", "exempt")] == [
            200
        ] * 4
    assert [(request.method, request.target) for request in proxy.requests] == [
        ("CONNECT", f"127.0.0.1:{secured.port}"),
        ("POST", f"{provider.url}/v1/chat/completions"),
    ]
    assert all(request.headers["proxy-authorization"].startswith("Basic ") for request in proxy.requests)
    assert [request.headers["proxy-authorization"] for request in secured.requests + exempt.requests] == [
        None
    ] * 3


@pytest.mark.parametrize(
    ("rule", "url", "exempt"),
    [
        ("*", "https://a.example/v1", True),
        ("b.example, .A.example", "https://api.a.example/v1", True),
        ("a.example", "https://nota.example/v1", False),
        ("a.example:8443", "https://a.example/v1", False),
        ("127.0.0.0/8", "https://127.0.0.9/v1", True),
        ("::1", "https://[::1]/v1", True),
    ],
)
def test_no_proxy_takes_names_ports_and_networks(monkeypatch, rule, url, exempt):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", rule)
    assert (proxy_for(url) is None) == exempt
