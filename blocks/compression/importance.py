"""Which of a trained network's channels matter."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from blocks.compression.groups import Group, Member
from blocks.compression.narrowing import NORMS, is_dense, weight_axis


def importance(network: nn.Module, group: Group) -> Tensor:
    """(width,): how strongly each channel is written, times how strongly it is read.

    A norm undoes the size of the filter before it, so where there are norms their scales say how it is written.
    """
    layers = [(network.get_submodule(member.layer), member) for member in group.members]
    norms = [(layer, member) for layer, member in layers if isinstance(layer, NORMS)]
    makers = [(layer, member) for layer, member in layers if member.side == "out" and is_dense(layer)]
    readers = [(layer, member) for layer, member in layers if member.side == "in"]
    return _strength(norms or makers, group.width) * _strength(readers, group.width)


def _strength(layers: Sequence[tuple[nn.Module, Member]], width: int) -> Tensor:
    """(width,): each channel's share of a layer's squared weights, summed over `layers`."""
    total = torch.zeros(width)
    for layer, member in layers:
        weight = layer.get_parameter("weight").detach().float().cpu().movedim(weight_axis(layer, member.side), 0)
        energy = weight.reshape(len(weight), -1).square().sum(1)
        total.index_add_(0, torch.tensor(member.channels), energy[member.places] / energy.sum().clamp(min=1e-30))
    return total
