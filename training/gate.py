"""Fits the gate to the shipped tagger: `python -m training.gate`. It takes about ten minutes.

The gate is a network a fifteenth the tagger's size, which learns the tagger's answers from whole words alone.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random
from uuid import UUID

import numpy as np
import torch
from torch.nn import functional

from redaction._names._features import GAP, SEPARATOR, Tokens
from redaction._names._spans import BATCH
from redaction._names._store import GATE_FILE, SHIPPED, SMALL_FILE
from redaction._names._tagger import SmallTagger
from training import dictionaries
from training.batches import TOKENS
from training.corpora import DATA, read_sources
from training.export import LEVELS, Graph
from training.mixture import texts
from training.network import LIMIT, Context

WIDTH, STEPS = 48, (1, 2, 4)


def _rows(data: Path, seed: int) -> Iterator[str]:
    """The tagger's own mixture, in Latin letters, and the ids and dates that tools' results are full of."""
    random = Random(seed)
    for pieces in texts(read_sources(data / "train"), dictionaries.collect(data), None, seed):
        row = "".join(text for text, _ in pieces)[:BATCH]
        if sum(letter > "\u0370" for letter in row[:40]) < 4:
            yield row
        if random.random() < 0.01:
            bits, day = random.getrandbits(128), f"20{random.randrange(30):02}-0{random.randint(1, 9)}-11"
            values = [f"{bits:x}"[: random.randint(7, 32)], str(UUID(int=bits)), day, f"{day}T10:42:07Z"]
            values += [
                random.randrange(10**6),
                round(random.uniform(0, 999), 2),
                f"AB-{bits % 9999}",
                row[:40],
            ]
            keys = random.sample(["id", "at", "ref", "total", "hash", "code", "note", "status", "count"], 5)
            yield json.dumps({key: random.choice(values) for key in keys})


def examples(tagger: SmallTagger, rows: Iterator[str], count: int) -> list[torch.Tensor]:
    """For so many tokens: the gate's input, whether it is text, and the tagger's chances."""
    columns = []
    while count > 0:
        tokens = Tokens(SEPARATOR + SEPARATOR.join(islice(rows, 7)) + SEPARATOR)
        words, solid = tagger.lexicon.words(tokens), tokens.kinds != GAP
        chances = np.zeros((len(words), 2), np.float32)
        chances[solid] = tagger.read(tokens, words, np.flatnonzero(solid))
        # As the layers have them: each byte's high half, and then its low one.
        inputs = np.stack(np.split(tagger.inputs(words, tokens.looks), 2, 1), 2).reshape(len(words), -1)
        columns.append((inputs, solid[:, None], chances))
        count -= len(words)
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*columns, strict=True)]


def fit(inputs: torch.Tensor, solid: torch.Tensor, chances: torch.Tensor, steps: int) -> Context:
    gate = Context(inputs.shape[1], WIDTH, STEPS, 2)
    matrices = [layer.weight for layer in (gate.entry, *gate.layers)]
    optimisers = (
        torch.optim.Muon(matrices, lr=8e-3, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in gate.parameters() if all(p is not m for m in matrices)], lr=8e-3),
    )
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0, steps) for each in optimisers]
    for start in torch.randint(len(inputs) - TOKENS, (steps,)).tolist():
        batch = slice(start, start + TOKENS)
        with torch.autocast("cpu", torch.bfloat16):
            state = gate((inputs[batch].bfloat16() - LEVELS) / LEVELS, solid[batch].bfloat16())
            odds = gate.exit(functional.hardtanh(state, 0, LIMIT)).float()
        functional.binary_cross_entropy_with_logits(odds, chances[batch], solid[batch].float()).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        gate.zero_grad()
    return gate


def export(gate: Context, path: Path) -> None:
    graph = Graph(gate)
    path.write_bytes(graph.model(graph.add("Sigmoid", graph.linear(graph.codes(), *gate.exit.parameters()))))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.gate", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that README.md describes")
    parser.add_argument("--output", type=Path, default=SHIPPED, help="the folder that holds the tagger")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    learned = examples(SmallTagger(args.output / SMALL_FILE), _rows(args.data, args.seed), 16_000_000)
    export(fit(*learned, steps=20_000), args.output / GATE_FILE)
    print(f"Wrote {args.output / GATE_FILE}")


if __name__ == "__main__":
    main()
