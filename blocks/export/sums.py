"""Telling a runtime that the maps which a network adds have one size, whatever the image's is.

Not knowing it, ONNX Runtime prepares for broadcasting, and cannot do the sum inside the convolution before it.
"""

from copy import deepcopy

import onnx
from onnx import helper


def declare_equal_sums(model: onnx.ModelProto, shape: tuple[int, int]) -> None:
    """Maps that are equal for an image of this height and width, and more than one cell, must always be."""
    fixed = deepcopy(model)
    dims = fixed.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_value, dims[2].dim_value, dims[3].dim_value = 1, *shape
    sizes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in onnx.shape_inference.infer_shapes(fixed).graph.value_info
    }
    maps = {node.output[0] for node in model.graph.node if node.op_type == "Conv"}
    declared: dict[str, list[str | int]] = {}
    for node in model.graph.node:
        if node.op_type in ("Relu", "Resize", "Add") and node.input[0] in maps:
            maps.add(node.output[0])
        if node.op_type != "Add" or not maps.issuperset(node.input):
            continue
        first, second = (sizes.get(name, []) for name in node.input)
        if first == second and len(first) == 4 and min(first[1:]) > 1:
            own: list[str | int] = ["batch", first[1], f"rows{len(declared)}", f"columns{len(declared)}"]
            shared = next((declared[name] for name in node.input if name in declared), own)
            for name in *node.input, *node.output:
                declared.setdefault(name, shared)
    model.graph.value_info.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims) for name, dims in declared.items()
    )
