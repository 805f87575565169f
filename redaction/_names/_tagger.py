"""What a tagger is, and the small one that ships in the package."""

import ctypes
import os
import sys
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from redaction._names._features import ENTRIES, GAP, LATIN, SEPARATOR, Ints, Keys, Lexicon, Tokens, describe
from redaction._names._store import GATE_FILE

Chances = NDArray[np.float32]
PERSON, ADDRESS = 0, 1
#: The gate's chances from which the tagger is asked, of a name and of an address, and up to which.
#: From 0.02 the tagger would read half as much, and find one name in a hundred fewer.
_UNSURE, _SURE = np.array([0.002, 0.2], np.float32), 0.98
#: Around such a word the tagger reads so many tokens to each side, and judges so many.
_READ, _JUDGED = len(SEPARATOR), 2
#: Summed over the unsure words near a token, this says whether it is read, and whether it is judged.
_NEARNESS = np.where(abs(np.arange(-_READ, _READ + 1)) <= _JUDGED, 100.0, 1.0)


class Tagger(Protocol):
    identity: str

    def tag(self, text: str, tokens: Tokens, deadline: float | None) -> Chances:
        """How likely each token is to be part of a name, and of an address. SEPARATOR is at both ends."""


def open_session(graph: bytes | str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of batch.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def release_freed_memory() -> None:
    """Loading frees tens of megabytes of scratch space, which glibc keeps unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class _Network:
    """Layers that each read a token with one neighbour on either side."""

    def __init__(self, graph: bytes) -> None:
        self._session = open_session(graph)
        self._names = [entry.name for entry in self._session.get_inputs()]
        self._steps = np.array([[[-1, 0, 1]]]) * [[[int(it.removeprefix("near"))]] for it in self._names[1:]]

    def run(self, inputs: NDArray[np.uint8], chosen: Ints, count: int) -> Chances:
        """Reads the chosen of so many tokens as if all others were blank, which is row 0."""
        rows = np.zeros(count, np.int64)
        rows[chosen] = np.arange(1, len(chosen) + 1)
        given = inputs, *rows.take(chosen[:, None] + self._steps)
        chances: Chances = self._session.run(None, dict(zip(self._names, given, strict=True)))[0]
        return chances


class SmallTagger:
    """Runs the files that `training/` wrote. Without a gate beside it, the tagger reads every word."""

    def __init__(self, path: Path) -> None:
        gate = path.with_name(GATE_FILE).read_bytes() if path.with_name(GATE_FILE).exists() else b""
        with path.open("rb") as file:
            self.identity = file_digest(file, lambda: sha256(gate)).hexdigest()[:16]
        with np.load(path) as stored:
            self.lexicon = Lexicon(stored["buckets"].T.copy().view("<u4"), int(stored["rich"]))
            self._meanings, self._spellings = stored["meanings"], stored["spellings"]
            self._network = _Network(stored["graph"].tobytes())
        self._gate = _Network(gate) if gate else None

    def tag(self, text: str, tokens: Tokens, deadline: float | None) -> Chances:
        kinds, words = tokens.kinds, self.lexicon.words(tokens)
        chances, (solid,) = np.zeros((len(kinds), 2), np.float32), (asked := kinds != GAP).nonzero()
        if self._gate and len(solid):
            inputs = self.inputs(words.take(solid), tokens.looks.take(solid, 0))
            guesses = self._gate.run(inputs, solid, len(kinds))
            chances[solid, PERSON] = guesses[:, PERSON] * (is_sure := guesses[:, PERSON] > _SURE)
            is_unsure = guesses > _UNSURE
            # The gate knows only Latin letters.
            asked[solid] = (is_unsure[:, PERSON] ^ is_sure) | is_unsure[:, ADDRESS] | (kinds[solid] > LATIN)
        nearness = np.correlate(asked, _NEARNESS, "same").take(solid)
        if len(read := nearness.nonzero()[0]):
            chosen, is_judged = solid.take(read), nearness.take(read) >= _NEARNESS[_READ]
            chances[chosen[is_judged]] = self.read(tokens, words, chosen)[is_judged]
        return chances

    def read(self, tokens: Tokens, words: Keys, chosen: Ints) -> Chances:
        rows = describe(tokens, self.lexicon, words, chosen)
        inputs = self.inputs(rows[:, :ENTRIES], rows[:, ENTRIES:])
        return self._network.run(inputs, chosen, len(words))[:, 1:3]

    def inputs(self, meanings: Ints | Keys, spellings: Ints) -> NDArray[np.uint8]:
        """Each token's rows of both tables, side by side. A byte there holds two numbers."""
        parts = self._meanings.take(meanings, 0), self._spellings.take(spellings, 0)
        packed = np.concatenate([part.reshape(len(part), -1) for part in parts], 1)
        return np.concatenate((packed >> 4, packed & 15), 1)
