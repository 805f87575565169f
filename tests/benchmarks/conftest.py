import pytest

from tests.datasets.conftest import export, run  # noqa: F401
from tests.loop.conftest import emptied_postgresql, open_backend  # noqa: F401

NAMES = ("local", "other")


@pytest.fixture
def settings(provider):
    return {
        "upstreams": {name: {"base_url": f"{provider.url}/v1", "api_key": "made-up"} for name in NAMES},
        "redaction": {"names": False},
        "prices": {"good": {"input": 1000, "output": 2000, "cached_input": 1000}},
    }


@pytest.fixture
def backend(open_backend, settings, request):  # noqa: F811
    return open_backend(**settings, **emptied_postgresql(request) if hasattr(request, "param") else {})
