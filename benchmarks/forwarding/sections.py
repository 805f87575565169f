"""What is measured. Within a section the contestants take turns, so that a drift touches all alike."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from benchmarks.forwarding import load
from benchmarks.forwarding.arena import Arena, measure, settle
from benchmarks.forwarding.contestants import (
    DIRECT,
    GATEWAY,
    GRADED,
    HOSTED,
    LITELLM,
    NAMES,
    NGINX,
    Contestant,
)
from benchmarks.forwarding.install import HOME, BenchError
from benchmarks.forwarding.results import Results
from benchmarks.redactor.samples import SHARED

WIRES = ("plain", "tls")
#: Calls a second. Every contestant keeps up with the first, and the gateway with names on with the second.
RATE, SLOW_RATE = 40, 10
STREAMS, STREAM_CHUNKS = 16, 150
CROWD, CROWD_CHUNKS = 1000, 50
#: The second follows the first, and may use the upstream connections that the first left open.
CROWDS = ("first crowd", "second crowd")
BUSY_CONNECTIONS, BUSY_CALLS = 64, 2000
SOAK_RATE, SOAK_SECONDS = 200, 600
GROWTH = {
    "body": (2_000, 20_000, 200_000, 2_000_000),
    "history": (10, 100, 1000),
    "connections": (10, 100, 1000),
}


def on_both(section: str) -> list[str]:
    return [f"{section} {wire}" for wire in WIRES]


class Sections:
    def __init__(self, arena: Arena, results: Results, quick: bool, peers: Sequence[str]) -> None:
        self._arena = arena
        self._traffic = arena.traffic
        self._results = results
        self._quick = quick
        self._peers = peers

    def start(self) -> None:
        names = (GATEWAY, NAMES, *self._peers)
        # The first start is not counted: it compiles Python's bytecode, and brings the files into memory.
        for repeat in range(self._repeats(3) + 1):
            for name in names:
                self._arena.line_up()
                contestant, seconds = self._arena.start(name)
                if repeat:
                    sizes = contestant.megabytes()
                    figures = {"seconds": seconds, "serving_mb": sizes[0], "all_mb": sum(sizes), "calls": 1}
                    counts = contestant.counts()
                    self._results.add("start", name, figures | {"captured": counts and counts["delivered"]})
        self._arena.line_up()

    def calls(self) -> None:
        for contestant, wire in self._turns((DIRECT, GATEWAY, HOSTED, *self._peers), 3):
            self._take(f"calls {wire}", contestant, wire, self._traffic.chats(self._fewer(200)), rate=RATE)

    def streams(self) -> None:
        for contestant, wire in self._turns((GATEWAY, *self._peers), 3):
            prompts = self._traffic.chats(STREAMS, words=STREAM_CHUNKS, stream=True)
            # They start 21 ms apart, so that their chunks don't come together and share a wake-up.
            self._take(f"streams {wire}", contestant, wire, prompts, connections=STREAMS, rate=47)

    def crowd(self) -> None:
        # The target is set by nginx, and LiteLLM would need a minute for each turn.
        names = (DIRECT, GATEWAY, *({NGINX} & set(self._peers)))
        for wire in WIRES * self._repeats(3):
            self._arena.line_up()  # New processes, so that none has a thousand upstream connections ready.
            for contestant in self._arena.line_up(*names):
                for case in CROWDS:
                    prompts = self._traffic.chats(CROWD, words=CROWD_CHUNKS, stream=True)
                    self._take(f"{case} {wire}", contestant, wire, prompts, connections=CROWD)

    def busy(self) -> None:
        for contestant, wire in self._turns((GATEWAY, *self._peers), 3):
            prompts = self._traffic.chats(self._fewer(BUSY_CALLS))
            self._take(f"busy {wire}", contestant, wire, prompts, connections=BUSY_CONNECTIONS, seconds=1.5)

    def default(self) -> None:
        """The whole product as it comes, beside LiteLLM."""
        names = (DIRECT, NAMES, GRADED, *({LITELLM} & set(self._peers)))
        for contestant, wire in self._turns(names, 3, ("plain",)):
            calls = 10 if contestant.name == DIRECT else self._fewer(80)
            self._take("default", contestant, wire, self._traffic.chats(calls), rate=SLOW_RATE)

    def names(self) -> None:
        gateway, count = self._arena.line_up(NAMES)[0], self._fewer(60)
        for repeat in range(self._repeats(3)):
            self._take("chat", gateway, "plain", self._traffic.chats(count))
            self._take("chat, sampled out", gateway, "unsampled", self._traffic.chats(10 * count), rate=500)
            self._take("agent", gateway, "plain", self._traffic.agent_run() + self._traffic.agent_run())
            self._take("agent, sampled out", gateway, "unsampled", self._traffic.agent_run() * 10, rate=500)
            if (SHARED / "wnut17_test.jsonl").exists():
                self._take("posts", gateway, "plain", self._traffic.posts(15, 15 * repeat))
            elif not repeat:
                print("Skipping the social-media posts: ../shared/pii is absent.", file=sys.stderr)

    def growth(self) -> None:
        gateway, traffic = self._arena.line_up(GATEWAY)[0], self._traffic
        for _ in range(self._repeats(3)):
            for size, count in zip(GROWTH["body"], (300, 60, 10, 2), strict=True):
                self._take(f"body {size}", gateway, "plain", traffic.chats(count, size))
            for messages, count in zip(GROWTH["history"], (200, 50, 10), strict=True):
                first, *later = traffic.after_history(count + 1, messages)
                measure(gateway, "plain", [first])
                self._take(f"history {messages}", gateway, "plain", later)
            for connections in GROWTH["connections"]:
                prompts = traffic.chats(1000)
                self._take(f"connections {connections}", gateway, "plain", prompts, connections=connections)

    def middleware(self) -> None:
        self._arena.line_up()
        command = [sys.executable, "-m", "benchmarks.forwarding.middleware", str(self._fewer(40))]
        done = subprocess.run(command, cwd=HOME.parent, capture_output=True, text=True)
        if done.returncode:
            raise BenchError(f"The middleware's benchmark failed:\n{done.stderr}")
        for bare, wrapped in json.loads(done.stdout):
            self._results.add("middleware", GATEWAY, {"bare": bare, "added": wrapped - bare})

    def soak(self) -> None:
        self._arena.line_up()
        gateway = self._arena.line_up(GATEWAY)[0]
        before, began = gateway.counts(), time.monotonic()
        sizes, calls, wrong = [], 0, 0
        while time.monotonic() - began < (20 if self._quick else SOAK_SECONDS):
            prompts = self._traffic.chats(2 * SOAK_RATE)
            prompts[: len(prompts) // 2 : 5] = self._traffic.chats(len(prompts) // 10, words=25, stream=True)
            run = load.send(gateway.door(WIRES[len(sizes) % 2]), prompts, connections=64, rate=SOAK_RATE)
            calls += len(run.replies)
            wrong += sum(not reply.is_right() for reply in run.replies)
            sizes.append(gateway.megabytes())
        seconds = time.monotonic() - began
        grown = settle(gateway, before, calls)[0]
        figures = {"calls": calls, "wrong": wrong, "seconds": seconds, "captured": grown["delivered"] / calls}
        self._results.add("soak", GATEWAY, figures | {"restarts": grown["worker_restarts"]})
        for number, (serving, *workers) in enumerate(sizes):
            case = f"soak fifth {5 * number // len(sizes) + 1}"
            self._results.add(case, GATEWAY, {"serving_mb": serving, "worker_mb": sum(workers)})

    def _turns(
        self, names: Sequence[str], repeats: int, wires: Sequence[str] = WIRES
    ) -> Iterator[tuple[Contestant, str]]:
        contestants = self._arena.line_up(*names)
        for _ in range(self._repeats(repeats)):
            for wire in wires:
                yield from ((contestant, wire) for contestant in contestants)

    def _take(self, case: str, contestant: Contestant, wire: str, prompts: list, **pace: float) -> None:
        self._results.add(case, contestant.name, measure(contestant, wire, prompts, **pace))

    def _repeats(self, count: int) -> int:
        return 1 if self._quick else count

    def _fewer(self, count: int) -> int:
        return math.ceil(count / 2) if self._quick else count


#: Each is a method of `Sections`.
SECTIONS = ("default", "start", "calls", "streams", "busy", "names", "crowd", "growth", "middleware", "soak")
