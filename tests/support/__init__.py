"""Real servers on loopback for the tests: a provider, a hosted loop, PostgreSQL and the gateway itself."""

import random
import socket
import string
import time
from contextlib import suppress


def wait_for(condition, seconds=60):
    """Poll until `condition()` is truthy, and give its value."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause := min(pause * 1.3, 0.1))
    return value


def free_port():
    """Below the ports that the kernel hands out, so that nobody else gets it before it is used."""
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(15_000, 32_000)))
            return probe.getsockname()[1]


def made_up_token(seed=0):
    """Shaped like a code host's token, and assembled here so that no scanner finds it in the source."""
    return "_".join(("ghp", "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=36))))
