"""Measures the gateway beside LiteLLM, Portkey and nginx, on loopback. See docs/benchmarks.md."""

import argparse
import os
import platform
import signal
import sys
import time
from pathlib import Path

import psutil

from benchmarks.forwarding import chart, install, report
from benchmarks.forwarding.arena import open_arena
from benchmarks.forwarding.contestants import LITELLM, NGINX, PORTKEY
from benchmarks.forwarding.install import HOME, BenchError
from benchmarks.forwarding.results import Missing, Results
from benchmarks.forwarding.sections import SECTIONS, Sections
from benchmarks.forwarding.traffic import Traffic, library_sentences

_PEERS = {NGINX: install.nginx, PORTKEY: install.portkey, LITELLM: install.litellm}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forwarding", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="one short repeat: a check, not a measurement")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        type=str.lower,
        choices=[name.lower() for name in _PEERS],
        help="leave a peer out; may be repeated",
    )
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the chart; needs calls and streams")
    parser.add_argument(
        "--read", type=Path, metavar="JSON", help="report an earlier run instead of measuring"
    )
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    return args


def _about(peers: list[str]) -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.machine())
    memory = psutil.virtual_memory().total / 2**30
    return {
        "Machine": f"{model}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB",
        "Python": platform.python_version(),
        **{name: install.version(name) for name in peers},
    }


def _measure(args: argparse.Namespace) -> Results:
    if sys.platform != "linux":
        raise BenchError("This benchmark needs Linux, to read other processes' CPU clocks.")
    peers = [name for name in _PEERS if name.lower() not in args.without]
    if args.sections == ["default"]:
        peers = [name for name in peers if name == LITELLM]
    for name in peers:
        _PEERS[name]()
    results, path = Results(_about(peers)), HOME / time.strftime("results-%Y%m%d-%H%M%S.json")
    began = time.monotonic()
    with open_arena(Traffic(library_sentences()), warm_up=0.3 if args.quick else 1) as arena:
        sections = Sections(arena, results, args.quick, peers)
        for name in SECTIONS:
            if name in args.sections or not args.sections:
                print(f"{time.monotonic() - began:4.0f} s: {name}", file=sys.stderr)
                getattr(sections, name)()
                minutes = (time.monotonic() - began) / 60
                results.about["Run"] = f"{minutes:.0f} minutes" + ", quick" * args.quick
                results.write(path)
    print(f"Every repeat's figures are in {path}", file=sys.stderr)
    return results


def main() -> int:
    args = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the contestants are stopped too.
    try:
        results = Results.read(args.read) if args.read else _measure(args)
        print(report.render(results))
        if args.chart:
            args.chart.write_text(chart.draw(results))
    except (BenchError, OSError) as error:
        sys.exit(str(error))
    except Missing:
        sys.exit("The chart needs the sections `calls` and `streams`, with all three peers.")
    except KeyboardInterrupt:
        return 130
    if wrong := sorted({row["who"] for row in results.rows if row.get("wrong")}):
        sys.exit(f"Wrong or missing answers came from: {'; '.join(wrong)}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
