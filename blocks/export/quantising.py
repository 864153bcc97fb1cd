"""Layers of an ONNX graph in int8, written as the QuantizeLinear and DequantizeLinear pairs that runtimes fuse."""

from collections.abc import Collection
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from blocks.export.calibration import Seen
from blocks.export.layers import MOVES, Layer, Layers

EIGHT_BITS, SEVEN_BITS = 127, 63


def quantised(
    layers: Layers, seen: dict[str, Seen], computed: Collection[str], stored: Collection[str] = ()
) -> onnx.ModelProto:
    """`computed` layers run in int8. `stored` ones run in float32, from weights that the file holds in int8."""
    chosen, graph = layers.with_joins(computed), _Graph()
    widened = {layers.by_name[name].node.output[0]: name for name in stored}
    ends, seen = {node.output[0]: name for name, node in chosen.items()}, dict(seen)
    for node in map(deepcopy, layers.model.graph.node):
        if name := widened.get(node.output[0]):
            node.input[1:] = graph.stored_parameters(name, layers.by_name[name], seen[node.input[0]])
        if not (name := ends.get(node.output[0])):
            # A layer's ReLU is left out: rounding to a range that starts at 0 does its work.
            graph.nodes += [] if node.output[0] in chosen else [node]
            continue
        source = node.input[0]
        if node.op_type in MOVES:
            seen[name] = seen[source]
        if node.op_type == "Conv":
            rounded = source if source in chosen else graph.rounded(source, f"{source}/rounded", seen[source])
            node.input[:] = [rounded, *graph.computed_parameters(name, layers.by_name[name], seen[source])]
        node.output[0] = f"{name}/exact"
        graph.nodes.append(node)
        graph.rounded(node.output[0], name, seen[name])
    return graph.in_place_of(layers.model)


class _Graph:
    """Nodes in running order, and their new constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray | np.generic] = {}

    def rounded(self, source: str, name: str, seen: Seen) -> str:
        """Adds `name`: `source` on 256 levels."""
        if f"{name}/step" not in self.constants:
            step, zero = _levels(seen)
            grid = self._constants(name, step=step, zero=zero)
            self._node(
                "DequantizeLinear", [self._node("QuantizeLinear", [source, *grid], f"{name}/uint8"), *grid], name
            )
        return name

    def computed_parameters(self, name: str, layer: Layer, source: Seen) -> list[str]:
        # With eight bits, sums overflow on x86 processors without VNNI, and the file would score differently there.
        limit = EIGHT_BITS if layer.weight.shape[1] == 1 else SEVEN_BITS
        integers, steps, bias = _rounded_weights(layer, source, limit)
        bias_steps = steps * _levels(source)[0]
        parts = {"weight": (integers, steps), "bias": (np.rint(bias / bias_steps).astype(np.int32), bias_steps)}
        names = []
        for part, (values, step) in parts.items():
            held = self._constants(f"{name}/{part}", values=values, step=step, zero=np.zeros(len(step), values.dtype))
            names.append(self._node("DequantizeLinear", held, f"{name}/{part}", axis=0))
        return names

    def stored_parameters(self, name: str, layer: Layer, source: Seen) -> list[str]:
        """A cast and a product, which a runtime works out once on loading. DequantizeLinear would run on every call."""
        integers, steps, bias = _rounded_weights(layer, source, EIGHT_BITS)
        steps = steps.reshape(-1, *[1] * (integers.ndim - 1))
        held, step, held_bias = self._constants(name, integers=integers, steps=steps, bias=bias)
        cast = self._node("Cast", [held], f"{name}/cast", to=onnx.TensorProto.FLOAT)
        return [self._node("Mul", [cast, step], f"{name}/weight"), held_bias]

    def in_place_of(self, model: onnx.ModelProto) -> onnx.ModelProto:
        old = model.graph
        read = {name for node in self.nodes for name in _inputs(node)} | {output.name for output in old.output}
        nodes = [node for node in self.nodes if node.op_type != "Identity" or node.output[0] in read]
        read = {name for node in nodes for name in _inputs(node)}
        constants = [tensor for tensor in old.initializer if tensor.name in read]
        constants += [numpy_helper.from_array(np.asarray(values), name) for name, values in self.constants.items()]
        graph = helper.make_graph(nodes, old.name, old.input, old.output, constants)
        return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)

    def _node(self, kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _constants(self, owner: str, **values: np.ndarray | np.generic) -> list[str]:
        named = {f"{owner}/{name}": value for name, value in values.items()}
        self.constants |= named
        return list(named)


def _inputs(node: onnx.NodeProto) -> list[str]:
    """Also those of its branches, which may read the outer graph's tensors."""
    return [*node.input, *(name for branch in node.attribute for inner in branch.g.node for name in _inputs(inner))]


def _levels(seen: Seen) -> tuple[np.float32, np.uint8]:
    """The step between levels, and the level that stands for 0."""
    low, high = min(seen.low, 0.0), max(seen.high, 0.0)
    step = max((high - low) / 255, 1e-8)
    return np.float32(step), np.uint8(round(-low / step))


def _rounded_weights(layer: Layer, source: Seen, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Integers up to `limit`, each output channel's step, and a bias that makes up the mean of what rounding lost."""
    outputs, inputs = layer.weight.shape[:2]
    weight = layer.weight.reshape(outputs, inputs, -1)
    # A dead channel's step must still let its bias fit in 32 bits.
    least = np.maximum(np.abs(layer.bias) / _levels(source)[0] / 2**30, 1e-12)
    steps = np.maximum(np.abs(weight).max((1, 2)) / limit, least).astype(np.float32)
    integers = np.rint(weight / steps[:, None, None])
    means = source.means.reshape(-1, 1, inputs)  # a row for each group
    lost = (weight - integers * steps[:, None, None]).sum(2).reshape(len(means), -1, inputs)
    bias = layer.bias + (lost * means).sum(2).ravel()
    return integers.astype(np.int8).reshape(layer.weight.shape), steps, bias.astype(np.float32)
