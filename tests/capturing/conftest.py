import copy
import itertools
from functools import partial

import httpx
import pytest

from tests.support import wait_for
from tests.support.gateway import Gateway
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


@pytest.fixture(scope="session")
def _capturing(tmp_path_factory):
    with Provider() as provider, HostedLoop() as hosted:
        gateway = Gateway(tmp_path_factory.mktemp("capturing"), provider.url, loop=hosted.settings)
        gateway.provider = provider
        yield gateway.start(), hosted
        gateway.stop()


@pytest.fixture
def capturing(_capturing):
    """As `start_capturing()`, but a new source of a shared one, with `provider`, `hosted` and `delivered`."""
    (shared, hosted), source = _capturing, f"source-{next(_numbers)}"
    hosted.consent(source)
    shared.provider.reset()
    gateway = copy.copy(shared)
    gateway.url, gateway.count = f"{shared.url}/s/{source}", partial(shared.count, source=source)
    gateway.hosted, gateway.delivered = _OneSource(hosted, source), partial(_delivered, hosted)
    with httpx.Client(base_url=gateway.url, timeout=60, trust_env=False) as gateway.http:
        yield gateway
