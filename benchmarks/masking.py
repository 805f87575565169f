"""What masking and restoring add to the first token, and what a body of tiny items costs a worker."""

import argparse
import itertools
import json
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.forwarding.contestants import cpu_seconds, peak_megabytes
from gateway.wire.jsonio import MOST_VALUES
from tests.support import wait_for
from tests.support.gateway import Gateway
from tests.support.provider import Provider, Say
from tests.support.server import Reply

_SOURCES = {
    "plain": {},
    "masked": {"mask_upstream": "all"},
    "restored": {"mask_upstream": "all", "restore": True},
}
_PEOPLE = ("Nia Okafor", "Tomas Lindqvist", "Priya Raman", "Marta Kowalska", "Diego Ferreira", "Aiko Tanaka")
_WORDS = (
    "the parcel left our depot late and should reach the sorting centre before the weekend if all goes well"
)
_HISTORY_BYTES = 20_000
_BODY_BYTES = 30_000_000
#: The warm-up call comes before consent.
_COUNTED = re.compile(r'_(?:captured_total\S+|skipped_total\S*reason="(?!no_consent)(\w+)\S+) [1-9]')


@contextmanager
def _running(provider: Provider, *sources: str) -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {name: _SOURCES[name] for name in sources}
        gateway = Gateway(
            Path(folder), provider.url, sources=settings, redaction={}, limits={"redaction_seconds": 900}
        ).start()
        try:
            gateway.http.timeout = 600
            gateway.chat(source=sources[-1]).raise_for_status()
            wait_for(lambda: time.sleep(1) or gateway.count("redactor_ready"), 600)
            yield gateway
        finally:
            gateway.stop()


def _turn(rng: random.Random) -> list[dict[str, str]]:
    person, words = rng.choice(_PEOPLE), _WORDS.split()
    contact = f"{person.lower().replace(' ', '.')}@fernmail.org or +1 415-555-01{rng.randrange(100):02}"
    return [
        {"role": "assistant", "content": " ".join(rng.choices(words, k=120))},
        {
            "role": "user",
            "content": f"Please tell {person} at {contact} that {' '.join(rng.choices(words, k=30))}.",
        },
    ]


def _cpu_clock(gateway: Gateway) -> Callable[[], float]:
    pids = [gateway.process.pid, *(each.pid for each in gateway.children())]
    return lambda: sum(map(cpu_seconds, pids))


def _until_first_token(gateway: Gateway, source: str, history: Any, cpu: Callable[[], float]) -> list[float]:
    body = json.dumps({"model": "m", "messages": history, "stream": True})
    clocks = (time.perf_counter, cpu)
    began, spent = [clock() for clock in clocks], []
    with gateway.http.stream("POST", f"/s/{source}/v1/chat/completions", content=body) as reply:
        for line in filter(None, reply.raise_for_status().iter_lines()):
            if not spent and json.loads(line[5:])["choices"][0]["delta"]["content"]:
                spent = [(clock() - start) * 1000 for clock, start in zip(clocks, began, strict=True)]
    return spent


def first_token(provider: Provider, conversations: int) -> None:
    """Each conversation is sent, grows turn by turn, and is repeated. Each answer opens with a name."""
    provider.script = lambda body: Say(body["messages"][-1]["content"][len("Please tell ") :][:60])
    rng = random.Random(1)
    spent: dict[tuple[str, str], list[list[float]]] = {}
    with _running(provider, *_SOURCES) as gateway:
        cpu = _cpu_clock(gateway)
        for _, source in itertools.product(range(conversations), _SOURCES):
            history = _turn(rng)[1:]
            while len(json.dumps(history)) < _HISTORY_BYTES:
                history += _turn(rng)
            for case in ("new", "seen", "seen", "seen", "repeated"):
                history += _turn(rng) if case == "seen" else []
                spent.setdefault((case, source), []).append(_until_first_token(gateway, source, history, cpu))
    print("| History | Source | First token | Added | Added CPU |\n|---|---|---|---|---|")
    medians = {key: list(map(statistics.median, zip(*each, strict=True))) for key, each in spent.items()}
    for case, source in itertools.product(("seen", "repeated", "new"), _SOURCES):
        (wait, work), (plain_wait, plain_work) = medians[case, source], medians[case, "plain"]
        print(
            f"| {case} | {source} | {wait:.1f} ms | {wait - plain_wait:.1f} ms | {work - plain_work:.1f} ms |"
        )


def _repeated(item: str, size: int = _BODY_BYTES) -> str:
    return ",".join([item] * (size // (len(item) + 1)))


def _asking(turns: str) -> str:
    return f'{{"model":"m","messages":[{turns}]}}'


_TINY = '{"role":"user","content":"a"}'
_CALL = '{"role":"assistant","tool_calls":[{"id":"t","function":{"name":"f","arguments":"[%s]"}}]}'
#: By name: the request, and the provider's stream if it is not the usual answer.
_BODIES: dict[str, Callable[[], tuple[str, str | None]]] = {
    "A million tiny messages": lambda: (_asking(_repeated(_TINY)), None),
    "As many as the limit admits": lambda: (
        _asking(
            ",".join(f'{{"role":"user","content":"{n} {_WORDS * 3}"}}' for n in range(MOST_VALUES // 3 - 2))
        ),
        None,
    ),
    "Tiny values in a call's arguments": lambda: (
        _asking(f"{_TINY},{_CALL % _repeated('{}')},{_TINY}"),
        None,
    ),
    "An answer of tiny events": lambda: (
        _asking(_TINY),
        'data:{"choices":[{"delta":{"content":"ab "}}]}\n\n' * (_BODY_BYTES // 48) + "data:[DONE]\n\n",
    ),
}


def tiny_items(provider: Provider, only: str) -> None:
    usual = provider.answer
    print("| Body | Source | Outcome | Largest worker | CPU |\n|---|---|---|---|---|")
    for (name, make), source in itertools.product(_BODIES.items(), ("plain", "restored")):
        # An answer reaches no masking worker.
        if only.lower() not in f"{name} {source}".lower() or ("answer" in name and source != "plain"):
            continue
        request, events = make()
        answer = (events or '{"choices":[{"message":{"content":"Yes."}}]}').encode()
        provider.answer = usual
        with _running(provider, source) as gateway:
            provider.answer = lambda _, body=answer: Reply(body)
            if source == "plain":
                gateway.consent(source)
                time.sleep(1)
            cpu = _cpu_clock(gateway)
            began = cpu()
            reply = gateway.http.post(f"/s/{source}/v1/chat/completions", content=request)
            outcome = _outcome(gateway) if source == "plain" else f"status {reply.status_code}"
            peak, seconds = max(peak_megabytes(each.pid) for each in gateway.children()), cpu() - began
            print(f"| {name} | {source} | {outcome} | {peak:.0f} MB | {seconds:.0f} s |", flush=True)
        provider.requests.clear()


def _outcome(gateway: Gateway) -> Any:
    def counted() -> str | None:
        time.sleep(1)
        found = _COUNTED.search(gateway.http.get("/metrics").text)
        return (found[1] or "captured") if found else None

    return wait_for(counted, 900)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.masking", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("first-token", "tiny-items"))
    parser.add_argument("--conversations", type=int, default=30)
    parser.add_argument("--only", default="", help="run only the tiny-items rows that hold these words")
    arguments = parser.parse_args()
    with Provider() as provider:
        if arguments.part != "tiny-items":
            first_token(provider, arguments.conversations)
        if arguments.part != "first-token":
            tiny_items(provider, arguments.only)


if __name__ == "__main__":
    main()
