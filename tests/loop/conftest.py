import tempfile
import threading
from functools import cache
from pathlib import Path

import psycopg
import pytest
import yaml

from gateway.config import DATABASE_FILE, Config, load_config
from gateway.core.problems import Problems
from gateway.delivery.backend import Backend
from gateway.delivery.consent import ConsentBook
from gateway.delivery.sender import Sender
from gateway.loop.embedded import reading, search
from gateway.store.database import Store
from tests.loop.support import KEYS
from tests.support.gateway import serving
from tests.support.provider import Provider


@cache
def _empty_sqlite():
    """Copying it is much quicker than running the migrations."""
    with tempfile.TemporaryDirectory() as folder:
        Store(Config(data_dir=folder)).close()
        return Path(folder, DATABASE_FILE).read_bytes()


@cache
def _migrated(postgres):
    with tempfile.TemporaryDirectory() as folder:
        Store(Config(data_dir=folder, store=(address := postgres.new_database()))).close()
    return address


def emptied_postgresql(request):
    """Config keys for one database that has its tables already, which is much quicker than a new one."""
    address = _migrated(request.getfixturevalue("postgres"))
    with psycopg.connect(address) as db:
        tables = db.execute("SELECT relname FROM pg_stat_user_tables WHERE relname != 'alembic_version'")
        db.execute("SET LOCAL session_replication_role = replica")  # No foreign key is checked.
        db.execute("; ".join(f"DELETE FROM {name}" for (name,) in tables))
        db.execute("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
    return {"store": address}


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    return {} if request.param == "sqlite" else emptied_postgresql(request)


@pytest.fixture
def open_backend(tmp_path):
    """A store and its loop in this process, with `config_path` for running commands on the same."""
    opened = []

    def open_with(**settings):
        path, data = tmp_path / "config.yaml", tmp_path / "data"
        if not data.exists() and not settings.keys() & {"store", "data_dir"}:
            data.mkdir(mode=0o700)
            (data / DATABASE_FILE).touch(mode=0o600)
            (data / DATABASE_FILE).write_bytes(_empty_sqlite())
        path.write_text(yaml.safe_dump({"data_dir": str(data), **settings}))
        opened.append(Backend(load_config(str(path))))
        opened[-1].config_path = path
        for source in ("support", "sales"):
            opened[-1].set_consent(source, {"enabled": True}, "test")
        return opened[-1]

    yield open_with
    for backend in opened:
        backend.close()


@pytest.fixture
def backend(open_backend, store_settings):
    return open_backend(**store_settings)


@pytest.fixture
def loop(backend):
    return backend.loop


@pytest.fixture
def deliver():
    senders = []

    def start(backend):
        consent = ConsentBook(backend.config, backend.loop, Problems(), {})
        senders.append(Sender(backend.store, backend.loop, consent, Problems()))
        threading.Thread(target=senders[-1].run, daemon=True).start()

    yield start
    for sender in senders:
        sender.drain(10)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One gateway with a stored key and reviewers. Its tests keep to sources of their own."""
    with Provider() as provider:
        upstreams = {"provider": {"base_url": f"{provider.url}/v1", "api_key": "made-up"}}
        with serving(tmp_path_factory, provider, upstreams=upstreams, reviewers=KEYS) as gateway:
            yield gateway


@pytest.fixture
def small_blocks(monkeypatch):
    """So that the search index is built, and used, with few traces."""
    monkeypatch.setattr(search, "BLOCK", 64)
    monkeypatch.setattr(search, "_SLICE_BYTES", 8)
    monkeypatch.setattr(search, "_BUCKETS_IN_A_PART", 128)
    monkeypatch.setattr(reading, "_FEW", 0)
