"""Prometheus metrics. Calls only bump plain numbers; the client library sees them at a scrape.

With several serving processes, each publishes its numbers in a file and a scrape adds them up. The client's
own multi-process mode maps its files into memory, where a full disk would kill the process.
"""

import os
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import orjson

from gateway.capturing.pipeline import Pipeline

_PUBLISH_SECONDS, _GONE_SECONDS = 0.2, 5
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, float("inf"))

_COUNTERS = {
    "captured": ("Exchanges whose trace was stored.", ["source"]),
    "skipped": ("Exchanges that were not captured.", ["source", "reason"]),
    "delivered": ("Traces that the loop took.", ["source"]),
    "dropped": ("Traces that left the outbox undelivered: purged, expired or refused.", ["source", "reason"]),
    "mended": ("Earlier traces that lost a value which a later turn gave away.", ["source", "reason"]),
    "unmended": ("Earlier traces in which a hosted loop may keep such a value.", ["source", "reason"]),
    "redactions": ("Findings removed from captured traces.", ["kind"]),
    "worker_restarts": ("Workers started again after a death or a hang.", []),
}
#: Each with how the values of several processes combine.
_GAUGES: dict[str, tuple[str, list[str], Any]] = {
    "open_calls": ("Calls being forwarded now.", [], sum),
    "queue_exchanges": ("Raw copies waiting in memory.", [], sum),
    "queue_bytes": ("Bytes of raw copies in memory, open streams included.", [], sum),
    "queue_age_seconds": ("How long the oldest raw copy has waited.", [], max),
    "outbox_traces": ("Rows waiting in the outbox.", [], max),
    "outbox_bytes": ("Bytes in the outbox.", [], max),
    "outbox_age_seconds": ("The age of the oldest waiting row.", [], max),
    "outbox_set_aside": ("Rows that the loop rejected, kept for a retry.", [], max),
    "admitted_share": ("The share of new conversations admitted; below 1 under overload.", [], min),
    "redactor_ready": ("1 once every worker's redactor has loaded.", [], min),
    "consent": ("1 while the source's consent is on.", ["source"], min),
}
_HISTOGRAMS = {
    "call_duration_seconds": "From a call's arrival to the end of its answer.",
    "call_first_byte_seconds": "From a call's arrival to the upstream's headers.",
}

#: A metric's name, its label values and its value.
Sample = tuple[str, list[str], float]


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * len(_BUCKETS)
        self.sum = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_BUCKETS, seconds)] += 1
        self.sum += seconds

    def samples(self, name: str) -> list[Sample]:
        return [(name, ["sum"], self.sum), *((name, [str(i)], n) for i, n in enumerate(self.counts))]


class Metrics:
    def __init__(self, pipeline: Pipeline, shared_dir: Path | None) -> None:
        self.open_calls = 0
        self.duration, self.first_byte = Histogram(), Histogram()
        self._pipeline = pipeline
        self._shared_dir = shared_dir
        self._file_name = f"{os.getpid()}-{time.time_ns()}.json"
        self._publishing = threading.Lock()

    def start(self) -> None:
        if self._shared_dir:
            threading.Thread(target=self._keep_publishing, daemon=True).start()

    def render(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def _keep_publishing(self) -> None:
        while True:
            self._publish()
            time.sleep(_PUBLISH_SECONDS)

    def _publish(self) -> list[Sample]:
        with self._publishing:
            samples = list(self._own_samples())
            if self._shared_dir:
                with suppress(OSError):
                    draft = self._shared_dir / f"{self._file_name}.draft"
                    draft.write_bytes(orjson.dumps(samples))
                    draft.replace(self._shared_dir / self._file_name)
        return samples

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
        from prometheus_client.utils import floatToGoString

        found: dict[str, dict[tuple[str, ...], list[float]]] = defaultdict(lambda: defaultdict(list))
        # Publishing first means that no later scrape, by any process, sees less than this one.
        for name, labels, value in (*self._publish(), *self._others_samples()):
            found[name][tuple(labels)].append(value)
        for name, (text, label_names) in _COUNTERS.items():
            counter = CounterMetricFamily(f"loop_gateway_{name}", text, labels=label_names)
            for its_labels, values in sorted(found[name].items()):
                counter.add_metric(its_labels, sum(values))
            yield counter
        for name, (text, label_names, combine) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"loop_gateway_{name}", text, labels=label_names)
            for its_labels, values in sorted(found[name].items()):
                gauge.add_metric(its_labels, combine(values))
            yield gauge
        for name, text in _HISTOGRAMS.items():
            counts = accumulate(sum(found[name][(str(index),)]) for index in range(len(_BUCKETS)))
            buckets = list(zip(map(floatToGoString, _BUCKETS), counts, strict=True))
            yield HistogramMetricFamily(f"loop_gateway_{name}", text, buckets, sum(found[name][("sum",)]))

    def _others_samples(self) -> Iterator[Sample]:
        """A process that has died keeps its counts in the sum, and loses its gauges."""
        for path in self._shared_dir.glob("*.json") if self._shared_dir else ():
            if path.name != self._file_name:
                with suppress(OSError):
                    alive = time.time() - path.stat().st_mtime < _GONE_SECONDS
                    samples = orjson.loads(path.read_bytes())
                    yield from (each for each in samples if alive or each[0] not in _GAUGES)

    def _own_samples(self) -> Iterator[Sample]:
        outcomes, redactions = self._pipeline.counts.totals()
        for (source, outcome, reason), count in outcomes.items():
            yield outcome, [source, reason] if reason else [source], count
        for kind, count in redactions.items():
            yield "redactions", [kind], count
        for source, enabled in self._pipeline.consent_states().items():
            yield "consent", [source], int(enabled)
            yield from (("captured", [source], 0), ("delivered", [source], 0))
        state = self._pipeline.state()
        yield "open_calls", [], self.open_calls
        yield "queue_age_seconds", [], state["queue_seconds"]
        for name in ("queue_exchanges", "queue_bytes", "worker_restarts"):
            yield name, [], state[name]
        yield "redactor_ready", [], int(len(state["workers"]) == self._pipeline.config.redaction.workers)
        for worker in state["workers"]:
            yield "redactor_ready", [], int(worker["redactor"] == "ready")
            yield "admitted_share", [], worker.get("admitted_share", 1)
            if outbox := worker.get("outbox"):
                yield "outbox_traces", [], outbox["waiting"]
                yield "outbox_bytes", [], outbox["bytes"]
                yield "outbox_age_seconds", [], outbox["oldest_seconds"]
                yield "outbox_set_aside", [], outbox["set_aside"]
        yield from self.duration.samples("call_duration_seconds")
        yield from self.first_byte.samples("call_first_byte_seconds")
