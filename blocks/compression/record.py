"""The plain dict that says what pruning did to a network, and doing the same again without tracing.

    {"p": 4.0, "depthwise": True,
     "full_widths": {layer: its outputs when unpruned},
     "steps": [{"widths": {layer: {"in": 12, "out": 24}}, "pairs": {layer: whether its pair is linear}}]}

There is a step for each time that it was pruned. Only the sides that changed are listed, so the record also fits the
same architecture with other classes.
"""

from typing import Any, NamedTuple

from torch import nn

from blocks.compression.narrowing import narrow, width_of
from blocks.compression.separation import separate
from blocks.errors import NetworkError
from blocks.segmentation.unet import UNet

Record = dict[str, Any]


class Shape(NamedTuple):
    p: float
    depthwise: bool


def shape_of(network: nn.Module, record: Record | None) -> Shape:
    """How far `network` is from its unpruned self. The paper's U-Net can be built that way, with no record."""
    if record:
        return Shape(record["p"], record["depthwise"])
    return Shape(network.p, network.depthwise) if isinstance(network, UNet) else Shape(1.0, False)


def replay(network: nn.Module, record: Record) -> None:
    """Gives a newly built network the recorded shape, ready for the pruned one's state dict."""
    try:
        for step in record["steps"]:
            for name, widths in step["widths"].items():
                layer = network.get_submodule(name)
                for side, width in widths.items():
                    if width > width_of(layer, side):
                        raise AttributeError(f"{name} has fewer than {width} channels")
                    narrow(layer, side, list(range(width)))
            separate(network, step["pairs"])
    except AttributeError as error:
        raise NetworkError(
            f"These pruned widths belong to another network: {error}.\n"
            "A pruned checkpoint fixes the architecture, so leave out the options that change it."
        ) from error
