"""Turn rows into the network's input and the labels that each token may have."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from redaction._names._features import GAP, MAX_CHARACTERS, SEPARATOR, Lexicon, Tokens, describe
from training.corpora import ANY, PERSON, Pieces

TOKENS = 4096
FORGOTTEN = 0.07


class Batch(NamedTuple):
    rows: torch.Tensor
    solid: torch.Tensor
    labels: torch.Tensor


def pack(texts: Iterable[Pieces]) -> Iterator[Pieces]:
    packed: Pieces = []
    size = 0
    for pieces in texts:
        length = sum(len(text) for text, _ in pieces) + len(SEPARATOR)
        if size + length > MAX_CHARACTERS:
            yield packed
            packed, size = [], 0
        packed += [*pieces, (SEPARATOR, ANY)]
        size += length
    yield packed


def encode(pieces: Pieces, lexicon: Lexicon, random: np.random.Generator | None = None) -> Batch:
    tokens = Tokens("".join(text for text, _ in pieces))
    by_character = np.repeat([label for _, label in pieces], [len(text) for text, _ in pieces])
    # A word that is partly a name, such as one with an Arabic prefix, is a name.
    first, last = by_character[tokens.starts], by_character[tokens.ends - 1]
    labels = np.where(first & ANY == PERSON, first, last)
    forget = random.random(len(labels)) < np.where(labels & 1, FORGOTTEN / 3, FORGOTTEN) if random else None
    rows = describe(tokens, lexicon, lexicon.words(tokens), np.arange(len(labels)), forget)
    return Batch(
        torch.from_numpy(rows.astype(np.int64)),
        torch.from_numpy(tokens.kinds != GAP),
        torch.from_numpy(labels),
    )


def batches(texts: Iterable[Pieces], lexicon: Lexicon, seed: int) -> Iterator[Batch]:
    random = np.random.default_rng(seed)
    waiting: Batch | None = None
    for pieces in pack(texts):
        more = encode(pieces, lexicon, random)
        waiting = Batch(*map(torch.cat, zip(waiting, more, strict=True))) if waiting else more
        while len(waiting.rows) >= TOKENS:
            yield Batch(*(part[:TOKENS] for part in waiting))
            waiting = Batch(*(part[TOKENS:] for part in waiting))
