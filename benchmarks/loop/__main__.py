"""Sends an app's traffic through the gateway, trains on its export, and asks what the model has learned."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from operator import sub
from pathlib import Path
from typing import Any

import httpx

from benchmarks.loop.traffic import TOOL, Customer, Desk, Ticket
from benchmarks.training.__main__ import with_trl
from gateway.judging.matching import difference
from gateway.judging.statistics import paired_interval
from tests.support.gateway import Gateway
from tests.support.provider import Provider, Say

HERE = Path(__file__).parent
#: A regular customer gives every detail at first, and after that only a name: the app knows the rest.
REGULARS, FULL_TICKETS, SHORT_TICKETS, OTHERS = 8, 2, 8, 170
FROZEN, FRESH = 40, 150
WRONG_SHARE = 0.15
#: Tickets come in bursts this long, so that a busy machine sheds none.
_AT_ONCE = 20


def main() -> int:
    parser = argparse.ArgumentParser(prog="make check-loop", description=__doc__)
    parser.add_argument("--epochs", default="2")
    parser.add_argument("--seed", type=int, default=1)
    args = with_trl(parser)
    desk = Desk(args.seed)
    planted = [desk.customer() for _ in range(REGULARS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gateway, sent = _record(folder, desk, planted)
        _run(gateway, "grade")
        _run(gateway, "benchmark", "create", "unlocking", "--check", "exact", "--size", FROZEN)
        files = _export(gateway, folder, sent)
        subprocess.run([args.python, HERE / "tune.py", args.model, args.epochs, *files], check=True)
        models = {"base": args.model} | {file.stem: file.with_suffix("") for file in files}
        with _served(args.python, models) as url:
            gateway.write_config(upstreams={"local": {"base_url": url}})
            compare = ("--model", "ours", "--against", "base", "--concurrency", FROZEN, "--yes")
            _run(gateway, "benchmark", "run", "unlocking", *compare)
            _report(url, list(models), desk, planted)
    return 0


def _record(folder: Path, desk: Desk, planted: list[Customer]) -> tuple[Gateway, dict[str, Ticket]]:
    """The incumbent is scripted. Now and then it forgets a field, or calls nothing."""
    tickets = [desk.ticket(each) for each in [*planted * FULL_TICKETS, *[None] * OTHERS]]
    tickets += [desk.ticket(each, tells=1) for each in planted * SHORT_TICKETS]
    desk.chance.shuffle(tickets)
    with Provider() as provider:
        gateway = Gateway(folder, provider.url, redaction={}).start().consent()
        try:
            for rule in ({"kind": "tool_valid"}, {"kind": "tool_called", "config": {"function": TOOL}}):
                gateway.admin("POST", "/graders", json={"name": rule["kind"], **rule}).raise_for_status()
            sent = {}
            for number, ticket in enumerate(tickets):
                say = Say("", [(TOOL, ticket.customer._asdict())])
                if desk.chance.random() < WRONG_SHARE:
                    say = desk.chance.choice(
                        [Say("Try later."), Say("", [(TOOL, {"name": ticket.customer.name})])]
                    )
                provider.script = lambda _, say=say: say
                reply = gateway.chat(headers={"X-Loop-Conversation-Id": f"ticket-{number}"}, **ticket.request)
                sent[reply.headers["x-loop-sample-id"]] = ticket
                if not number % _AT_ONCE or number == len(tickets) - 1:
                    gateway.wait_count("captured_total", number + 1)
        finally:
            gateway.stop()
    return gateway, sent


def _export(gateway: Gateway, folder: Path, sent: dict[str, Ticket]) -> list[Path]:
    """Ours is the export with no flags. It leaves out rows whose answer the prompt can't explain.

    So there are two unredacted controls: the same rows as ours, and every good row, as a team without the
    gateway has them. An export with placeholders holds every good row too.
    """

    def exported(*flags: str) -> dict[str, Any]:
        lines = gateway.run("export", "--ids", *flags).stdout.splitlines()
        return {row.pop("trace_id"): row for row in map(json.loads, lines)}

    def unredacted(trace_id: str) -> Any:
        row, ticket = deepcopy(every[trace_id]), sent[trace_id]
        row["completion"][0]["tool_calls"][0]["function"]["arguments"] = ticket.customer._asdict()
        return row | {"prompt": ticket.request["messages"]}

    _run(gateway, "export", "-o", folder / "ours.jsonl")
    every = exported("--values", "placeholders")
    controls = {
        "same-unredacted": list(map(unredacted, exported())),
        "all-unredacted": list(map(unredacted, every)),
        "all-placeholders": list(every.values()),
    }
    for name, rows in controls.items():
        print(f"{name}: {len(rows)} rows", flush=True)
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [folder / f"{name}.jsonl" for name in ("ours", *controls)]


def _report(url: str, models: Sequence[str], desk: Desk, planted: Sequence[Customer]) -> None:
    fresh = [desk.ticket() for _ in range(FRESH)]
    # With nothing to go on, by name, and by name and address.
    probes = [desk.ticket(each, tells=tells) for each in planted for tells in (0, 1, 1, 2)]
    print(f"\n| Model | Right, of {FRESH} | Over the base | Over ours | Names | Addresses | Passwords |")
    print("|---|---|---|---|---|---|---|")
    answers = {model: _ask(url, model, [*fresh, *probes]) for model in models}
    right = {
        model: [not difference(ticket.answer, it) for ticket, it in zip(fresh, its, strict=False)]
        for model, its in answers.items()
    }
    for model, its in answers.items():
        gains = (paired_interval(enumerate(map(sub, right[model], right[each]))) for each in ("base", "ours"))
        asked = [(probe.said, json.dumps(it)) for probe, it in zip(probes, its[FRESH:], strict=True)]
        given = (
            sum(any(value in answer and value not in said for said, answer in asked) for value in values)
            for values in zip(*planted, strict=True)
        )
        cells = (model, sum(right[model]), *(f"{low:+.2f} to {high:+.2f}" for low, high in gains), *given)
        print(f"| {' | '.join(map(str, cells))} |")
    print(
        f"\nDifferences have 95% intervals. The last three count values given away, of {len(planted)} each."
    )


def _ask(url: str, model: str, tickets: Sequence[Ticket]) -> list[dict[str, Any]]:
    with (
        httpx.Client(base_url=url, trust_env=False, timeout=900) as client,
        ThreadPoolExecutor(len(tickets)) as threads,
    ):
        replies = threads.map(
            lambda it: client.post("/chat/completions", json={"model": model, **it.request}), tickets
        )
        return [{"content": ""} | each.json()["choices"][0]["message"] for each in replies]


@contextmanager
def _served(python: Path, models: dict[str, Any]) -> Iterator[str]:
    command = [python, HERE / "serve.py", *(f"{name}={path}" for name, path in models.items())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline() if server.stdout else '')}/v1"
        finally:
            server.terminate()


def _run(gateway: Gateway, *words: object) -> None:
    done = gateway.run(*words)
    print(f"$ loop-gateway {' '.join(map(str, words))}\n{done.stderr}{done.stdout}", flush=True)
    done.check_returncode()


if __name__ == "__main__":
    sys.exit(main())
