import os
import re
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from gateway.config import Config
from gateway.core.errors import ConfigError, StoreUnavailable
from gateway.core.keyed import Keyed
from gateway.delivery.backend import Backend
from gateway.store import schema
from gateway.store.database import Store
from gateway.store.migrations import upgrade
from tests.loop.support import ids, judge, post
from tests.support import free_port, wait_for


@pytest.fixture
def config(tmp_path, store_settings):
    return Config(data_dir=tmp_path, **store_settings)


def test_the_migrations_build_exactly_what_a_new_store_is_given(config):
    def structure(db):
        found = inspect(db)
        parts = (found.get_columns, found.get_indexes, found.get_foreign_keys, found.get_table_options)
        tables = {
            table: [found.get_pk_constraint(table)["constrained_columns"]]
            + [sorted(map(described, part(table))) for part in parts]
            for table in found.get_table_names()
        }
        counted = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%' ORDER BY 1"
        return tables, config.store or db.exec_driver_sql(counted).all()

    def described(part):
        return re.sub(r" at 0x\w+", "", repr(part))

    with closing(Store(config)) as store, store.write(alone=True) as db:
        given = structure(db)
        schema.metadata.drop_all(db)
        upgrade(db)
        assert structure(db) == given
        assert MigrationContext.configure(db).get_current_revision() == schema.REVISION


def test_stores_opened_at_once_agree_on_one_secret(config):
    def secret(_):
        store = Store(config)
        try:
            return store.keyed.secret
        finally:
            store.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(secret, range(4)))) == 1


def test_a_store_from_a_later_release_is_refused_whole(config):
    with Backend(config) as backend, backend.store.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreUnavailable, match="newer loop-gateway"):
        Store(config)


def test_keyed_hashes_never_change_because_stored_ids_and_tombstones_depend_on_them():
    keyed = Keyed("a secret")
    assert keyed.conversation("run-1") == "dnmpdicmieojenmebcahaoimnijbknnm"
    assert keyed.user_label("ana") == "user-ocflnbgnhiiengobnhoglooodfchmang"
    assert keyed.position("sample", "x") == 0.574866479824113


def test_a_writer_gives_up_on_a_lock_that_is_never_released(config, monkeypatch):
    monkeypatch.setattr("gateway.store.database._LOCK_SECONDS", 1)
    locked = pytest.raises(StoreUnavailable, match="locked by another process")
    with Backend(config) as holder, Backend(config) as waiter, holder.store.write(), locked:
        waiter.set_consent("support", {"enabled": False}, "test")


def test_an_sqlite_that_is_too_old_is_refused_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(ConfigError, match=r"needs 3\.35 or later"):
        Store(Config(data_dir=tmp_path))


@pytest.fixture
def pooled(postgres):
    """The address of an empty database behind PgBouncer, whose clients take turns on two connections."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    name, port = postgres.new_database().rpartition("/")[2], free_port()
    with tempfile.NamedTemporaryFile("w") as settings:
        settings.write(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=tester\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        settings.flush()
        os.chmod(settings.name, 0o644)
        user = "nobody" if os.geteuid() == 0 else None
        with (
            subprocess.Popen([program, "--quiet", settings.name], user=user) as pooler,
            socket.socket() as probe,
        ):
            try:
                wait_for(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
                yield f"postgresql://tester@127.0.0.1:{port}/{name}"
            finally:
                pooler.kill()


def test_the_store_works_behind_pgbouncer_in_transaction_mode(pooled, tmp_path):
    with Backend(Config(data_dir=tmp_path, store=pooled)) as backend, ThreadPoolExecutor(4) as pool:
        backend.set_consent("support", {"enabled": True}, "test")

        def work(number):
            trace_id = post(backend.loop, f"Parcel {number:02}", conversation_id=str(number % 3))
            judge(backend.loop, trace_id, verdict="accepted")
            assert ids(backend.loop, q=f'"parcel {number:02}"', signal="good") == [trace_id]
            backend.loop.delete(trace_id)

        list(pool.map(work, range(16)))
        assert backend.loop.stats()["traces"] == 0
