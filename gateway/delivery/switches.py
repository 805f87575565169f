"""Consent that was set through this gateway, noted in `data_dir` so that the very next call follows it."""

import time
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

import orjson


class Switch(NamedTuple):
    #: On the monotonic clock.
    at: float = -inf
    enabled: bool = False
    #: The date in the loop's record then.
    since: float | None = None

    def outdates(self, asked_at: float) -> bool:
        return asked_at < self.at <= time.monotonic()  # A later time is from before a reboot.


def note_switch(data_dir: Path, source: str, enabled: bool, since: float | None) -> None:
    with suppress(OSError):  # The next look-up then tells.
        (path := data_dir / f"consent-{source}.switch").touch(0o600)
        path.write_bytes(orjson.dumps([time.monotonic(), enabled, since]))


def last_switch(data_dir: Path, source: str) -> Switch:
    with suppress(OSError, ValueError), open(f"{data_dir}/consent-{source}.switch", "rb", 0) as note:
        return Switch(*orjson.loads(note.read()))
    return Switch()
