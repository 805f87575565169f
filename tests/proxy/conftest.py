import pytest

from tests.support.gateway import serving
from tests.support.provider import Provider


@pytest.fixture(scope="package")
def _pair(tmp_path_factory):
    with Provider() as upstream:
        upstreams = {"provider": {"base_url": f"{upstream.url}/base/v1", "timeout_seconds": 30}}
        limits = {"body_bytes": "50MB"}
        with serving(tmp_path_factory, upstream, upstreams=upstreams, limits=limits) as gateway:
            yield gateway, upstream
        assert "Traceback" not in gateway.log
        assert "Fault while" not in gateway.log


@pytest.fixture
def gateway(_pair):
    """One gateway for the whole package, in front of `upstream`."""
    return _pair[0]


@pytest.fixture
def upstream(_pair):
    _pair[1].reset()
    return _pair[1]


@pytest.fixture
def impatient(start_gateway, provider):
    """A gateway that waits one second for a silent `provider`."""
    return start_gateway(upstreams={"provider": {"base_url": f"{provider.url}/v1", "timeout_seconds": 1}})
