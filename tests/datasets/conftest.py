import json

import pytest

from tests.loop.conftest import emptied_postgresql, open_backend, store_settings  # noqa: F401
from tests.loop.support import command


@pytest.fixture
def backend(open_backend):  # noqa: F811
    return open_backend(redaction={"names": False})


@pytest.fixture(params=["sqlite", "postgresql", "hosted"])
def any_backend(request, open_backend):  # noqa: F811
    if request.param == "hosted":
        return open_backend(loop=request.getfixturevalue("hosted").settings)
    return open_backend(**emptied_postgresql(request) if request.param == "postgresql" else {})


@pytest.fixture
def run(backend, capsys):
    """A command's JSON, or else what it shows."""

    def its(*words, code=0):
        capsys.readouterr()
        assert command(backend, *words) == code
        shown = capsys.readouterr()
        return json.loads(shown.out) if "--json" in words else shown.err if code else shown.out

    return its


@pytest.fixture
def export(capsys):
    def run(its_backend, *words):
        assert command(its_backend, "export", "--json", "--format", *words) == 0
        shown = capsys.readouterr()
        return list(map(json.loads, shown.out.splitlines())), json.loads(shown.err.splitlines()[-1])

    return run
