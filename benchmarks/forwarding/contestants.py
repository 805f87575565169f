"""Each contestant as it would run in production: one serving process, keep-alive, no logs."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.forwarding import install
from benchmarks.forwarding.install import BenchError
from benchmarks.forwarding.load import KEY, Door
from gateway.core.network import is_loopback

GATEWAY, HOSTED, NAMES = "loop-gateway", "loop-gateway, hosted loop", "loop-gateway, default config"
GRADED = "loop-gateway, default config and five graders"
LITELLM, PORTKEY, NGINX, DIRECT = "LiteLLM", "Portkey", "nginx", "no proxy"


class Ground(NamedTuple):
    """What all contestants share."""

    #: The upstream's ports, by "plain" and "tls".
    ports: dict[str, int]
    ca_file: Path

    def url(self, wire: str) -> str:
        return f"{'https' if wire == 'tls' else 'http'}://127.0.0.1:{self.ports[wire]}"


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads. This is Linux's clock for a process; /proc counts in 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


class Contestant:
    #: Calls to each upstream before it is measured.
    warm_calls = 200

    def __init__(self, name: str, ground: Ground, folder: Path) -> None:
        self.name = name
        self.ground = ground
        self.folder = folder
        self.process: psutil.Popen | None = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def prepare(self) -> tuple[list[object], dict[str, str]]:
        """Write its configuration, and give its command and environment."""
        raise NotImplementedError

    def door(self, wire: str) -> Door:
        return Door(self.port, f"/s/{wire}")

    def counts(self) -> Counter[str] | None:
        """How many exchanges have met each end, for one that captures."""
        return None

    def start(self) -> float:
        """Returns the moment of its launch."""
        command, settings = self.prepare()
        # No proxy, collector or key of this machine reaches it, and Python may keep its bytecode.
        kept = ("PATH", "HOME", "LANG", "XDG_CACHE_HOME")
        environment = {name: os.environ[name] for name in kept if name in os.environ} | settings
        with (self.folder / "log").open("w") as log:
            began = time.perf_counter()
            self.process = psutil.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return began

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            family = self.family()
            self.process.send_signal(signal.SIGTERM)
            for process in psutil.wait_procs(family, 5)[1]:
                with suppress(psutil.Error):
                    process.kill()

    def family(self) -> list[psutil.Process]:
        """The serving process, then its workers."""
        if self.process.poll() is not None:
            raise self.failure("ended")
        return [self.process, *self.process.children(recursive=True)]

    def megabytes(self) -> list[float]:
        return [process.memory_info().rss / 1e6 for process in self.family()]

    def check_loopback(self) -> None:
        for process in self.family():
            for each in process.net_connections():
                if not all(is_loopback(address.ip) for address in (each.laddr, each.raddr) if address):
                    raise self.failure("has a socket beyond loopback")

    def failure(self, what: str) -> BenchError:
        log = self.folder / "log"
        return BenchError(f"{self.name} {what}. Its log:\n{log.read_text()[-2000:] if log.exists() else ''}")

    def _write(self, name: str, content: str) -> Path:
        (self.folder / name).write_text(content)
        return self.folder / name


class Direct(Contestant):
    """The upstream itself: what a call takes with nothing in its way. The caller never speaks TLS."""

    def door(self, wire: str) -> Door:
        return Door(self.ground.ports["plain"])

    def start(self) -> float:
        return time.perf_counter()

    def family(self) -> list[psutil.Process]:
        return []


class Gateway(Contestant):
    """A source for each upstream, and one that samples everything out. All have consent."""

    SOURCES = ("plain", "tls", "unsampled")
    GRADERS = (
        ("contains", {"required": ["the"], "forbidden": ["as an AI", "I apologize"]}),
        ("regex", {"pattern": r"\b[A-Z]\w+ \w+\b.*\."}),
        ("json_valid", {"keys": ["answer"]}),
        ("numeric", {"expected": 42, "tolerance": 1}),
        ("tool_valid", {}),
    )

    def prepare(self) -> tuple[list[object], dict[str, str]]:
        ground, ca_file = self.ground, str(self.ground.ca_file)
        config: dict[str, Any] = {
            "listen": {"port": self.port},
            "admin_key": f"admin-{KEY}",
            "upstreams": {
                wire: {"base_url": f"{ground.url(wire)}/v1", "ca_file": ca_file} for wire in ground.ports
            },
            "sources": {
                **{wire: {"upstream": wire} for wire in ground.ports},
                "unsampled": {"upstream": "plain", "sample_rate": 1e-12},  # At 0, nothing is even copied.
            },
        }
        if self.name not in (NAMES, GRADED):
            config["redaction"] = {"names": False}
        if self.name == HOSTED:
            config["loop"] = {"base_url": ground.url("tls"), "api_key": KEY, "ca_file": ca_file}
        command = [sys.executable, "-m", "gateway"]
        options = ["--config", str(self._write("config.yaml", yaml.safe_dump(config)))]
        options += ["--data-dir", str(self.folder / "data")]
        if self.name != HOSTED and not (self.folder / "data").exists():
            steps = [(["consent", "on", source], "") for source in self.SOURCES]
            for kind, rule in self.GRADERS if self.name == GRADED else ():
                steps.append(
                    (["grader", "add", "-"], json.dumps({"name": kind, "kind": kind, "config": rule}))
                )
            for words, given in steps:
                done = subprocess.run(
                    [*command, *words, *options], input=given, capture_output=True, text=True
                )
                if done.returncode:
                    raise BenchError(f"`loop-gateway {' '.join(words)}` failed: {done.stderr}")
        return [*command, "serve", *options], {}

    def counts(self) -> Counter[str]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        counts: Counter[str] = Counter()
        for family in text_string_to_metric_families(text):
            counts[family.name.removeprefix("loop_gateway_")] = sum(each.value for each in family.samples)
        return counts


class LiteLLM(Contestant):
    """No database or callbacks, and only the master key that it insists on."""

    def prepare(self) -> tuple[list[object], dict[str, str]]:
        def model(wire: str) -> dict[str, Any]:
            settings = {"model": "openai/gpt-4o-mini", "api_base": f"{self.ground.url(wire)}/v1"}
            return {"model_name": wire, "litellm_params": settings | {"api_key": KEY}}

        config = {
            "model_list": [model(wire) for wire in self.ground.ports],
            "litellm_settings": {"num_retries": 0, "request_timeout": 600, "callbacks": []},
            "general_settings": {"disable_spend_logs": True, "disable_error_logs": True},
        }
        logs = self._write("logs.json", '{"version": 1, "loggers": {"uvicorn.access": {"propagate": false}}}')
        command = [install.litellm(), "--config", self._write("config.yaml", yaml.safe_dump(config))]
        command += ["--host", "127.0.0.1", "--port", self.port, "--num_workers", 1, "--log_config", logs]
        local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS")
        return command, {
            **{f"LITELLM_LOCAL_{name}": "True" for name in (*local, "POLICY_TEMPLATES")},
            "LITELLM_TELEMETRY_DISABLED": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "HF_HUB_OFFLINE": "1",
            "LITELLM_MASTER_KEY": KEY,
            "LITELLM_MODE": "PRODUCTION",
            "LITELLM_LOG": "ERROR",
            "SSL_CERT_FILE": str(self.ground.ca_file),
        }

    def door(self, wire: str) -> Door:
        return Door(self.port, model=wire)


class Portkey(Contestant):
    warm_calls = 3000  # Its compiler needs them.
    # It has no setting for its address, and would listen on all of them.
    _ON_LOOPBACK = """
        const { prototype } = require("node:net").Server, { listen } = prototype;
        prototype.listen = function (port, _, ready) {
            return listen.call(this, port, "127.0.0.1", 4096, ready);
        };
    """

    def prepare(self) -> tuple[list[object], dict[str, str]]:
        command = ["node", "--require", self._write("loopback.cjs", self._ON_LOOPBACK), install.portkey()]
        settings = {"NODE_ENV": "production", "NODE_EXTRA_CA_CERTS": str(self.ground.ca_file)}
        return [*command, f"--port={self.port}", "--headless"], settings

    def door(self, wire: str) -> Door:
        headers = (("x-portkey-provider", "openai"), ("x-portkey-custom-host", f"{self.ground.url(wire)}/v1"))
        return Door(self.port, headers=headers)


class Nginx(Contestant):
    def prepare(self) -> tuple[list[object], dict[str, str]]:
        ports, folder = self.ground.ports, self.folder
        pool = "keepalive 1024; keepalive_requests 1000000;"
        temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = f"""
            daemon off; master_process off; pid {folder}/pid; error_log stderr error;
            events {{ worker_connections 8192; multi_accept on; }}
            http {{
                {" ".join(f"{name}_temp_path {folder}/{name};" for name in temporary)}
                access_log off; keepalive_requests 1000000;
                client_max_body_size 0; client_body_buffer_size 64k;
                proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
                proxy_ssl_verify on; proxy_ssl_name localhost; proxy_ssl_protocols TLSv1.2 TLSv1.3;
                proxy_ssl_trusted_certificate {self.ground.ca_file};
                upstream plain {{ server 127.0.0.1:{ports["plain"]}; {pool} }}
                upstream tls {{ server 127.0.0.1:{ports["tls"]}; {pool} }}
                server {{
                    listen 127.0.0.1:{self.port} backlog=4096;
                    location /s/plain/ {{ proxy_pass http://plain/; }}
                    location /s/tls/ {{ proxy_pass https://tls/; }}
                }}
            }}
        """
        return [install.nginx(), "-p", folder, "-c", self._write("nginx.conf", config)], {}


KINDS: dict[str, type[Contestant]] = {LITELLM: LiteLLM, PORTKEY: Portkey, NGINX: Nginx, DIRECT: Direct}
KINDS |= dict.fromkeys((GATEWAY, HOSTED, NAMES, GRADED), Gateway)
