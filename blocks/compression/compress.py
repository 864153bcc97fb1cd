"""Making a network smaller: 1/P of its channels, and separable convolutions."""

from collections import defaultdict
from typing import Any, Literal

import torch
from torch import nn

from blocks.compression.groups import Group
from blocks.compression.narrowing import NORMS, is_dense, width_of
from blocks.compression.probing import noise_image
from blocks.compression.record import Record, Shape, shape_of
from blocks.compression.removal import plan_removal, remove
from blocks.compression.separation import plan_separation, separate
from blocks.errors import NetworkError
from blocks.network import Network
from blocks.segmentation.unet import UNet, check_factor

Mode = Literal["afresh", "trained"]

LEAST_WIDTH = 8
PAPERS_LEAST_WIDTH = 4
"""The U-Net's first level at P = 16."""
TRACED_SIDE = 128


def compress(
    network: Network,
    channels: int,
    p: float = 1.0,
    depthwise: bool = False,
    mode: Mode = "afresh",
    least_width: int = LEAST_WIDTH,
    record: Record | None = None,
) -> Record | None:
    """Changes `network` in place and returns its new record; or None if it has that shape already.

    `channels` are the image's, and `record` is what earlier pruning returned. `p` is relative to the unpruned network;
    1 leaves the widths as they are. "afresh" draws new weights. "trained" keeps the important channels, and starts each
    separable pair from the kernel that it replaces.
    """
    check_options(p, least_width)
    had = shape_of(network, record)
    if 1 < p < had.p:
        raise NetworkError(
            f"This network already has P = {had.p:g}, and pruning cannot widen it to P = {p:g}.\n"
            f"P is relative to the unpruned network: choose {had.p:g} or more, or start from a wider one."
        )
    wanted = Shape(float(max(p, had.p)), depthwise or had.depthwise)
    if wanted == had:
        return None

    image = noise_image(network, channels, TRACED_SIDE)
    full_widths = record["full_widths"] if record else _full_widths(network)

    def wanted_width(group: Group) -> int:
        share = full_widths[_unseparated(group.root)] / p
        if isinstance(network, UNet):
            return max(round(share), min(least_width, PAPERS_LEAST_WIDTH))
        return max(_rounded(share), least_width)

    kept = plan_removal(network, image, wanted_width) if wanted.p > had.p else {}
    pairs = plan_separation(network, image, linear=mode == "trained") if depthwise and not had.depthwise else {}
    remove(network, kept)
    separate(network, pairs, factorised=mode == "trained")
    if mode == "afresh":
        _reinitialise(network)

    widths: dict[str, dict[str, int]] = defaultdict(dict)
    for (name, side), channels_left in kept.items():
        widths[name][side] = len(channels_left)
    steps = [*(record["steps"] if record else []), {"widths": dict(widths), "pairs": pairs}]
    return wanted._asdict() | {"full_widths": full_widths, "steps": steps}


def check_options(p: float, least_width: int) -> None:
    check_factor(p)
    if least_width < 1:
        raise NetworkError(f"least_width is {least_width}, but a layer needs at least 1 channel.")


def _full_widths(network: nn.Module) -> dict[str, int]:
    if isinstance(network, UNet):
        with torch.device("meta"):
            network = UNet()
    return {_unseparated(name): width_of(layer, "out") for name, layer in network.named_modules() if is_dense(layer)}


def _unseparated(name: str) -> str:
    """A pair's 1×1 has the outputs of the layer that the pair replaced."""
    return name.removesuffix(".pointwise")


def _rounded(width: float) -> int:
    """Vector units take channels eight or four at a time. Eights would distort the narrowest layers too much."""
    step = 8 if width >= 32 else 4
    return step * int(width / step + 0.5)


@torch.no_grad()
def _reinitialise(network: Network) -> None:
    """Output biases stay: they hold the priors without which background swamps the first steps."""
    outputs: list[Any] = network.output_layers()
    priors = [(layer.bias, layer.bias.clone()) for layer in outputs if layer.bias is not None]
    normed = any(isinstance(layer, NORMS) for layer in network.modules())
    for layer in network.modules():
        if callable(reset := getattr(layer, "reset_parameters", None)):
            reset()
        if not normed and isinstance(layer, nn.Conv2d) and layer not in outputs:
            # With torch's default, the signal dies away in a deep stack without norms, such as SSD's.
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    for bias, prior in priors:
        bias.copy_(prior)
