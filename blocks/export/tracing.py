"""From a network to an ONNX graph that takes any batch size, height and width."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import onnx
import torch
from onnx import helper

from blocks.detection.adapter.two_stage import RcnnHead
from blocks.errors import NetworkError
from blocks.export.folding import fold_batch_norms
from blocks.export.substitutes import Substitutes
from blocks.export.sums import declare_equal_sums
from blocks.network import Network

OPSET = 17
TRACED_SHAPE = 256, 288
"""Unequal sides, and no transformer's published size, at which it would skip resizing its position embedding."""


def traced(network: Network, channels: int, input_name: str) -> onnx.ModelProto:
    """`network` is on the CPU and in eval mode. Batch norm is folded. Pass the result through `for_any_batch`.

    This is the tracing exporter: it takes a second where the newer one takes tens, and is alike in every torch.
    """
    network = deepcopy(network)
    fold_batch_norms(network, channels)  # The exporter leaves those after a transposed convolution.
    image, file = torch.zeros(1, channels, *TRACED_SHAPE), io.BytesIO()
    with torch.no_grad():
        shapes = {name: _shape_of(name, output.shape[-1]) for name, output in network(image).items()}
    declared = {input_name: ["batch", channels, "height", "width"]} | shapes
    axes = {name: {i: dim for i, dim in enumerate(dims) if isinstance(dim, str)} for name, dims in declared.items()}
    try:
        with _unheard(), torch.no_grad(), Substitutes():
            torch.onnx.export(
                network,
                (image,),
                file,  # type: ignore[arg-type]
                input_names=[input_name],
                output_names=list(shapes),
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except torch.onnx.errors.OnnxExporterError as error:
        raise NetworkError(
            f"This network cannot be exported: {str(error).partition('. ')[0].splitlines()[0]}\n"
            "Use its checkpoint with `predict`, or train with another backbone."
        ) from error
    model = onnx.load_from_string(file.getvalue())
    for output in model.graph.output:
        output.CopyFrom(helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, shapes[output.name]))
    declare_equal_sums(model, TRACED_SHAPE)
    return model


def for_any_batch(model: onnx.ModelProto, network: Network) -> onnx.ModelProto:
    """Faster R-CNN's second stage is traced for one image, so its whole graph becomes the body of a loop over them."""
    if not any(isinstance(layer, RcnnHead) for layer in network.modules()):
        return model
    (images,), outputs = model.graph.input, model.graph.output
    body = onnx.compose.add_prefix_graph(model.graph, "one/")
    first = helper.make_tensor("first_axis", onnx.TensorProto.INT64, [1], [0])
    nodes = [helper.make_node("Unsqueeze", ["one", first.name], [body.input[0].name]), *body.node]
    nodes += [helper.make_node("Squeeze", [out.name, first.name], [f"{out.name}/row"]) for out in body.output]
    rows = [_without_batch(out, f"{out.name}/row") for out in body.output]
    step = helper.make_graph(nodes, "one_image", [_without_batch(images, "one")], rows, [first, *body.initializer])
    scan = helper.make_node("Scan", [images.name], [out.name for out in outputs], body=step, num_scan_inputs=1)
    graph = helper.make_graph([scan], model.graph.name, [images], outputs)
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)


@contextmanager
def _unheard() -> Iterator[None]:
    """The exporter warns of every size that it reads, and on a failure its C++ side prints the whole graph."""
    sys.stdout.flush()
    output = os.dup(1)
    with Path(os.devnull).open("w") as nowhere, warnings.catch_warnings(action="ignore"):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(output, 1)
            os.close(output)


def _shape_of(output: str, last: int) -> list[str | int]:
    return ["batch", "height", "width"] if output == "mask" else ["batch", "candidates", last]


def _without_batch(value: onnx.ValueInfoProto, name: str) -> onnx.ValueInfoProto:
    dims = [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims[1:])
