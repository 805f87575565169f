"""The CPU time and peak memory of an export with surrogates, at two sizes, and beside another release.

The store holds made-up support chats of four judged turns, each with a customer's name and e-mail address
and the app's help line. Each Python fills its own store, by running this file.
"""

import argparse
import json
import os
import random
import string
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from faker import Faker

from gateway.config import load_config
from gateway.delivery.backend import Backend
from gateway.store.database import batches

TURNS = 4
FLAGS = ["--format", "sft", "--shape", "prompt-completion", "--values", "surrogates", "--json"]


def traces(count: int) -> Iterator[bytes]:
    rng, fake = random.Random(0), Faker()
    fake.seed_instance(0)
    sentences = [f"What about the {fake.catch_phrase().lower()} that you have?" for _ in range(5000)]
    for number in range(count // TURNS):
        full, first, email, phone = (
            f"{kind}:{''.join(rng.choices(string.ascii_lowercase, k=4))}"
            for kind in ("person", "person", "email", "phone")
        )
        forms = {full: {"form": "full"}, first: {"form": "first"}, email: {"shape": "{first}.{last}##"}}
        notes = {name: note | {"entity": full} for name, note in forms.items()}
        notes[phone] = {"shape": "+# ### ### ####"}
        policy = "You answer for a shop. " * 20 + f"Our help line is [redacted:{phone}]."
        messages = [{"role": "system", "content": policy}]
        for turn in range(TURNS):
            who = "" if turn else f"I am [redacted:{full}], [redacted:{email}]. Order {number}. "
            messages.append({"role": "user", "content": who + " ".join(rng.choices(sentences, k=2))})
            answer = f"Thanks, [redacted:{first}]. " + " ".join(rng.choices(sentences, k=4))
            trace = {"deployment_id": "support", "model": "small-1", "conversation_id": f"chat-{number}"}
            said = {"messages": messages, "completion": answer, "metadata": {"placeholders": notes}}
            yield json.dumps(trace | said | {"feedback": {"verdict": "good"}}).encode()
            messages.append({"role": "assistant", "content": answer})


def fill(folder: str, count: int) -> None:
    with Backend(load_config(None, data_dir=folder)) as backend:
        backend.set_consent("support", {"enabled": True}, "benchmark")
        for some in batches(traces(count), 128):
            backend.loop.post(some)


def measure(python: str, count: int) -> tuple[float, float]:
    """CPU seconds and megabytes, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-P", __file__, "--fill", folder, "--traces", str(count)], check=True)
        places = ["--data-dir", folder, "-o", f"{folder}/rows"]
        command = [python, "-P", "-m", "gateway", "export", *FLAGS, *places]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as export:
            report = json.load(export.stdout)
            usage = os.wait4(export.pid, 0)[2]
    if report["rows"] != count // TURNS * TURNS:
        sys.exit(f"The export gave {report['rows']:,} rows for {count:,} traces.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training.speed", description=__doc__)
    parser.add_argument("--traces", type=int, default=20_000)
    parser.add_argument("--against", metavar="PYTHON", help="one that has another release installed")
    parser.add_argument("--fill", metavar="DIR", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.fill:
        fill(args.fill, args.traces)
        return
    runs = [("this", sys.executable, args.traces // 4), ("this", sys.executable, args.traces)]
    print("| Release | Traces | CPU seconds | Peak MB |\n|---|---:|---:|---:|")
    took = []
    for name, python, count in runs + [("the other", args.against, args.traces)] * bool(args.against):
        seconds, megabytes = measure(python, count)
        took.append(seconds)
        print(f"| {name} | {count:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
    if args.against:
        print(f"\nThis release is {took[2] / took[1]:.1f} times as quick.")


if __name__ == "__main__":
    main()
