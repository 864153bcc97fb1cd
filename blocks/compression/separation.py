"""Swapping full convolutions for depthwise-separable pairs."""

from collections import Counter

import torch
from torch import Tensor, nn

from blocks.compression.probing import convolution_calls
from blocks.layers.separable import SeparableConv
from blocks.network import Network


def plan_separation(network: Network, image: Tensor, linear: bool) -> dict[str, bool]:
    """Each full k×k but the very first and the output layers, and whether its pair is to be linear.

    One that several levels share always is: a batch norm in it would mix their statistics.
    """
    calls = Counter(name for name, _ in convolution_calls(network, image))
    outputs = network.output_layers()
    return {
        name: linear or calls[name] > 1
        for name in list(calls)[1:]
        if _is_full(layer := network.get_submodule(name)) and layer not in outputs
    }


def separate(network: nn.Module, pairs: dict[str, bool], factorised: bool = False) -> None:
    """Swaps the layers that `plan_separation` gave. If `factorised`, each linear pair starts from its old kernel."""
    for name, linear in pairs.items():
        full = network.get_submodule(name)
        assert isinstance(full, nn.Conv2d)
        pair = SeparableConv(full, linear).requires_grad_(full.weight.requires_grad)
        if factorised:
            _factorise(full, pair)
        network.set_submodule(name, pair)


def _is_full(layer: nn.Module) -> bool:
    # A subclass pads or standardises in its own way, which the pair would not.
    return type(layer) is nn.Conv2d and layer.groups == 1 and layer.kernel_size != (1, 1)


@torch.no_grad()
def _factorise(full: nn.Conv2d, pair: SeparableConv) -> None:
    """The closest that a linear pair can come: for each input channel, the best rank 1 of its (out, k²) weights."""
    mixes, strengths, filters = torch.linalg.svd(full.weight.float().transpose(0, 1).flatten(2), full_matrices=False)
    # Shared evenly, so that both halves learn at a like rate.
    gains = strengths[:, :1].sqrt()
    pair.depthwise.weight.copy_((gains * filters[:, 0]).view_as(pair.depthwise.weight))
    pair.pointwise.weight.copy_((gains * mixes[:, :, 0]).T[..., None, None])
    if full.bias is not None:
        pair.pointwise.get_parameter("bias").copy_(full.bias)
