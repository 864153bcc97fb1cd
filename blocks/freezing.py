"""Finding the pretrained part of a network, and its first layers."""

from typing import Any

import torch
from torch import Tensor, nn

from blocks.compression.probing import evaluating, noise_image, watching

PROBE_SIDE = 128


def backbone_of(network: nn.Module) -> nn.Module:
    """An empty module for a network without one."""
    return getattr(network, "backbone", nn.Module())


def has_published_backbone(network: nn.Module) -> bool:
    """Whether the backbone was built with pretrained weights: some have none, even when asked."""
    return getattr(backbone_of(network), "published", False)


def early_layers(network: nn.Module, channels: int, stride: int) -> list[nn.Module]:
    """The backbone's convolutions and norms that run before its maps get coarser than `stride`."""
    layers = [layer for layer in backbone_of(network).modules() if any(True for _ in layer.parameters(recurse=False))]
    if not stride or not layers:
        return []
    early: list[nn.Module] = []
    passed = False

    def note(layer: nn.Module, output: Any) -> None:
        nonlocal passed
        # Squeeze-and-excite pools to one cell without leaving its stage; a transformer's tokens are no map.
        is_map = isinstance(output, Tensor) and output.dim() == 4
        passed = passed or not is_map or 1 < output.shape[2] < PROBE_SIDE // stride
        if not passed:
            early.append(layer)

    with evaluating(network), torch.no_grad(), watching(layers, note):
        network(noise_image(network, channels, PROBE_SIDE))
    return early
