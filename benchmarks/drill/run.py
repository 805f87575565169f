"""Runs the faults in a seeded order, and then audits what became of every exchange."""

import random
import signal
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.drill.faults import Faults
from benchmarks.drill.probes import SOURCES, Probes
from benchmarks.drill.traffic import PLANTED, WITHHELD, Traffic, next_turn, provider_reply
from tests.support import free_port, wait_for
from tests.support.clock import Clock
from tests.support.gateway import Gateway
from tests.support.hosted import HostedLoop
from tests.support.provider import Provider

_OUTCOMES = ("captured_total", "skipped_total")
#: The sources of the steady traffic, whose every call is accounted for.
_TRAFFIC = ("default", "unasked")
_LOST = "lost_in_crash"


@dataclass
class Plan:
    exchanges: int
    rate: float
    rounds: int
    fault_seconds: float
    seed: int
    small_disk: bool = False
    #: A stop with the store locked takes this long.
    drain_seconds: float = 30


@dataclass
class Findings:
    exchanges: int = 0
    #: Calls that failed, apart from those open on a gateway at its kill.
    harmed: int = 0
    cut_by_kills: int = 0
    in_outbox: int = 0
    #: Traces that reached the outbox and are not in the loop exactly once, or the other way round.
    misdelivered: int = 0
    repeated_posts: int = 0
    #: How far the metrics and the stored counts were from the calls made, summed over each audit.
    miscounted: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    raw_text_found: bool = False
    #: For each exchange lost at a kill, how long before the kill its answer had ended.
    lost_ages: list[float] = field(default_factory=list)
    #: Receipts that came to nothing, with no kill to explain it.
    vanished: int = 0
    kills: int = 0
    #: The attempts to get around a promise that worked.
    got_around: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        faults = (self.harmed, self.misdelivered, self.miscounted, self.raw_text_found, self.vanished)
        return not any(faults) and not self.got_around


class Drill:
    def __init__(self, folder: Path, plan: Plan, tell: Callable[[str], None] = lambda _: None) -> None:
        self._folder = folder
        self._plan = plan
        self._tell = tell
        self._found = Findings()
        #: For each kill: the last audit before it, and its own time.
        self._kills: list[tuple[float, float]] = []
        self._calls_before = self._stored_before = 0
        #: Sample ids. A restored store has forgotten the newest, which the loop still holds.
        self._before_restores: set[str] = set()

    def run(self) -> Findings:
        plan, port = self._plan, free_port()
        with Provider() as provider, HostedLoop(port=free_port()) as self._loop:
            provider.handler = provider_reply
            self._loop.consent("default")
            clock = Clock(self._folder / "clock")
            settings = {"listen": {"port": port}, "loop": self._loop.settings, "sources": dict(SOURCES)}
            settings["limits"] = {"drain_seconds": plan.drain_seconds}
            self._gateway = Gateway(self._folder, provider.url, env=clock.env, secret="first", **settings)
            self._probes = Probes(self._gateway, provider, self._loop, clock)
            try:
                self._gateway.start()
                self._wait_until_ready()
                self._traffic = Traffic(port, plan.exchanges, plan.rate, plan.seed)
                self._break_things(Faults(self._gateway, self._loop, plan.small_disk))
                self._traffic.join()
                self._audit_counts()
                self._go_on_after_opt_outs()
                self._wait_until_delivered()
            finally:
                self._gateway.stop()
        self._audit_traces()
        return self._found

    def _wait_until_ready(self) -> None:
        wait_for(
            lambda: self._gateway.count("redactor_ready") and self._gateway.count("consent", source="default")
        )

    def _break_things(self, faults: Faults) -> None:
        probes = self._probes
        stops = {
            "gateway killed": self._kill_gateway,
            "SIGTERM with the store locked, and a new secret": self._stop,
            "store put back from a backup": self._restore,
        }
        chance, names = random.Random(self._plan.seed), [*faults.all, *probes.all, *stops]
        order = [name for _ in range(self._plan.rounds) for name in chance.sample(names, len(names))]
        for number, name in enumerate(order):
            share = self._plan.exchanges // (len(order) + 1)
            self._traffic.allowed = share * (number + 1)
            while self._traffic.started < share * (number + 0.1):
                time.sleep(0.01)
            self._tell(f"{self._traffic.started:>6}  {name}")
            if name in stops:
                stops[name](faults)
            elif name in probes.all:
                self._try(name, probes.all[name])
            else:
                with faults.all[name]():
                    time.sleep(self._plan.fault_seconds)
            self._look_for_raw_text()

    def _try(self, name: str, held: Callable[[], bool]) -> None:
        self._found.got_around += [] if held() else [name]

    def _kill_gateway(self, faults: Faults) -> None:
        gateway = self._gateway
        with self._traffic.paused():  # A kill takes the metrics with it, so they are audited first.
            self._traffic.settle()
            self._audit_counts()
            trimmed, audited_at = self._probes.trimming(), time.time()
        # Every other time, so that the outbox is not empty.
        with faults.loop_down() if len(self._kills) % 2 == 0 else nullcontext():
            time.sleep(self._plan.fault_seconds)
            opted_out = self._probes.before_a_stop()
            with self._traffic.paused():
                self._kills.append((audited_at, time.time()))
                for worker in gateway.children():
                    worker.kill()
                gateway.stop(signal.SIGKILL)
                self._traffic.settle()
                gateway.start()
                self._audit_stored_counts()
        # It may have started with the loop down, and until it has consent it skips the probes' calls too.
        self._wait_until_ready()
        self._try("opt-outs just before a kill", opted_out)
        self._try("a trimmed history across a kill", trimmed)

    def _restore(self, _: Faults) -> None:
        gateway, backup = self._gateway, self._folder / "backup.db"
        with self._traffic.paused():
            self._traffic.settle()
            self._audit_counts()
            self._wait_until_delivered()
            self._query(f"VACUUM INTO '{backup}'")
            opted_out = self._probes.before_a_stop()
            gateway.stop()
            self._before_restores |= {its_id for (its_id,) in self._query("SELECT id FROM samples")}
            for path in gateway.data_dir.glob("gateway.db*"):
                path.unlink()
            backup.rename(gateway.data_dir / "gateway.db")
            gateway.start()
            self._audit_stored_counts()
        self._try("opt-outs since the backup", opted_out)

    def _stop(self, faults: Faults) -> None:
        gateway, config = self._gateway, self._gateway.config
        with ExitStack() as later:
            with faults.store_locked():
                time.sleep(self._plan.fault_seconds)
                later.enter_context(self._traffic.paused())
                self._traffic.settle()
                gateway.stop()
            old = config["secret"]
            gateway.write_config(secret=f"{old} again")
            if "previous_secrets" not in gateway.run("serve", timeout=120).stderr:
                self._found.got_around.append("a changed secret")
            gateway.write_config(previous_secrets=[*config.get("previous_secrets", ()), old])
            gateway.start()
            self._audit_stored_counts()

    def _go_on_after_opt_outs(self) -> None:
        """Every opted-out conversation has one more turn, after all the kills, clocks and secrets."""
        for call in self._traffic.calls:
            if call.opted_out:
                self._gateway.chat(next_turn(call.opted_out)["messages"], stream=False)
        wait_for(lambda: not self._gateway.count("queue_exchanges"))

    def _wait_until_delivered(self) -> None:
        wait_for(lambda: not self._query("SELECT count(*) FROM outbox")[0][0], 180)

    def _audit_counts(self) -> None:
        gateway, made = self._gateway, len(self._traffic.calls) - self._calls_before

        def errors() -> int:
            in_metrics = sum(gateway.count(name, source=each) for name in _OUTCOMES for each in _TRAFFIC)
            # The metrics also show what an earlier process lost.
            lost = sum(gateway.count("skipped_total", source=each, reason=_LOST) for each in _TRAFFIC)
            return int(abs(in_metrics - lost - made) + abs(self._stored_count() - self._stored_before - made))

        self._found.miscounted += _once_settled(errors)

    def _audit_stored_counts(self) -> None:
        """After a start. A call that a kill cut off may not have arrived yet."""
        calls = self._traffic.calls[self._calls_before :]

        def errors() -> int:
            counted = self._stored_count() - self._stored_before
            return max(sum(call.whole for call in calls) - counted, counted - len(calls), 0)

        self._found.miscounted += _once_settled(errors)
        self._calls_before, self._stored_before = len(self._traffic.calls), self._stored_count()

    def _audit_traces(self) -> None:
        found, calls = self._found, self._traffic.calls
        # What lost its consent, or was erased, rightly goes.
        kept = "source NOT IN ('fickle', 'erased') OR reason IS NULL"
        states = dict(self._query(f"SELECT id, state FROM samples WHERE {kept}"))
        in_outbox = Counter(sample_id for sample_id, state in states.items() if state != "skipped")
        in_loop = Counter(trace["request_id"] for trace in self._loop.traces.values())
        forgotten = Counter(self._before_restores - states.keys())
        found.exchanges, found.in_outbox, found.kills = len(calls), in_outbox.total(), len(self._kills)
        found.misdelivered = (in_outbox - in_loop).total() + (in_loop - in_outbox - forgotten).total()
        found.repeated_posts = len(self._loop.posts()) - in_loop.total()
        reasons = "SELECT reason, sum(count) FROM tallies WHERE outcome = 'skipped' GROUP BY reason"
        found.skipped = Counter(dict(self._query(reasons)))
        lost = {its_id for (its_id,) in self._query(f"SELECT id FROM samples WHERE reason = '{_LOST}'")}
        for call in calls:
            killed_at = next((at for audited_at, at in self._kills if audited_at <= call.began <= at), None)
            if not call.whole:
                cut = killed_at is not None and call.ended >= killed_at
                found.cut_by_kills += cut
                found.harmed += not cut
            elif call.sample_id and call.sample_id not in states:
                found.vanished += not killed_at  # A skip just before a kill keeps its count, not its receipt.
            elif killed_at and call.sample_id in lost:
                found.lost_ages.append(max(0, killed_at - call.ended))
        self._look_for_raw_text()

    def _look_for_raw_text(self) -> None:
        everything = self._gateway.at_rest() + b"".join(post.body for post in self._loop.posts())
        self._found.raw_text_found |= any(value.encode() in everything for value in (*PLANTED, WITHHELD))

    def _stored_count(self) -> int:
        counted = f"outcome IN ('captured', 'skipped') AND source IN {_TRAFFIC}"
        return self._query(f"SELECT sum(count) FROM tallies WHERE {counted}")[0][0] or 0

    def _query(self, sql: str) -> list[tuple]:
        with closing(sqlite3.connect(self._gateway.data_dir / "gateway.db", 60)) as db:
            return db.execute(sql).fetchall()


def _once_settled(errors: Callable[[], int]) -> int:
    deadline = time.monotonic() + 90
    while (found := errors()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found
