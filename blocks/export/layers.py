"""An ONNX graph seen as convolution layers."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

JOINS = {"Add", "Concat"}
MOVES = {"Resize", "MaxPool"}
"""They only pick among their first input's values, and so keep its range."""


@dataclass(eq=False)
class Layer:
    """A convolution, with the ReLU that follows it if there is one."""

    node: onnx.NodeProto
    weight: np.ndarray
    bias: np.ndarray
    is_last: bool
    """No convolution comes after it: it gives scores or coordinates."""

    @property
    def source(self) -> str:
        return self.node.input[0]


class Layers:
    """Every layer and join is named by the tensor that it gives."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in model.graph.node:
            # The exporter stores equal tensors once.
            if node.op_type == "Identity" and node.input[0] in constants:
                constants[node.output[0]] = constants[node.input[0]]
            for name in node.input if node.op_type != "Shape" else ():
                self._readers[name].append(node)
        self.by_name: dict[str, Layer] = {}
        feeding: set[str] = set()
        for node in reversed(model.graph.node):
            is_last = feeding.isdisjoint(node.output)
            if node.op_type == "Conv" and all(name in constants for name in node.input[1:]):
                weight, *given = (constants[name] for name in node.input[1:])
                bias = given[0] if given else np.zeros(len(weight), np.float32)
                self.by_name[self._end_of(node)] = Layer(node, weight, bias, is_last)
            if node.op_type == "Conv" or not (is_last or node.op_type == "Shape"):
                feeding.update(node.input)

    def with_joins(self, names: Collection[str]) -> dict[str, onnx.NodeProto]:
        """These layers, and the sums, joins and resizings that read nothing else."""
        chosen = {name: self.by_name[name].node for name in names}
        for node in self.model.graph.node:
            blends = any(attribute.s in (b"linear", b"cubic") for attribute in node.attribute)
            if node.op_type in JOINS and all(name in chosen for name in node.input):
                chosen[self._end_of(node)] = node
            elif node.op_type in MOVES and node.input[0] in chosen and not blends:
                chosen[node.output[0]] = node
        return chosen

    def probe(self) -> onnx.ModelProto:
        """The model with every tensor that might be rounded as an output."""
        names = {*self.with_joins(self.by_name), *(layer.source for layer in self.by_name.values())}
        probe = onnx.ModelProto()
        probe.CopyFrom(self.model)
        del probe.graph.output[:]
        probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in sorted(names))
        return probe

    def _end_of(self, node: onnx.NodeProto) -> str:
        readers = self._readers[node.output[0]]
        return readers[0].output[0] if [reader.op_type for reader in readers] == ["Relu"] else node.output[0]
