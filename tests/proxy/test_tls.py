"""TLS to an upstream, on real sockets."""

import asyncio
import random
import socket
import threading
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from gateway.config import Config
from gateway.proxy.connection import UpstreamError
from gateway.proxy.transport import Request, UpstreamTransport
from gateway.proxy.upstreams import Upstreams
from tests.proxy.test_upstreams import ForwardProxy
from tests.support.server import HangUp, Reply, Server
from tests.support.tls import Certificates

LARGE = random.Random(1).randbytes(3_000_000)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def server(certificates):
    with Server(certificates.server) as server:
        server.handler = lambda request: Reply(request.body)
        yield server


@pytest.fixture
def post(certificates):
    """Sends the bodies one after another, and gives each answer's status and body."""

    async def in_pieces(body):
        for at in range(0, len(body), 100_000):
            yield body[at : at + 100_000]

    async def send(url, bodies, proxy):
        transport, answers = UpstreamTransport(urlsplit(url), certificates.trust, proxy, 30), []
        with closing(transport):
            for body in bodies:
                request = Request("POST", b"/", [(b"content-length", b"%d" % len(body))], in_pieces(body))
                with closing(await transport.send(request)) as answer:
                    answers.append((answer.status, b"".join([chunk async for chunk in answer])))
        return answers

    return lambda url, *bodies, proxy=None: asyncio.run(send(url, bodies, proxy and urlsplit(proxy)))


def test_bodies_of_any_size_pass_both_ways_on_one_connection(server, post):
    bodies = [LARGE[:size] for size in (1, 16383, 16384, 16385, len(LARGE), 2)]
    assert post(server.url, *bodies) == [(200, body) for body in bodies]
    assert len({request.connection for request in server.requests}) == 1


def test_tls_passes_through_a_proxy_that_has_its_own(server, post, certificates):
    with ForwardProxy(certificates.server) as proxy:
        assert post(server.url, LARGE[:50_000], proxy=proxy.url) == [(200, LARGE[:50_000])]


def test_a_certificate_for_another_name_is_refused(server, post):
    with pytest.raises(UpstreamError, match="not trusted"):
        post(server.url.replace("127.0.0.1", "localhost"), b"secret")
    assert not server.requests


def test_an_answer_without_a_length_ends_at_the_goodbye(server, post):
    def handler(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nall of it")
        request.connection.unwrap()

    server.handler = handler
    assert post(server.url, b"?") == [(200, b"all of it")]


def test_an_answer_with_a_damaged_record_never_looks_whole(server, post):
    def handler(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nhalf")
        socket.socket.sendall(request.connection, b"\x17\x03\x03\x00\x20" + bytes(32))
        raise HangUp

    server.handler = handler
    with pytest.raises(UpstreamError, match="TLS"):
        post(server.url, b"?")


def test_an_upstream_that_speaks_no_tls_is_an_error(post):
    with Server() as plain, pytest.raises(UpstreamError):
        plain._http.finish_request = lambda connection, _: connection.sendall(b"HTTP/1.1 400 Bad\r\n\r\n")
        post(plain.url.replace("http", "https"), b"secret")


def test_an_upload_that_is_refused_with_a_hang_up_gets_its_refusal(post, certificates):
    def refuse():
        with certificates.server.wrap_socket(listening.accept()[0], server_side=True) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=refuse, daemon=True).start()
        assert post(f"https://127.0.0.1:{listening.getsockname()[1]}", LARGE * 5) == [(413, b"no")]


@pytest.mark.parametrize(
    ("url", "host", "target"),
    [
        ("https://API.example:443/v1", b"api.example", b"/v1/models"),
        ("http://[::1]:443", b"[::1]:443", b"/models"),
        ("https://straße.example/é/v1", b"xn--strae-oqa.example", b"/%C3%A9/v1/models"),
    ],
)
def test_an_address_is_sent_in_ascii_and_without_its_usual_port(url, host, target):
    upstream = Upstreams(Config(upstreams={"one": {"base_url": url}})).named["one"]
    assert (upstream.transport._host, upstream.target(b"/v1/models", b"")) == (host, target)
