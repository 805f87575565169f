"""Raw text can't be handed to anything that keeps it."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

MISUSE = """\
from sqlalchemy import Connection
from gateway.core.call import Call
from gateway.core.trace import Redacted, Subject, Trace
from gateway.delivery import outbox
from gateway.loop import Sink
from gateway.store import history
from gateway.redacting.scrubber import sealed

def keep(db: Connection, sink: Sink, subject: Subject, exchange: Call, redacted: Redacted) -> None:
    outbox.add_traces(db, [exchange])  # raw
    outbox.add_traces(db, [Trace("id", subject, exchange.request, True, 0)])  # raw
    outbox.add_traces(db, [Trace("id", subject, redacted, True, 0)])
    outbox.add_signal(db, "id", "source", "key", exchange.request)  # raw
    history.keep(db, "key", subject, "id", exchange.request, 0)  # raw
    history.keep(db, "key", subject, "id", redacted, 0)
    sink.post([exchange.response])  # raw
    sink.post([redacted])
    sink.signal("id", exchange.response)  # raw
    exchange.request = b""  # raw
    sealed({"said": exchange.path})  # raw
    sealed({"said": [exchange.path]})  # raw
    sealed({"status": exchange.status})
"""


def test_handing_raw_text_to_the_outbox_the_store_or_a_loop_fails_mypy(tmp_path):
    (tmp_path / "misuse.py").write_text(MISUSE)
    # The types at stake are all ours, and the libraries' would take five times as long to read.
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "--cache-dir=/dev/null", tmp_path / "misuse.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    refused = {int(number) for number in re.findall(r"misuse\.py:(\d+): error", said)}
    assert refused == {n for n, line in enumerate(MISUSE.splitlines(), 1) if line.endswith("# raw")}, said


def test_only_the_redactor_makes_redacted_text_and_the_rest_only_repack_it():
    files = (
        path for path in (ROOT / "gateway").rglob("*.py") if re.search(r"\bRedacted\(", path.read_text())
    )
    assert {str(path.relative_to(ROOT / "gateway")) for path in files} == {
        "redacting/scrubber.py",
        "api/traces.py",  # The redactor's texts, beside a verdict.
        "cli/checks.py",  # An empty object.
        *(
            "delivery/mending.py",
            "delivery/replacing.py",
            "delivery/rewriting.py",
            "loop/hosted.py",
        ),  # Stored.
    }
