"""The network, in torch. `export.py` turns it into tables and 8-bit matrices."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from redaction._names._features import ENTRIES, SPELLING_ROWS, SPELLINGS
from training.corpora import CLASSES
from training.lexicon import EMBEDDED, ENGLISH, GERMAN, TAG_VALUES, Knowledge

MEANING, SPELLING, WIDTH = 48, 16, 128
# The inputs are small.
GAIN = 2
# How far each layer looks to both sides. None may pass the length of the separator between texts.
STEPS = (1, 2, 4, 1, 4, 1)
# Activations lie between 0 and this, so that rounding them to a byte is all the activation function there is.
LIMIT = 6.0


class Meanings(nn.Module):
    """Squeezes what is known of a word into a short vector. Only its output ships.

    No word has weights of its own, so the words that training never sees get as good a vector as the rest.
    """

    def __init__(self, knowledge: Knowledge) -> None:
        super().__init__()
        self.knowledge = knowledge
        columns = [
            functional.one_hot(knowledge.tags[:, i].long(), TAG_VALUES[i])[:, 1:] for i in range(ENGLISH)
        ]
        self.flags = torch.cat(columns, 1).bfloat16() * 3
        self.english, self.german = nn.Embedding(TAG_VALUES[ENGLISH], 16), nn.Embedding(TAG_VALUES[GERMAN], 9)
        self.first = nn.Linear(EMBEDDED + self.flags.shape[1] + 25, 256)
        self.second = nn.Linear(256, MEANING)

    def forward(self, rows: Tensor) -> Tensor:
        embedded = self.knowledge.embedded.index_select(0, rows * (rows <= self.knowledge.lexicon.rich))
        tags = self.knowledge.tags[rows].long()
        said = [self.flags[rows], self.english(tags[:, ENGLISH]), self.german(tags[:, GERMAN])]
        tagged = torch.cat([part.bfloat16() for part in said], 1)
        if self.training:
            embedded.view(len(rows), 2, -1).mul_(_keep(0.1, len(rows), 2, 1))
            embedded.mul_(_thin(0.2, len(rows), EMBEDDED))
            tagged = tagged * _keep(0.08, len(rows), 1)
        return torch.tanh(self.second(functional.relu(self.first(torch.cat([embedded, tagged], 1)))))


class Context(nn.Module):
    """Residual convolutions over a row of tokens. Normalising between them would take a fifth more time."""

    def __init__(self, inputs: int, width: int, steps: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.width, self.steps = width, steps
        self.entry = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in steps)
        self.exit = nn.Linear(width, outputs)

    def forward(self, inputs: Tensor, solid: Tensor) -> Tensor:
        """What `exit` reads."""
        state: Tensor = self.entry(inputs) * GAIN
        for step, layer in zip(self.steps, self.layers, strict=True):
            seen = functional.hardtanh(state, 0, LIMIT) * solid
            # As an image one token high, with its channels last, nothing needs copying.
            image = seen.view(1, 1, -1, self.width).permute(0, 3, 1, 2)
            kernel = layer.weight.view(self.width, 1, 3, self.width).permute(0, 3, 1, 2)
            change = functional.conv2d(image, kernel, layer.bias, padding=(0, step), dilation=(1, step))
            state = state + change.permute(0, 2, 3, 1).view(-1, self.width)
        return state


class Network(nn.Module):
    def __init__(self, knowledge: Knowledge) -> None:
        super().__init__()
        self.meanings = Meanings(knowledge)
        self.spellings = nn.Embedding(SPELLING_ROWS, SPELLING)
        nn.init.normal_(self.spellings.weight, std=0.03)
        self.context = Context(ENTRIES * MEANING + SPELLINGS * SPELLING, WIDTH, STEPS, CLASSES)

    def forward(self, rows: Tensor, solid: Tensor) -> Tensor:
        count = len(rows)
        distinct, places = rows[:, :ENTRIES].unique(return_inverse=True)
        # The matrix library plans anew for each size, so there are few sizes.
        table = self.meanings(functional.pad(distinct, (0, -len(distinct) % 256)))
        meanings = table.float().index_select(0, places.flatten()).bfloat16().view(count, ENTRIES, MEANING)
        spellings = torch.tanh(self.spellings(rows[:, ENTRIES:])).bfloat16()
        if self.training:
            # Without this, the fragments would learn the training text's words by heart.
            spellings = torch.cat([spellings[:, :3], spellings[:, 3:] * _keep(0.4, count, 1, 1)], 1)
            meanings = meanings * _thin(0.1, count, ENTRIES, MEANING)
        inputs = torch.cat([meanings.flatten(1), spellings.flatten(1)], 1)
        state = self.context(inputs, solid.bfloat16()[:, None])
        scores: Tensor = self.context.exit(functional.layer_norm(state, (WIDTH,)))
        return scores.float()


def _keep(dropped: float, *shape: int) -> Tensor:
    return (torch.rand(shape) >= dropped).bfloat16()


def _thin(dropped: float, count: int, *shape: int) -> Tensor:
    """Dropout's mask. Its rows repeat, because drawing each number would take longer than the layer."""
    return (_keep(dropped, 29, *shape) / (1 - dropped)).index_select(0, torch.randint(29, (count,)))
