"""Running a network to learn about it, without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Eval mode and no autocast. Afterwards each layer has its own mode again: a frozen backbone stays in eval."""
    modes = [(layer, layer.training) for layer in network.modules()]
    network.eval()
    try:
        with torch.autocast(next(network.parameters()).device.type, enabled=False):
            yield
    finally:
        for layer, training in modes:
            layer.training = training


def noise_image(network: nn.Module, channels: int, side: int) -> Tensor:
    """(1, channels, side, side) from 0 to 255, where the network is. It draws nothing from the global generator."""
    noise = torch.rand(1, channels, side, side, generator=torch.Generator().manual_seed(0))
    return (255 * noise).to(next(network.parameters()))
