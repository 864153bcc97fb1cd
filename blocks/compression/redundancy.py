"""Why pruning works: many of a layer's feature maps are near copies of another."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from blocks.compression.narrowing import is_dense
from blocks.compression.probing import convolution_calls, evaluating, watching

SHOWN_STRIDE = 4


@dataclass(frozen=True)
class FeatureMaps:
    """Tensors are on the CPU."""

    maps: Tensor
    """(C, h, w) float32: a convolution's outputs, before its norm and activation."""
    layer: str
    likeness: Tensor
    """(C, C) from −1 to 1: Pearson's correlations. A negative copy is as redundant as any. A flat map has 0."""


def feature_maps(network: nn.Module, image: Tensor) -> FeatureMaps:
    """The maps of one layer for `image`, (C, H, W) or (1, C, H, W) from 0 to 255, with sides that 32 divides.

    It is the widest convolution at stride 4: past the edge filters, and still recognisably the picture.
    """
    batch = image.reshape(1, *image.shape[-3:]).to(next(network.parameters()))
    layer = _early_middle_layer(network, batch)
    outputs: list[Tensor] = []
    # A copy, because the activation that follows may work in place.
    with (
        evaluating(network),
        torch.no_grad(),
        watching([network.get_submodule(layer)], lambda _, output: outputs.append(output[0].clone())),
    ):
        network(batch)
    maps = outputs[0].float().cpu()
    return FeatureMaps(maps, layer, torch.atleast_2d(torch.corrcoef(maps.flatten(1).double())).nan_to_num(0))


def _early_middle_layer(network: nn.Module, batch: Tensor) -> str:
    calls = [call for call in convolution_calls(network, batch) if is_dense(network.get_submodule(call[0]))]
    # The nearest size stands in where a network has no map at that stride. Of equals, the first to run wins.
    return min(calls, key=lambda call: (abs(call[1][2] - batch.shape[2] // SHOWN_STRIDE), -call[1][1]))[0]
