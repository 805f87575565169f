import json

import pytest

from tests.loop.conftest import backend, emptied_postgresql, loop, open_backend, store_settings  # noqa: F401
from tests.loop.support import command


@pytest.fixture(params=["sqlite", "postgresql", "hosted"])
def anywhere(request, open_backend, monkeypatch):  # noqa: F811
    monkeypatch.setattr("gateway.privacy.erasure._IN_FLIGHT_SECONDS", 0)
    if request.param == "postgresql":
        return open_backend(**emptied_postgresql(request))
    return open_backend(
        **{"loop": request.getfixturevalue("hosted").settings} if request.param == "hosted" else {}
    )


@pytest.fixture
def printed(capsys):
    """Runs a command that must succeed, and gives its JSON."""

    def run(backend, *words):  # noqa: F811
        capsys.readouterr()
        assert command(backend, *words, "--json") == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run
