import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import psutil

from tests.support import forking, free_port, wait_for
from tests.support.gateway import COMMAND, QUICK_COMMAND, clean_environment, run_command


@contextmanager
def running_demo(folder, command, *flags, **env):
    """Its working folder and its place for temporary files are both `folder / "work"`."""
    work, log = folder / "work", folder / "demo.log"
    work.mkdir()
    with log.open("w") as output:
        environment = clean_environment(TMPDIR=str(work), COLUMNS="150", **env)
        process = subprocess.Popen(
            [*command, "demo", *flags], stdout=output, stderr=output, cwd=work, env=environment
        )

    def link():
        assert process.poll() is None, log.read_text()
        return re.search(r"Review page: (\S+)/ui#key=(\S+)\n", log.read_text())

    try:
        url, key = wait_for(link, 240).groups()
        with httpx.Client(base_url=url, headers={"X-API-Key": key}, trust_env=False, timeout=60) as admin:
            yield SimpleNamespace(process=process, admin=admin, log=log, work=work)
    finally:
        process.terminate()
        process.wait(60)


def assert_cleans_up(demo, how):
    children = forking.descendants(demo.process.pid)
    assert children
    assert list(demo.work.iterdir())
    demo.process.send_signal(how)
    assert demo.process.wait(60) == 0
    assert psutil.wait_procs(children, 5)[1] == []
    assert list(demo.work.iterdir()) == []
    assert "Traceback" not in demo.log.read_text()


def test_the_demo_shows_real_redaction_and_leaves_the_users_own_things_alone(tmp_path, hosted):
    config = tmp_path / "config.yaml"
    config.write_text(f"loop: {{base_url: '{hosted.url}', api_key: {hosted.key}}}")
    own = {"LOOP_GATEWAY_CONFIG": str(config), "LOOP_GATEWAY_DATA_DIR": str(tmp_path / "own")}
    with running_demo(tmp_path, COMMAND, "--port", "0", HTTP_PROXY=hosted.url, **own) as demo:
        printed = demo.log.read_text()
        stored = demo.admin.get("/api/loop/traces")
        traces = stored.json()["traces"]
        assert "scripted" in printed
        assert {trace["metadata"]["api"] for trace in traces} == {"chat", "responses", "messages"}
        assert {trace["deployment_id"] for trace in traces} == {"support", "ops-agent"}
        assert any(trace.get("tool_calls") for trace in traces)
        for sent in ("Jane", "Richard", "Major", "jane.doe@", "4242 4242", "ghp_", "555-0178", "gift cards"):
            assert sent in printed
            assert sent not in stored.text
        assert set(re.findall(r"\[redacted:\w+:\w+\]", stored.text)) == set(
            re.findall(r"\[redacted:\w+:\w+\]", printed)
        )
        assert re.findall(r"nothing stored: (\w+)", printed) == ["opted_out", "no_consent"]
        assert "sample-refund, disputed: It promises a refund" in printed
        assert demo.admin.get("/ui").status_code == 200
        assert_cleans_up(demo, signal.SIGINT)
    assert not hosted.requests
    assert not (tmp_path / "own").exists()


def test_without_a_network_or_its_port_the_demo_goes_on(tmp_path):
    nowhere = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}
    nowhere |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with socket.socket() as squatter:
        with suppress(OSError):  # Then it is busy already.
            squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            squatter.bind(("127.0.0.1", 8080))
            squatter.listen()
        with running_demo(tmp_path, QUICK_COMMAND, **nowhere) as demo:
            printed, stored = demo.log.read_text(), demo.admin.get("/api/loop/traces").text
            assert "Port 8080 is busy" in printed
            assert "Jane" not in stored
            assert "jane.doe@" not in stored
            assert_cleans_up(demo, signal.SIGTERM)


def test_a_busy_port_that_was_asked_for_is_an_error(tmp_path):
    with socket.create_server(("127.0.0.1", free_port())) as busy:
        env = {"TMPDIR": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        done = run_command("demo", "--port", busy.getsockname()[1], env=env)
    assert done.returncode == 2
    assert "choose another with --port" in done.stderr
    assert list(tmp_path.iterdir()) == []
