import pytest

from tests.support.gateway import serving
from tests.support.provider import Provider

SOURCES = {
    "keys": {"mask_upstream": "credentials"},
    "everything": {"mask_upstream": "all"},
    "restored": {"mask_upstream": "all", "restore": True},
}


@pytest.fixture(scope="package")
def _masking_gateway(tmp_path_factory):
    with Provider() as provider:
        upstreams = {"openai": {"base_url": f"{provider.url}/v1"}}
        for api in ("anthropic", "gemini", "bedrock"):
            upstreams[api] = {"base_url": provider.url, "api": api}
        with serving(tmp_path_factory, provider, sources=SOURCES, upstreams=upstreams) as gateway:
            yield gateway


@pytest.fixture
def gateway(_masking_gateway):
    """A running gateway with `SOURCES`, in front of `gateway.provider`."""
    _masking_gateway.provider.reset()
    return _masking_gateway
