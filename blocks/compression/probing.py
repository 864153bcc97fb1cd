"""Running a network to learn about it, without changing it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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


@contextmanager
def watching(layers: Iterable[nn.Module], hook: Callable[[nn.Module, Any], Any]) -> Iterator[None]:
    """Calls `hook(layer, output)` whenever one of `layers` has run. Anything that it returns replaces the output."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda ran, _, output: hook(ran, output)))
        yield


def convolution_calls(network: nn.Module, image: Tensor) -> list[tuple[str, torch.Size]]:
    """The name and output shape of each convolution as it runs. One that several levels share is there each time."""
    names: dict[nn.Module, str] = {
        layer: name for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d)
    }
    calls: list[tuple[str, torch.Size]] = []
    with evaluating(network), torch.no_grad(), watching(names, lambda ran, out: calls.append((names[ran], out.shape))):
        network(image)
    return calls
