"""Write a trained network as the one file that the package ships."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from training.network import GAIN, LIMIT, WIDTH, Context, Network

# The tables hold whole numbers up to this, either side of zero, so that two fit in a byte.
LEVELS = 7
# Scales each class's odds. To take a place or a firm for a person does less harm than the other way round.
ODDS = (1, 1, 1, 1 / 3, 1 / 3, 1)


def export(network: Network, path: Path) -> None:
    network.eval()
    lexicon = network.meanings.knowledge.lexicon
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        rows = torch.arange(len(network.meanings.flags))
        meanings = torch.cat([network.meanings(part) for part in rows.split(8192)])
        spellings = network.spellings.weight.tanh()
    np.savez_compressed(
        path,
        graph=np.frombuffer(_graph(network), np.uint8),
        meanings=_levels(meanings),
        spellings=_levels(spellings),
        buckets=_planes(lexicon.buckets),
        rich=np.array(lexicon.rich),
    )


def _levels(table: torch.Tensor) -> Any:
    levels = (table.float() * LEVELS + LEVELS).round().byte().numpy()
    return levels[:, ::2] << 4 | levels[:, 1::2]


def _planes(numbers: Any) -> Any:
    """Every number's first byte, then every second byte, and so on, which compresses far better."""
    return numbers.astype("<u4").view(np.uint8).T.copy()


class Graph:
    """The layers of a Context. Every scale is fixed, so that no text's result depends on its batch."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        # The input has the high half of every byte first, and then the low halves.
        entry = torch.cat([context.entry.weight[:, ::2], context.entry.weight[:, 1::2]], 1)
        self.state = self.linear("inputs", entry * GAIN, context.entry.bias * GAIN, 1 / LEVELS, LEVELS)
        for reach, layer in zip(context.steps, context.layers, strict=True):
            codes = self.add("Concat", np.zeros((1, context.width), np.uint8), self.codes(), axis=0)
            near = self.add("Flatten", self.add("Gather", codes, f"near{reach}"))
            self.state = self.add("Add", self.state, self.linear(near, layer.weight, layer.bias))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        self._nodes.append(
            helper.make_node(operator, names, [output := f"n{len(self._nodes)}"], **attributes)
        )
        return output

    def codes(self) -> str:
        return self.add("QuantizeLinear", self.state, np.float32(LIMIT / 255), np.uint8(0))

    def linear(self, codes: str, weight: Any, bias: Any, step: float = LIMIT / 255, zero: int = 0) -> str:
        """Weights keep to 7 bits, because processors without VNNI add pairs of products in 16."""
        weight, bias = weight.detach().numpy().T, bias.detach().numpy()
        scales = np.abs(weight).max(0) / 63
        whole = (weight / scales).round().astype(np.int8)
        inputs = (codes, whole, np.float32(step), scales, np.uint8(zero), np.zeros_like(whole[0]), bias)
        return self.add("MatMulIntegerToFloat", *inputs, domain="com.microsoft")

    def model(self, chances: str) -> bytes:
        context, describe = self._context, helper.make_tensor_value_info
        inputs = [describe("inputs", TensorProto.UINT8, ["tokens", context.entry.in_features])]
        inputs += [describe(f"near{n}", TensorProto.INT64, ["tokens", 3]) for n in sorted(set(context.steps))]
        output = describe(chances, TensorProto.FLOAT, ["tokens", context.exit.out_features])
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        body = helper.make_graph(self._nodes, "tagger", inputs, [output], self._constants)
        return bytes(helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString())


def _graph(network: Network) -> bytes:
    graph = Graph(network.context)
    weight, bias = (part.detach().numpy() for part in network.context.exit.parameters())
    state = graph.add("LayerNormalization", graph.state, np.ones(WIDTH, np.float32))
    scores = graph.add("Gemm", state, weight, bias + np.log(ODDS, dtype=np.float32), transB=1)
    return graph.model(graph.add("Softmax", scores))
