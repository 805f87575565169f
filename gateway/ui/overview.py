"""What the page's first screen shows: the status, and the counts hour by hour."""

import time
from collections import Counter
from typing import Any

from gateway.api.serving import ApiCall
from gateway.core.errors import Refusal
from gateway.server.status import gather_status
from gateway.store import tallies

_PERIODS = {"24": 24, "168": 168, "720": 720}


def overview(call: ApiCall) -> dict[str, Any]:
    if not (hours := _PERIODS.get(call.query.get("hours", "24"))):
        raise Refusal(400, "bad_period", f"`hours` is one of {', '.join(_PERIODS)}.")
    since = (int(time.time()) // 3600 - hours + 1) * 3600
    series: Counter[tuple[int, str]] = Counter()
    with call.store.read() as db:
        for row in tallies.by_hour(db, since):
            if row["outcome"] in ("captured", "skipped"):
                series[int(row["hour"]), str(row["reason"] or row["outcome"])] += int(row["count"])
    return gather_status(call.backend, since) | {
        "since": since,
        "hours": hours,
        "series": [{"hour": hour, "name": name, "count": n} for (hour, name), n in series.items()],
        "default_source": call.config.default_source,
        "upstreams": list(call.config.upstreams),
        "names": call.config.redaction.names,
    }
