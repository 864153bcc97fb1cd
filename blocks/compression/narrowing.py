"""Taking channels out of one layer, in place."""

import math
from typing import Any, Literal

import torch
from torch import nn

Side = Literal["in", "out"]
"""A layer that treats each channel apart, such as a norm or a depthwise convolution, has only an "out"."""

CONVOLUTIONS = (nn.Conv2d, nn.ConvTranspose2d)
NORMS = (nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm)
NARROWABLE = (*CONVOLUTIONS, nn.Linear, *NORMS)


def is_dense(layer: nn.Module) -> bool:
    """Whether every output channel reads every input channel."""
    return isinstance(layer, nn.Linear) or (isinstance(layer, CONVOLUTIONS) and layer.groups == 1)


def is_channelwise(layer: nn.Module) -> bool:
    depthwise = isinstance(layer, nn.Conv2d) and 1 < layer.groups == layer.in_channels == layer.out_channels
    return depthwise or (isinstance(layer, NORMS) and layer.weight is not None)


def weight_axis(layer: nn.Module, side: Side) -> int:
    return int((side == "in") != isinstance(layer, nn.ConvTranspose2d))


def width_of(layer: nn.Module, side: Side) -> int:
    return layer.get_parameter("weight").shape[weight_axis(layer, side)]


def narrow(layer: Any, side: Side, kept: list[int]) -> None:
    """Leaves `layer` with the channels `kept` on that side. A frozen parameter stays frozen."""
    axes = {"weight": weight_axis(layer, side)}
    if side == "out":
        axes |= {"bias": 0, "running_mean": 0, "running_var": 0}
    for name, axis in axes.items():
        if (old := getattr(layer, name, None)) is not None:
            new = old.detach().index_select(axis, torch.tensor(kept, device=old.device))
            setattr(layer, name, nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new)
    _declare_width(layer, side, len(kept))


def _declare_width(layer: nn.Module, side: Side, width: int) -> None:
    if isinstance(layer, nn.BatchNorm2d):
        layer.num_features = width
    elif isinstance(layer, nn.GroupNorm):
        layer.num_channels, layer.num_groups = width, math.gcd(layer.num_groups, width)
    elif isinstance(layer, nn.LayerNorm):
        layer.normalized_shape = (width,)
    elif isinstance(layer, nn.Conv2d) and layer.groups > 1:
        layer.in_channels = layer.out_channels = layer.groups = width
    else:
        setattr(layer, f"{side}_features" if isinstance(layer, nn.Linear) else f"{side}_channels", width)
