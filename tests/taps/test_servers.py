"""Real servers, all on one data folder, stopped by SIGTERM straight after their last answer."""

import sys
from contextlib import suppress
from subprocess import STDOUT, Popen

import httpx
import psutil
import pytest

from tests.support import forking, free_port, wait_for
from tests.support.gateway import clean_environment
from tests.taps.support import ROOT

APP = "tests.taps.apps:app"
UVICORN = "uvicorn --port {port}"
HYPERCORN = "hypercorn --bind 127.0.0.1:{port}"
GUNICORN = (
    "gunicorn --bind 127.0.0.1:{port} --workers 2 --graceful-timeout 200 -k uvicorn.workers.UvicornWorker"
)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(command, **env):
        port = free_port()
        with (tmp_path / "log").open("w") as log:
            words = [sys.executable, "-m", *command.format(port=port).split(), APP]
            env = clean_environment(HOME=str(tmp_path), **env)
            started.append(Popen(words, cwd=ROOT, env=env, stdout=log, stderr=STDOUT))
        return started[-1], f"http://127.0.0.1:{port}"

    yield start
    for server in started:
        if server.poll() is None:
            for process in (*forking.descendants(server.pid), server):
                process.kill()


@pytest.mark.parametrize(
    ("command", "framework"),
    [
        (UVICORN, "django"),
        (f"{UVICORN} --workers 2", "starlette"),
        (HYPERCORN, "starlette"),
        (GUNICORN, "starlette"),
        (f"{GUNICORN} --preload", "django"),
    ],
    ids=["uvicorn-django", "uvicorn-workers", "hypercorn", "gunicorn", "gunicorn-preload-django"],
)
def test_every_call_is_delivered_once_and_no_process_is_left(
    start, tap, config, provider, tmp_path, command, framework
):
    server, url = start(
        command,
        LOOP_GATEWAY_CONFIG=str(config),
        PROVIDER_URL=provider.url,
        SOURCE=tap.source,
        FRAMEWORK=framework,
        **{} if command == UVICORN else forking.environment(),  # One has real workers.
    )
    pids = []

    def every_worker_has_answered():
        assert server.poll() is None, (tmp_path / "log").read_text()
        with suppress(httpx.ConnectError):
            pids.append(httpx.get(f"{url}/ask", timeout=60).raise_for_status().text)
        return len(pids) >= 3 and len(set(pids)) == (2 if "--workers" in command else 1)

    wait_for(every_worker_has_answered)
    children = forking.descendants(server.pid)
    server.terminate()
    server.wait(200)
    assert all("ana@" not in str(trace) for trace in tap.delivered(len(pids)))
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(children, 2)[1])
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("command", [UVICORN, HYPERCORN])
def test_a_server_refuses_to_start_with_a_bad_config(start, tmp_path, command):
    (tmp_path / "bad.yaml").write_text("sourcs: {}")
    server, _ = start(command, LOOP_GATEWAY_CONFIG=str(tmp_path / "bad.yaml"))
    server.wait(60)
    assert "sourcs: unknown key; did you mean `sources`?" in (tmp_path / "log").read_text()
