"""The files in deploy/: their configs load, their parts agree, and outside validators accept them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ByteSize, TypeAdapter

from gateway.config import Config, load_config
from gateway.config.model import Limits
from gateway.core.reasons import Skip
from gateway.server.settings import check_listening
from tests.support import free_port, made_up_token, wait_for
from tests.support.gateway import clean_environment, serving
from tests.support.provider import Provider, Say
from tests.support.tls import Certificates

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus/alerts.yaml"
UNIT = DEPLOY / "systemd/loop-gateway.service"
DRAIN_SECONDS = Config().limits.drain_seconds


def read(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def pod(layout):
    """The pod's spec, and the gateway's container in it."""
    spec = read(f"kubernetes/{layout}/deployment.yaml")["spec"]["template"]["spec"]
    containers = spec.get("initContainers", []) + spec["containers"]
    return spec, next(each for each in containers if each["name"] == "loop-gateway")


def variables_given(folder):
    if folder.parent.name == "kubernetes":
        return [each["name"] for each in pod(folder.name)[1]["env"]]
    return (
        read("compose/compose.yaml")["services"]["gateway"]["environment"] if folder.name == "compose" else []
    )


def validator(*choices):
    """The first of these commands that this machine has."""
    for choice in choices:
        program, *words = choice.split()
        if shutil.which(program) and not subprocess.run([program, *words], capture_output=True).returncode:
            return [program, *words[:-1]]
    pytest.skip(f"{choices[0].split()[0]} is not installed")


def output_of(*command, **options):
    options.setdefault("env", clean_environment())
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("path", sorted(DEPLOY.rglob("config.yaml")), ids=lambda path: path.parent.name)
def test_a_config_loads_with_only_the_variables_that_its_deployment_gives(path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)", path.read_text()):
        monkeypatch.delenv(name, raising=False)
    addresses = {"DATABASE_URL": "postgresql://127.0.0.1/none", "UPSTREAM_BASE_URL": "http://127.0.0.1:9/v1"}
    for seed, name in enumerate(variables_given(path.parent)):
        monkeypatch.setenv(name, addresses.get(name) or made_up_token(seed))
    config = load_config(path)
    check_listening(config)
    assert (config.listen.port, config.limits.drain_seconds) == (8080, DRAIN_SECONDS)
    assert config.admin_key or not config.store


def test_every_grace_period_outlasts_the_drain():
    fleet, container = pod("fleet")
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert fleet["terminationGracePeriodSeconds"] > pause + DRAIN_SECONDS
    assert pod("sidecar")[0]["terminationGracePeriodSeconds"] > 30 + DRAIN_SECONDS
    assert int(read("compose/compose.yaml")["services"]["gateway"]["stop_grace_period"][:-1]) > DRAIN_SECONDS
    assert int(re.search(r"TimeoutStopSec=(\d+)", UNIT.read_text())[1]) > DRAIN_SECONDS


def test_the_compose_agent_keeps_its_network_and_finds_the_gateway_by_a_name_that_it_accepts(running):
    agent = read("compose/compose.yaml")["services"]["agent"]
    address = urlsplit(agent["environment"]["OPENAI_BASE_URL"])
    assert ("network_mode" in agent, address.hostname) == (False, "gateway")
    assert running[0].http.get("/v1/models", headers={"Host": address.netloc}).status_code == 200


@pytest.mark.parametrize("layout", ["sidecar", "fleet"])
def test_a_worker_meets_its_own_memory_limit_before_the_container_does(layout):
    limits = Limits(**read(f"kubernetes/{layout}/config.yaml")["limits"])
    container = TypeAdapter(ByteSize).validate_python(pod(layout)[1]["resources"]["limits"]["memory"] + "B")
    assert container > 2 * limits.worker_bytes + 3 * limits.body_bytes + 2 * limits.queue_bytes


def test_the_probe_reaches_a_gateway_that_has_tls(start_gateway, tmp_path):
    port = start_gateway(**Certificates(tmp_path).gateway_options).url.rpartition(":")[2]
    assert output_of(sys.executable, DEPLOY / "docker/probe.py", "/readyz", port) == ""


def test_the_sidecar_is_native_and_is_probed_from_inside():
    spec, container = pod("sidecar")
    assert container in spec["initContainers"] and container["restartPolicy"] == "Always"
    assert all("exec" in container[probe] for probe in ("startupProbe", "livenessProbe"))


@pytest.mark.parametrize("layout", ["sidecar", "fleet"])
def test_the_manual_makes_every_secret_that_a_pod_reads(layout):
    manual = (ROOT / "docs/deployment.md").read_text().replace("\\\n", "")
    for variable in pod(layout)[1]["env"]:
        secret = variable["valueFrom"]["secretKeyRef"]
        assert re.search(rf"create secret generic {secret['name']} .*={secret['key']}=", manual)


def test_the_image_copies_only_what_exists_and_is_let_through():
    let_through = re.findall(r"(?m)^!(.+?)/?$", (ROOT / ".dockerignore").read_text())
    copied = " ".join(re.findall(r"(?m)^COPY (?!--)(.+) \S+$", (DEPLOY / "Dockerfile").read_text())).split()
    assert copied
    for path in copied:
        assert (ROOT / path).exists() and any(Path(path).is_relative_to(each) for each in let_through)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A gateway with consent on, after the Compose agent has called it; and what the agent printed."""
    with Provider() as provider, serving(tmp_path_factory, provider) as gateway:
        lookup = Say("", [("find_order", {"email": "ana@example.org"})])
        provider.script = lambda body: Say() if body["messages"][-1]["role"] == "tool" else lookup
        wait_for(lambda: gateway.count("redactor_ready"), 200)
        gateway.consent()
        settings = {"OPENAI_BASE_URL": f"{gateway.url}/v1", "OPENAI_API_KEY": "none", "MODEL": "small-1"}
        said = output_of(sys.executable, DEPLOY / "compose/agent.py", env=clean_environment(**settings))
        gateway.chat(source="other")
        gateway.wait_count("delivered_total", 2)
        gateway.wait_count("skipped_total", 1)
        wait_for(lambda: "\nloop_gateway_outbox_bytes " in gateway.http.get("/metrics").text)
        yield gateway, said


def test_the_compose_agent_is_captured_with_its_tool_call(running):
    gateway, said = running
    assert said.strip() == Say().text
    traces = json.dumps(gateway.json("traces", "list"))
    assert "find_order" in traces and "ana@example.org" not in traces


def test_the_probe_tells_a_gateway_from_a_refusal_and_from_nothing(running):
    port = running[0].url.rpartition(":")[2]
    probes = [("/readyz", port), ("/healthz", port), ("/absent", port), ("/readyz", str(free_port()))]
    command = [sys.executable, DEPLOY / "docker/probe.py"]
    codes = [subprocess.run([*command, *each], capture_output=True).returncode for each in probes]
    assert codes == [0, 0, 1, 1]


def test_the_alerts_name_only_real_metrics_labels_and_reasons(running):
    families = text_string_to_metric_families(running[0].http.get("/metrics").text)
    served = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    for rule in read(ALERTS)["groups"][0]["rules"]:
        if not rule["expr"].startswith("up{"):
            (name,) = set(re.findall(r"loop_gateway_\w+", rule["expr"]))
            grouped = re.findall(r"\w+", "".join(re.findall(r"by \((.*?)\)", rule["expr"])))
            assert {*grouped, *re.findall(r'(\w+)=~?"', rule["expr"])} <= served[name]
    reasons = "|".join(re.findall(r'reason=~?"(.*?)"', ALERTS.read_text()))
    assert set(reasons.split("|")) <= set(Skip)


def test_the_manual_lists_exactly_the_metrics_that_are_served(running):
    served = re.findall(r"# TYPE loop_gateway_(\w+)", running[0].http.get("/metrics").text)
    section = (ROOT / "docs/deployment.md").read_text().partition("## Metrics")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"[|,] `(\w+)`", section)) == sorted(served)


def test_promtool_accepts_the_alerts_and_sees_them_fire():
    promtool = validator("promtool --version")
    assert "SUCCESS" in output_of(*promtool, "check", "rules", ALERTS)
    assert "SUCCESS" in output_of(*promtool, "test", "rules", ALERTS.with_name("alerts_test.yaml"))


@pytest.mark.parametrize("layout", ["sidecar", "fleet"])
def test_the_manifests_fit_kubernetes_schemas(layout):
    schemas = pytest.importorskip("kubernetes_validate")
    for name in read(f"kubernetes/{layout}/kustomization.yaml")["resources"]:
        assert schemas.validate(read(f"kubernetes/{layout}/{name}"), "1.37", strict=True)


@pytest.mark.parametrize("layout", ["sidecar", "fleet"])
def test_kustomize_joins_the_pod_to_its_config_and_image(layout):
    build = validator("kustomize build --help", "kubectl kustomize --help")
    built = {
        each["kind"]: each for each in yaml.safe_load_all(output_of(*build, DEPLOY / "kubernetes" / layout))
    }
    spec = built["Deployment"]["spec"]["template"]["spec"]
    assert spec["volumes"][0]["configMap"]["name"] == built["ConfigMap"]["metadata"]["name"]
    assert all(":" in each["image"] for each in spec.get("initContainers", []) + spec["containers"])


def test_compose_accepts_its_file():
    compose = validator("docker compose version", "docker-compose version")
    if output_of(*compose, "version", "--short").startswith("1."):
        pytest.skip("the file needs Compose 2 or later")
    resolved = output_of(*compose, "-f", DEPLOY / "compose/compose.yaml", "config")
    services = yaml.safe_load(resolved)["services"]
    assert Path(services["gateway"]["build"]["context"]) == ROOT
    assert services["agent"]["networks"].keys() == services["gateway"]["networks"].keys()


def test_systemd_accepts_the_unit(tmp_path):
    analyze = validator("systemd-analyze --version")
    # It insists that the program exists, and only warns of a key that it doesn't know.
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/loop-gateway/bin/loop-gateway", sys.executable))
    assert UNIT.name not in output_of(*analyze, "verify", unit)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_worker_that_runs_out_of_memory_loses_that_exchange_alone(start_gateway):
    limits = read("kubernetes/fleet/config.yaml")["limits"]
    gateway = start_gateway(
        fresh=True, limits=limits, redaction={"names": False, "hook": "tests.capturing.hooks:on_cue"}
    ).consent()
    assert gateway.chat("swell now").status_code == 200
    gateway.wait_count("skipped_total", 1)
    assert gateway.trace(gateway.chat())["completion"] == Say().text
    status = Path(f"/proc/{gateway.children()[0].pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10 < Limits(**limits).worker_bytes
