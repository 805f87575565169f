import json

import pytest

from tests.datasets.conftest import export  # noqa: F401
from tests.loop.conftest import open_backend  # noqa: F401
from tests.loop.support import command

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
    on_postgres = getattr(request, "param", "") == "postgresql"
    return open_backend(
        **settings, **{"store": request.getfixturevalue("postgres").new_database()} if on_postgres else {}
    )


@pytest.fixture
def run(backend, capsys):
    def its(*words, code=0):
        capsys.readouterr()
        assert command(backend, *words) == code
        shown = capsys.readouterr()
        return json.loads(shown.out) if "--json" in words and shown.out else shown.out + shown.err

    return its
