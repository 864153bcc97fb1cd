"""Finding the pretrained part of a network, and the layers of it that are worth freezing."""

from typing import Any

import torch
from torch import Tensor, nn

from blocks.compression.probing import evaluating, noise_image, watching

PROBE_SIDE = 128
EARLY_STRIDE = 8


def backbone_of(network: nn.Module) -> nn.Module:
    """An empty module for a network without one."""
    return getattr(network, "backbone", nn.Module())


def has_published_backbone(network: nn.Module) -> bool:
    """Whether the backbone was built with pretrained weights: some have none, even when asked."""
    return getattr(backbone_of(network), "published", False)


def costly_layers(network: nn.Module, channels: int) -> list[nn.Module]:
    """The backbone's layers that a CPU is slowest to train, and that a small set improves least.

    They are all those down to stride 8, whose maps are large, and later depthwise and squeeze-and-excite convolutions.
    """
    layers = [layer for layer in backbone_of(network).modules() if any(True for _ in layer.parameters(recurse=False))]
    if not layers:
        return []
    costly: list[nn.Module] = []
    passed = False

    def note(layer: nn.Module, output: Any) -> None:
        nonlocal passed
        # Squeeze-and-excite pools to one cell without leaving its stage; a transformer's tokens are no map.
        is_map = isinstance(output, Tensor) and output.dim() == 4
        passed = passed or not is_map or 1 < output.shape[2] < PROBE_SIDE // EARLY_STRIDE
        if not passed or (isinstance(layer, nn.Conv2d) and (layer.groups > 1 or output.shape[2] == 1)):
            costly.append(layer)

    with evaluating(network), torch.no_grad(), watching(layers, note):
        network(noise_image(network, channels, PROBE_SIDE))
    return costly
