"""Which idle connections are used again. The sockets are real, and the pool's clock is moved by hand."""

import asyncio
import socket
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from gateway.proxy import pool
from gateway.proxy.connection import UpstreamError
from gateway.proxy.transport import Request, UpstreamTransport
from tests.support.server import HangUp, Server


class Caller:
    def __init__(self, server):
        self.server = server
        self.skipped = 0
        self.transport = UpstreamTransport(urlsplit(server.url), None, None, timeout=600)
        self.transport._pool._sweep_seconds = 0.05

    async def call(self, method="GET"):
        """The upstream's end of the connection that carried it."""
        with closing(await self.transport.send(Request(method, b"/", []))) as answer:
            assert [chunk async for chunk in answer]
        return self.server.requests[-1].connection

    async def rest(self, seconds):
        self.skipped += seconds
        await asyncio.sleep(0.12)  # For the pool to look over its connections.


@pytest.fixture
def run(monkeypatch):
    async def with_caller(test):
        with Server() as server:
            caller = Caller(server)
            clock = SimpleNamespace(monotonic=lambda: time.monotonic() + caller.skipped)
            monkeypatch.setattr(pool, "time", clock)
            with closing(caller.transport):
                await test(caller)

    return lambda test: asyncio.run(with_caller(test))


def test_an_old_connection_is_used_only_once_another_has_lasted_longer(run):
    async def test(caller):
        first = await caller.call()
        assert await caller.call() is first
        await caller.rest(8)
        second = await caller.call()
        assert second is not first
        await caller.rest(8)
        assert await caller.call() is second

    run(test)


def test_no_connection_is_used_at_the_age_when_the_upstream_closed_one(run):
    async def test(caller):
        first = await caller.call()
        await caller.rest(6)
        first.shutdown(socket.SHUT_RDWR)
        await asyncio.sleep(0.05)
        second = await caller.call()
        await caller.rest(6)
        assert await caller.call() is not second

    run(test)


def test_an_idle_connection_is_closed_in_the_end(run):
    async def test(caller):
        first = await caller.call()
        await caller.rest(31)
        while first.fileno() != -1:
            await asyncio.sleep(0.01)
        assert await caller.call() is not first

    run(lambda caller: asyncio.wait_for(test(caller), 30))


def test_a_post_is_not_written_to_a_connection_whose_close_the_loop_has_yet_to_hear(run):
    async def test(caller):
        first = await caller.call()
        first.shutdown(socket.SHUT_RDWR)
        assert await caller.call("POST") is not first
        assert len(caller.server.requests) == 2

    run(test)


def hang_up_on(connection):
    def handler(request):
        if request.connection is connection:
            raise HangUp

    return handler


def test_an_idempotent_call_that_meets_a_hang_up_is_sent_again_on_a_new_connection(run):
    async def test(caller):
        first = await caller.call()
        caller.server.handler = hang_up_on(first)
        assert await caller.call() is not first
        assert len(caller.server.requests) == 3

    run(test)


def test_a_post_that_the_upstream_may_have_read_is_never_sent_again(run):
    async def test(caller):
        caller.server.handler = hang_up_on(await caller.call())
        with pytest.raises(UpstreamError):
            await caller.call("POST")
        assert len(caller.server.requests) == 2

    run(test)


def test_after_a_hasty_hang_up_a_connection_must_rest_before_it_is_used(run, monkeypatch):
    monkeypatch.setattr(pool, "_HASTY_SECONDS", 2)

    async def test(caller):
        (await caller.call()).shutdown(socket.SHUT_RDWR)
        second, third = await caller.call("POST"), await caller.call("POST")
        assert second is not third
        caller.skipped += 2
        assert await caller.call("POST") is second

    run(test)
