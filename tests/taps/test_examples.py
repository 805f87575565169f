"""The examples, run as their own first lines say."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support import forking, free_port, wait_for
from tests.support.gateway import clean_environment
from tests.taps.support import ANSWER, KEY, ROOT, Tap, write_config


@pytest.fixture
def support(config, shared_loop):
    return Tap(config, shared_loop, "support")


@pytest.fixture
def env(tmp_path, shared_loop, provider):
    upstreams = {"provider": {"base_url": f"{provider.url}/v1"}}
    return clean_environment(
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        LOOP_GATEWAY_CONFIG=str(write_config(tmp_path, shared_loop, upstreams=upstreams)),
        OPENAI_BASE_URL=f"{provider.url}/v1",
        OPENAI_API_KEY=KEY,
        GATEWAY_PORT=str(free_port()),
        **forking.environment(),
    )


@pytest.mark.parametrize(
    "command", ["python examples/base_url.py", "sh examples/sidecar/run.sh", "python examples/script.py"]
)
def test_an_example_leaves_one_redacted_trace(support, env, proxy, command):
    env |= {"GATEWAY_URL": proxy.url}
    done = subprocess.run(command.split(), cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, ANSWER in done.stdout) == (0, True), done.stderr
    assert "[redacted:email:" in support.delivered(1)[0]["messages"][0]["content"]


def test_the_middleware_example_gives_its_sample_id(support, env):
    def ask():
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return httpx.post(f"http://127.0.0.1:{env['GATEWAY_PORT']}/ask?question=Hello", timeout=60).json()

    command = f"uvicorn --app-dir examples middleware:app --port {env['GATEWAY_PORT']}"
    with subprocess.Popen(command.split(), cwd=ROOT, env=env) as server:
        try:
            reply = wait_for(ask)
        finally:
            server.terminate()
    assert reply == {"answer": ANSWER, "sample_ids": [support.delivered(1)[0]["request_id"]]}


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_node_examples_correction_becomes_a_training_row(start_gateway):
    gateway = start_gateway().consent("support")
    env = clean_environment(GATEWAY_URL=gateway.url, OPENAI_API_KEY=KEY)
    assert ANSWER in subprocess.check_output(["node", ROOT / "examples/feedback.mjs"], env=env, text=True)
    assert wait_for(lambda: "It left us today." in gateway.run("export", "--format", "sft").stdout)
