"""Runs the demo, judges its traffic, exports it, and hands the files to `train.py`."""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.forwarding import install

COMMAND = [sys.executable, "-m", "gateway"]
EXPORTS = {
    "sft": ["sft"],
    "messages": ["sft", "--shape", "trl", "--rows", "conversation"],
    "dpo": ["dpo"],
    "kto": ["kto"],
    "grpo": ["grpo", "--trust", "verifier"],  # So that no row needs a model to judge it.
}
#: By conversation, for each of its answers in order. Its tool calls get no feedback of their own.
FEEDBACK: dict[str, list[dict[str, str]]] = {
    "sample-deploy": [{"verdict": "good"}],
    "sample-alert": [{"verdict": "good"}],
    "sample-refund": [
        {"verdict": "corrected", "correction": "Sorry, Richard. I have refunded it, so allow three days."}
    ],
    "sample-parcel": [{"verdict": "bad"}, {"verdict": "good"}],
}
#: From the rejected answer and from the corrected one.
NEVER_TRAINED = ["on Thursday", "in five days"]
#: The demo's graders pass nearly any text, which teaches nothing. This one wants an odd number of words.
ODD_WORDS = {"name": "odd", "kind": "regex", "config": {"pattern": r"^\s*\S+(\s+\S+\s+\S+)*\s*$"}}


def _awkward_rows() -> list[dict[str, Any]]:
    """Histories that real apps send, and that chat templates refuse as they are."""
    size = {"type": "object", "properties": {"size": {"type": "integer", "enum": [1, 2], "default": 1}}}
    tools = [{"name": "pack", "parameters": size}, {"type": "custom", "name": "shell"}]
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "shell", "arguments": "ls -l"}}]}
    histories: list[list[Any]] = [
        ["system:Be brief.", "user:Hello", "system:It is Monday.", "user:Which day?", "assistant:Monday."],
        ["assistant:How can I help?", "user:In JSON, please.", 'assistant:{"ok":', "assistant: true}"],
        ["system:Write a greeting.", "assistant:Good morning."],
        ["user:List the files.", call, "tool:notes.txt", "assistant:There is one."],
    ]
    return [
        {
            "messages": [
                dict(zip(("role", "content"), each.split(":", 1), strict=True)) if each is not call else each
                for each in history
            ],
            "tools": tools if call in history else None,
            "label": True,
        }
        for history in histories
    ]


def with_trl(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The command's arguments, among them a model and a Python that can train it."""
    parser.add_argument("--python", type=Path, help="one that has TRL; default: install it under .bench")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a ChatML model")
    args = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        args.python = args.python or install.trl()
    except install.BenchError as error:
        sys.exit(str(error))
    return args


def main() -> int:
    args = with_trl(argparse.ArgumentParser(prog="make check-training", description=__doc__))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with _demo(folder) as admin:
            _judge(admin)
            [data] = folder.glob("loop-gateway-demo-*")
            for export, words in EXPORTS.items():
                flags = ["--data-dir", str(data), "-o", f"{export}.jsonl"]
                subprocess.run([*COMMAND, "export", "--format", *words, *flags], cwd=folder, check=True)
            admin.post("/graders", json=ODD_WORDS).raise_for_status()
            # The reward function reads the demo's store, which goes when the demo ends.
            train = Path(__file__).with_name("train.py")
            given = [folder, args.model, sysconfig.get_path("purelib"), *NEVER_TRAINED]
            return subprocess.run([args.python, train, *given]).returncode


@contextmanager
def _demo(folder: Path) -> Iterator[httpx.Client]:
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
    command = [*COMMAND, "demo", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            links = (re.search(r"(http\S+)/ui#key=(\S+)", line) for line in demo.stdout or ())
            if not (link := next(filter(None, links), None)):
                sys.exit("The demo failed; its message is above.")
            options: dict[str, Any] = {"headers": {"X-API-Key": link[2]}, "trust_env": False, "timeout": 60}
            with httpx.Client(base_url=f"{link[1]}/api/loop", **options) as admin:
                yield admin
        finally:
            demo.terminate()


def _judge(admin: httpx.Client) -> None:
    for conversation, signals in FEEDBACK.items():
        page = admin.get("/traces", params={"conversation_id": conversation}).raise_for_status().json()
        answers = [trace for trace in page["traces"] if not trace.get("tool_calls")]
        answers.sort(key=lambda trace: len(trace["messages"]))
        for trace, signal in zip(answers, signals, strict=True):
            admin.post(f"/traces/{trace['id']}/signals", json=signal).raise_for_status()
    admin.post("/import", json={"source": "support", "rows": _awkward_rows()}).raise_for_status()


if __name__ == "__main__":
    sys.exit(main())
