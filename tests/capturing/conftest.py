import copy
import itertools
from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from tests.support import wait_for
from tests.support.gateway import serving
from tests.support.hosted import HostedLoop
from tests.support.provider import Provider

_numbers = itertools.count()


def _delivered(hosted, response):
    sample_id = response.headers["x-loop-sample-id"]
    return wait_for(lambda: [t for t in list(hosted.traces.values()) if t["request_id"] == sample_id])[0]


@pytest.fixture
def delivered(hosted):
    """Waits for the hosted loop to hold a reply's trace, and gives it."""
    return partial(_delivered, hosted)


@pytest.fixture
def start_capturing(start_gateway, hosted):
    """Starts a gateway that delivers to `hosted`, where the default source has consent.

    It waits until the workers are `ready`, so that no test depends on how quickly they start.
    """
    hosted.consent("default")

    def start(ready=True, **config):
        gateway = start_gateway(loop=hosted.settings, **config)
        wait_for(lambda: not ready or gateway.count("redactor_ready"))
        return gateway

    return start


class _OneSource:
    """What a hosted loop has had of one source."""

    def __init__(self, hosted, source):
        self._hosted, self._source = hosted, source

    @property
    def traces(self):
        every = self._hosted.traces.copy()
        return {its_id: each for its_id, each in every.items() if each["deployment_id"] == self._source}

    def posts(self):
        return [each for each in self._hosted.posts() if each.json["deployment_id"] == self._source]


@contextmanager
def _new_source(shared):
    """A gateway whose calls and counts are those of one `source`."""
    shared.provider.reset()
    gateway, source = copy.copy(shared), f"source-{next(_numbers)}"
    gateway.source, gateway.url = source, f"{shared.url}/s/{source}"
    gateway.admin, gateway.count = shared.admin, partial(shared.count, source=source)
    with httpx.Client(base_url=gateway.url, timeout=60, trust_env=False) as gateway.http:
        yield gateway


@pytest.fixture(scope="session")
def _capturing(tmp_path_factory):
    with (
        Provider() as provider,
        HostedLoop() as hosted,
        serving(tmp_path_factory, provider, loop=hosted.settings) as gateway,
    ):
        yield gateway, hosted


@pytest.fixture(scope="session")
def _embedded(tmp_path_factory):
    sources = {"masked": {"mask_upstream": "all"}}
    with Provider() as provider, serving(tmp_path_factory, provider, sources=sources) as gateway:
        yield gateway


@pytest.fixture
def capturing(_capturing):
    """As `start_capturing()`, but a new source of a shared one, with `provider`, `hosted` and `delivered`."""
    shared, hosted = _capturing
    with _new_source(shared) as gateway:
        hosted.consent(gateway.source)
        gateway.hosted, gateway.delivered = _OneSource(hosted, gateway.source), partial(_delivered, hosted)
        yield gateway


@pytest.fixture
def embedded(_embedded):
    """As `start_gateway().consent()`, but a new source of a shared one, with `provider`."""
    with _new_source(_embedded) as gateway:
        yield gateway.consent(gateway.source)
