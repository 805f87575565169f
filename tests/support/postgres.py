"""A PostgreSQL server of the tests' own, from whichever installation the machine has."""

import glob
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support import free_port


def find_programs():
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)]
    return next((Path(each).resolve().parent for each in found if each), None)


class Postgres:
    def __init__(self, programs):
        self._programs = programs
        self._folder = tempfile.mkdtemp(prefix="loop-gateway-pg-")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run(
            "initdb", "--auth=trust", "--username=tester", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        options += " -c fsync=off -c full_page_writes=off -c autovacuum=off -c jit=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def new_database(self):
        """The address of an empty database."""
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://tester@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "--pgdata", f"{self._folder}/data"]
        subprocess.run(command, check=True, capture_output=True, user=self._user, cwd=self._folder)
