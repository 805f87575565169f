"""The gateway as its users run it: the command, in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import wait_for
from tests.support.forking import descendants

COMMAND = [sys.executable, "-m", "gateway"]
#: Under pytest this one is a quick fork, where `COMMAND` is always a new interpreter.
QUICK_COMMAND = [sys.executable, "-P", "-m", "gateway"]


def clean_environment(**more):
    """Without the machine's proxies, collectors or gateway settings, so that every call stays on loopback."""
    unwanted = re.compile(
        r"(?i).*_proxy$|OTEL_|LOOP_GATEWAY_|RUNBIOS_|OPENAI_|ANTHROPIC_|AWS_|GOOGLE_|GEMINI_"
    )
    return {name: value for name, value in os.environ.items() if not unwanted.match(name)} | more


def run_command(*words, env=None, fresh=False, **options):
    command = [*(COMMAND if fresh else QUICK_COMMAND), *map(str, words)]
    options.setdefault("input", "")
    return subprocess.run(
        command, capture_output=True, text=True, env=clean_environment(**env or {}), **options
    )


class Gateway:
    """`config` is the config file's content. Names are off and consent is quick unless it says otherwise.

    With `fresh` it is a new interpreter, for a test of what the gateway loads or how much memory it takes.
    """

    def __init__(
        self, folder, upstream_url, *, flags=(), env=None, verify=False, fresh=False, command=None, **config
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = config.pop("data_dir", folder / "data")
        self.config_path = folder / "config.yaml"
        self.log_path = folder / "gateway.log"
        self.config = {
            "listen": {"port": 0},
            "data_dir": str(self.data_dir),
            "upstreams": {"provider": {"base_url": f"{upstream_url}/v1"}},
            "consent": {"refresh_seconds": 0.3},
            "redaction": {"names": False},
            **config,
        }
        self.write_config()
        self.process = None
        self._verify = verify
        command = command or (COMMAND if fresh else QUICK_COMMAND)
        self._command = [*command, "serve", "--config", self.config_path, *flags]
        self._env = env or {}

    def write_config(self, **changes):
        self.config |= changes
        self.config_path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def start(self):
        earlier = len(self.log)
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=clean_environment(**self._env)
            )

        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"OPENAI_BASE_URL=(\S+)/v1", self.log[earlier:])

        self.url = wait_for(address)[1]
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=self._verify)
        assert self.http.get("/readyz").status_code == 200
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            children = self.children()
            self.http.close()
            self.process.send_signal(how)
            try:
                self.process.wait(45)
            finally:
                self.process.kill()
                for child in psutil.wait_procs(children, 5)[1]:
                    with suppress(psutil.Error):
                        child.kill()

    def children(self):
        return descendants(self.process.pid)

    @property
    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    @property
    def admin_key(self):
        return self.config.get("admin_key") or (self.data_dir / "admin.key").read_text().strip()

    def run(self, *words, **options):
        return run_command(*words, "--config", self.config_path, env=self._env, **options)

    def json(self, *words):
        done = self.run(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def admin(self, method, path, **options):
        """A request to the running gateway's /api/loop."""
        return self.http.request(method, f"/api/loop{path}", headers={"X-API-Key": self.admin_key}, **options)

    def consent(self, source="default", enabled=True, **more):
        self.admin("PUT", f"/configs/{source}", json={"enabled": enabled, **more}).raise_for_status()
        return self

    def chat(self, said="Where is my parcel?", *, source=None, headers=None, **body):
        """`said` is one user message, or a whole history."""
        messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
        path = f"{f'/s/{source}' if source else ''}/v1/chat/completions"
        return self.http.post(path, json={"model": "small-1", "messages": messages, **body}, headers=headers)

    def trace(self, response):
        """The trace for a reply's sample id, once the embedded loop has it."""
        path = f"/traces/{response.headers['x-loop-sample-id']}"
        return wait_for(lambda: self.admin("GET", path).json().get("trace"))

    def count(self, name, **labels):
        """The sum of `loop_gateway_<name>` over the samples that have these labels."""
        lines = re.findall(rf"(?m)^loop_gateway_{name}[ {{].*\n", self.http.get("/metrics").text)
        families = text_string_to_metric_families("".join(lines))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        )

    def wait_count(self, name, number, **labels):
        with suppress(AssertionError):
            wait_for(lambda: self.count(name, **labels) >= number)
        assert self.count(name, **labels) == number, self.http.get("/metrics").text + self.log

    def at_rest(self):
        """Every byte in the data folder and the log."""
        data = self.log_path.read_bytes()
        for path in self.data_dir.rglob("*"):
            with suppress(OSError):
                data += path.read_bytes()
        return data


@contextmanager
def serving(tmp_path_factory, provider, **config):
    """For a fixture that several tests share: a running gateway, in front of its `.provider`."""
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), provider.url, **config)
    gateway.provider = provider
    try:
        yield gateway.start()
    finally:
        gateway.stop()
