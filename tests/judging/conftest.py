import pytest

from tests.loop.conftest import backend, loop, open_backend, store_settings  # noqa: F401


@pytest.fixture
def local(open_backend, provider, request):  # noqa: F811
    """A store whose commands ask `provider`. It is on SQLite, unless the test takes `store_settings`."""
    return open_backend(
        **request.getfixturevalue("store_settings") if "store_settings" in request.fixturenames else {},
        upstreams={"local": {"base_url": f"{provider.url}/v1", "api_key": "made-up"}},
        redaction={"names": False},
        prices={"judge-1": {"input": 1000, "output": 2000, "cached_input": 0}},
    )
