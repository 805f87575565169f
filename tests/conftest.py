import gc
import itertools
import os
import shutil
import sys
import tempfile

import pytest
import trustme
from xdist.scheduler import LoadFileScheduling

import loop_gateway  # noqa: F401  First, so that the tests and the gateway have the same `redaction`.
from tests.support import forking
from tests.support.gateway import Gateway, serving
from tests.support.hosted import HostedLoop
from tests.support.postgres import Postgres, find_programs
from tests.support.provider import Provider


def pytest_configure(config):
    # Many containers switch the bytecode cache off, and then every process compiles the whole project.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    _keep_files_in_memory(config)
    forking.install(getattr(config, "workerinput", {}).get("forks"))
    gc.set_threshold(50_000)  # The SDKs' imports make millions of objects, and next to no garbage.


def _keep_files_in_memory(config):
    """A store waits for the disk at every commit. Set TMPDIR to look at a test's files afterwards."""
    has_room = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4e9
    if has_room and "TMPDIR" not in os.environ:
        folder = os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir="/dev/shm")
        os.chmod(folder, 0o711)  # PostgreSQL may run as another user.
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_configure_node(node):
    node.workerinput["forks"] = str(forking.server())


def pytest_xdist_make_scheduler(config, log):
    return _ByFile(config, log)


class _ByFile(LoadFileScheduling):
    def _split_scope(self, nodeid):
        """One process takes all of the page's tests, so that one browser starts."""
        return "ui" if nodeid.startswith("tests/ui/") else super()._split_scope(nodeid)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left to finish one alone."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/test_drill", "tests/ui/")))


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    forking.finish()


@pytest.fixture(scope="session")
def _authority(tmp_path_factory):
    trustme.CA().cert_pem.write_to_path(path := tmp_path_factory.mktemp("authority") / "ca.pem")
    return path


@pytest.fixture(scope="module", autouse=True)
def _trusting_one_authority(request, _authority):
    """Each of a thousand clients would otherwise parse every public authority's certificate."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "redaction":  # These fetch a model from its hub.
            patch.setenv("SSL_CERT_FILE", str(_authority))
        yield


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def hosted():
    with HostedLoop() as server:
        yield server


@pytest.fixture
def start_gateway(tmp_path, provider):
    """Starts gateways in front of `provider`, each with the config keys given, and stops them afterwards."""
    started, numbers = [], itertools.count()

    def start(**config):
        started.append(Gateway(tmp_path / f"gateway-{next(numbers)}", provider.url, **config))
        return started[-1].start()

    yield start
    for gateway in started:
        gateway.stop()


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        pytest.skip("PostgreSQL is not installed")
    server = Postgres(programs)
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    """Config keys for an empty store of each kind."""
    return {} if request.param == "sqlite" else {"store": request.getfixturevalue("postgres").new_database()}


@pytest.fixture(scope="session")
def _session_gateway(tmp_path_factory):
    with Provider() as provider, serving(tmp_path_factory, provider, limits={"sources": 1000}) as gateway:
        yield gateway


@pytest.fixture
def shared_gateway(_session_gateway):
    """One gateway with the embedded loop for the whole run, in front of `.provider`. Keep to your sources."""
    _session_gateway.provider.reset()
    return _session_gateway
