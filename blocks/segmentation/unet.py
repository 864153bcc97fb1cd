"""The crater paper's U-Net, at any pruning factor."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blocks.errors import NetworkError
from blocks.layers.normalise import Normalise
from blocks.layers.resample import resized_like
from blocks.layers.separable import SeparableConv
from blocks.segmentation.segmenter import Segmenter

FULL_WIDTHS = (64, 128, 256, 512, 1024)


def check_factor(p: float) -> None:
    if not 1 <= p < math.inf:
        raise NetworkError(f"P is {p:g}, but must be a number from 1 up: a network keeps 1/P of its channels.")


class UNet(Segmenter):
    """Five levels with 1/`p` of the full widths. If `depthwise`, every 3×3 but the very first is separable.

    With `p` = 4 and `depthwise`, this is DS_P4_Unet.
    """

    def __init__(self, in_channels: int = 1, p: float = 1, depthwise: bool = False) -> None:
        super().__init__()
        check_factor(p)
        self.p, self.depthwise = p, depthwise
        widths = [max(1, round(width / p)) for width in FULL_WIDTHS]
        self.normalise = Normalise(in_channels)
        first = nn.Sequential(_unit(in_channels, widths[0], False), _unit(widths[0], widths[0], depthwise))
        self.encoder = nn.ModuleList([first, *(_level(fine, coarse, depthwise) for fine, coarse in pairwise(widths))])
        upward = list(pairwise(reversed(widths)))
        self.up_convs = nn.ModuleList(_unit(coarse, fine, depthwise) for coarse, fine in upward)
        self.decoder = nn.ModuleList(_level(2 * fine, fine, depthwise) for _, fine in upward)
        self.output = nn.Conv2d(widths[0], 1, 1)

    def logits(self, images: Tensor) -> Tensor:
        skips = [self.encoder[0](self.normalise(images))]
        for level in self.encoder[1:]:
            skips.append(level(F.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for up_conv, level in zip(self.up_convs, self.decoder, strict=True):
            skip = skips.pop()
            features = level(torch.cat([skip, up_conv(resized_like(features, skip))], 1))
        return self.output(features)[:, 0]

    def output_layers(self) -> list[nn.Module]:
        return [self.output]


def _level(in_channels: int, out_channels: int, depthwise: bool) -> nn.Sequential:
    return nn.Sequential(_unit(in_channels, out_channels, depthwise), _unit(out_channels, out_channels, depthwise))


def _unit(in_channels: int, out_channels: int, depthwise: bool) -> nn.Sequential:
    full = nn.Conv2d(in_channels, out_channels, 3, padding=1)
    return nn.Sequential(
        SeparableConv(full) if depthwise else full, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)
    )
