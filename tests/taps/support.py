"""A config, a loop and a provider for apps under test."""

import itertools
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import anthropic
import httpx
import openai
import yaml

from gateway.taps.pipelines import pipeline_for
from tests.support import forking, wait_for
from tests.support.gateway import clean_environment

ROOT = Path(__file__).parents[2]
KEY = "-".join(("made", "up"))
ANSWER = "It ships on Monday."
MASKED, RESTORED = "masked", "restored"
_numbers = itertools.count()


def chat_body(said="Where is my parcel?", **more):
    return {"model": "small-1", "messages": [{"role": "user", "content": said}], **more}


def openai_client(url, kind=openai.OpenAI, **options):
    return kind(base_url=f"{url}/v1", api_key=KEY, **{"max_retries": 0, **options})


def anthropic_client(url, kind=anthropic.Anthropic):
    return kind(base_url=url, api_key=KEY, max_retries=0)


def visitor(app, **options):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app", **options)


def loop_headers(request):
    return {name.lower(): value for name, value in request.headers.items() if "x-loop" in name.lower()}


def write_config(folder, hosted, **more):
    path = folder / "config.yaml"
    settings = {"data_dir": "data", "loop": hosted.settings, "redaction": {"names": False}}
    path.write_text(yaml.safe_dump(settings | {"limits": {"sources": 1000, "drain_seconds": 60}} | more))
    return path


def run_python(code, folder, **env):
    """In a new interpreter, whose workers are quick forks."""
    (folder / "job.py").write_text(textwrap.dedent(code))
    return subprocess.run(
        [sys.executable, "job.py"],
        cwd=folder,
        env=clean_environment(**forking.environment(), **env),
        capture_output=True,
        text=True,
        timeout=120,
    )


class Tap:
    """A source with consent, in a pipeline that the tests share. It counts from when it was made."""

    def __init__(self, config, hosted, source=None):
        self.source = source or f"source-{next(_numbers)}"
        self.options = {"source": self.source, "config": config}
        self.hosted = hosted
        self._pipeline = pipeline_for(config, None)
        self._known = set(hosted.traces)
        self._before = Counter()
        self._before = Counter(self.counts())
        hosted.consent(self.source)

    def counts(self):
        """Outcomes by reason, once everything that has ended is settled."""
        wait_for(lambda: not self._pipeline.state()["queue_exchanges"])
        totals = self._pipeline.counts.totals()[0]
        counts = {
            reason or outcome: count
            for (source, outcome, reason), count in totals.items()
            if source == self.source and outcome in ("captured", "skipped")
        }
        return dict(Counter(counts) - self._before)

    def delivered(self, count):
        def found():
            traces = [trace for key, trace in list(self.hosted.traces.items()) if key not in self._known]
            return [trace for trace in traces if trace["deployment_id"] == self.source]

        wait_for(lambda: len(found()) >= count)
        assert len(found()) == count
        return found()

    def traces(self, captured=1, **skipped):
        """The traces, after checking that exactly these outcomes were counted."""
        assert self.counts() == ({"captured": captured} if captured else {}) | skipped
        return self.delivered(captured)
