import gc

import pytest

from gateway.taps.exits import drain
from tests.support.gateway import serving
from tests.support.hosted import HostedLoop
from tests.support.provider import Provider
from tests.taps.support import MASKED, RESTORED, Tap, write_config


@pytest.fixture
def anyio_backend():
    # An SDK's client closes itself on whichever event loop is running when it is collected. Earlier tests'
    # clients must go before this test's loop starts, or their closed loops fail it.
    gc.collect()
    gc.freeze()  # So that the next collection is quick.
    return "asyncio"


@pytest.fixture(scope="package")
def shared_loop():
    with HostedLoop() as server:
        yield server
        drain()


@pytest.fixture(scope="package")
def config(tmp_path_factory, shared_loop):
    sources = {MASKED: {"mask_upstream": "all"}, "masked-unconsented": {"mask_upstream": "credentials"}}
    sources[RESTORED] = {"mask_upstream": "all", "restore": True}
    return write_config(tmp_path_factory.mktemp("taps"), shared_loop, sources=sources)


@pytest.fixture
def tap(config, shared_loop):
    return Tap(config, shared_loop)


@pytest.fixture
def masked(config, shared_loop):
    return Tap(config, shared_loop, MASKED)


@pytest.fixture(scope="package")
def shared_proxy(tmp_path_factory, shared_loop):
    shared_loop.consent("default")
    with Provider() as provider, serving(tmp_path_factory, provider, loop=shared_loop.settings) as gateway:
        yield gateway


@pytest.fixture
def proxy(shared_proxy):
    """A running gateway with a data folder of its own, in front of `proxy.provider`."""
    shared_proxy.provider.reset()
    return shared_proxy
