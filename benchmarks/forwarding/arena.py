"""Runs the upstream and the contestants, and takes one measurement of one of them."""

import math
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import orjson
import trustme

from benchmarks.forwarding import load
from benchmarks.forwarding.contestants import GRADED, KINDS, Contestant, Ground, cpu_seconds, peak_megabytes
from benchmarks.forwarding.install import HOME, BenchError
from benchmarks.forwarding.traffic import Prompt, Traffic

_START_SECONDS = 120
_DRAIN_SECONDS = 180
_QUIET_SECONDS = 0.15
_QUIET_SHARE = 0.05
_GRADING_SECONDS = 4.5


class Arena:
    def __init__(self, ground: Ground, folder: Path, traffic: Traffic, warm_up: float) -> None:
        """`warm_up` is the part of each contestant's full warm-up to give it."""
        self.traffic = traffic
        self._ground = ground
        self._folder = folder
        self._warm_up = warm_up
        self._running: dict[str, Contestant] = {}

    def start(self, name: str) -> tuple[Contestant, float]:
        """The contestant, at rest, and the seconds from its launch to its first right answer."""
        (folder := self._folder / re.sub(r"\W+", "-", name)).mkdir(exist_ok=True)
        contestant = self._running[name] = KINDS[name](name, self._ground, folder)
        prompts = self.traffic.chats(1)
        began = contestant.start()
        while not (reply := load.send(contestant.door("plain"), prompts).replies[0]).is_right():
            contestant.family()
            if reply.status or time.perf_counter() - began > _START_SECONDS:
                raise contestant.failure(f"gave no right answer (status {reply.status})")
            time.sleep(0.005)
        settle(contestant, Counter(), 1)
        contestant.check_loopback()
        return contestant, reply.ended - began

    def line_up(self, *names: str) -> list[Contestant]:
        """Have these running and warm, and no others."""
        for name in self._running.keys() - set(names):
            self._running.pop(name).stop()
        for name in names:
            if name not in self._running:
                contestant, calls = self.start(name)[0], math.ceil(KINDS[name].warm_calls * self._warm_up)
                for wire in self._ground.ports:
                    streams = self.traffic.chats(math.ceil(calls / 20), words=10, stream=True)
                    measure(contestant, wire, self.traffic.chats(calls) + streams, connections=16)
            self._running[name].check_loopback()
        return [self._running[name] for name in names]


@contextmanager
def open_arena(traffic: Traffic, warm_up: float = 1) -> Iterator[Arena]:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    HOME.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=HOME) as name, ExitStack() as stack:
        folder, authority = Path(name), trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1", "localhost")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "answers.json").write_bytes(orjson.dumps(traffic.answer_sentences))
        command = [sys.executable, "-m", "benchmarks.forwarding.upstream", name]
        upstream = subprocess.Popen(command, cwd=HOME.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(upstream)
        ports = dict(zip(("plain", "tls"), map(int, upstream.stdout.readline().split()), strict=False))
        if not ports:
            raise BenchError("The upstream did not start; its message is above.")
        arena = Arena(Ground(ports, folder / "ca.pem"), folder, traffic, warm_up)
        stack.callback(arena.line_up)
        yield arena


def settle(contestant: Contestant, before: Counter[str] | None, sent: int) -> tuple[Counter[str], float]:
    """Wait until it has done all the work that `sent` calls made, delivery included.

    Returns how its counts grew, and the CPU that it spent on showing them, which is not the calls' cost.
    """
    pids = [process.pid for process in contestant.family()]
    deadline, asking = time.monotonic() + _DRAIN_SECONDS, 0.0
    while time.monotonic() < deadline:
        used = sum(map(cpu_seconds, pids))
        time.sleep(_QUIET_SECONDS)
        if sum(map(cpu_seconds, pids)) - used > _QUIET_SECONDS * _QUIET_SHARE:
            continue
        used = sum(map(cpu_seconds, pids[:1]))
        if (counts := contestant.counts()) is None:
            return Counter(), 0
        asking += cpu_seconds(pids[0]) - used
        grown = counts - (before or Counter())
        if (
            grown["captured"] + grown["skipped"] >= sent
            and grown["delivered"] + grown["dropped"] >= grown["captured"]
        ):
            return grown, asking
    raise contestant.failure(f"was still at work after {_DRAIN_SECONDS} seconds")


def _put_off(pids: list[int]) -> float:
    """The CPU of work that no count shows: that of the next seconds, less as many seconds at rest."""
    used = [sum(map(cpu_seconds, pids))]
    for _ in range(2):
        time.sleep(_GRADING_SECONDS)
        used.append(sum(map(cpu_seconds, pids)))
    return max((used[1] - used[0]) - (used[2] - used[1]), 0)


def measure(
    contestant: Contestant, wire: str, prompts: Sequence[Prompt], **pace: Any
) -> dict[str, float | None]:
    """Send the prompts (`pace` is for `load.send`), and give the figures. CPU and times are in seconds."""
    before, pids = contestant.counts(), [process.pid for process in contestant.family()]
    cpu = list(map(cpu_seconds, pids))
    run = load.send(contestant.door(wire), prompts, **pace)
    calls = len(run.replies)
    grown, asking = settle(contestant, before, calls)
    if pids != [process.pid for process in contestant.family()]:
        raise contestant.failure("started or lost a process, so its CPU time is unknown")
    cpu = [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, cpu, strict=True)]
    grading = _put_off(pids) if contestant.name == GRADED else 0
    right = [reply.is_right() for reply in run.replies]
    times = [reply.ended - reply.sent for reply in run.replies]
    first_tokens = [reply.first_token - run.began for reply in run.replies]
    figures = {
        "calls": calls,
        "wrong": right.count(False),
        "rate": calls / run.seconds,
        "serving_cpu": (cpu[0] - asking) / calls if cpu else None,
        "all_cpu": (sum(cpu) + grading - asking) / calls if cpu else None,
        "p50": load.percentile(times, 0.5),
        "p99": load.percentile(times, 0.99),
        "first_token_p99": load.percentile(first_tokens, 0.99),
        "all_mb": sum(contestant.megabytes()) if pids else None,
        "peak_mb": peak_megabytes(pids[0]) if pids else None,
        # A trace counts once it has reached the loop.
        "captured": None if before is None else min(grown["captured"], grown["delivered"]) / calls,
    }
    return {name: None if value == math.inf else value for name, value in figures.items()}
