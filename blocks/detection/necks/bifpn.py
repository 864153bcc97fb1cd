"""EfficientDet's bidirectional feature pyramid."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blocks.detection.parts import Pyramid
from blocks.layers.batch_norm import CoarseBatchNorm
from blocks.layers.resample import resized_like

LAYERS = 3


class BiFPN(Pyramid):
    """Three layers, each top-down and then bottom-up. Every level leaves with `width` channels.

    If `extended`, two coarser levels are first pooled from the coarsest input, to reach EfficientDet's stride of 128.
    """

    def __init__(self, source: Pyramid, width: int = 64, extended: bool = False) -> None:
        super().__init__()
        self.strides = [*source.strides, *(factor * source.strides[-1] for factor in (2, 4) if extended)]
        self.channels = [width] * len(self.strides)
        self.entries = nn.ModuleList(_projection(channels, width) for channels in source.channels)
        self.layers = nn.Sequential(*(BiFPNLayer(width, len(self.strides)) for _ in range(LAYERS)))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        levels = [entry(level) for entry, level in zip(self.entries, features, strict=True)]
        while len(levels) < len(self.strides):
            levels.append(_halved(levels[-1]))
        return self.layers(levels)


class BiFPNLayer(nn.Module):
    """On the way up, each level but the two ends also sees its own input again. Shapes are kept."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.downward = nn.ModuleList(WeightedSum(width, 2) for _ in range(levels - 1))
        self.upward = nn.ModuleList(WeightedSum(width, 2 if level == levels - 1 else 3) for level in range(1, levels))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        levels = list(inputs)
        for fine in reversed(range(len(levels) - 1)):
            levels[fine] = self.downward[fine]([levels[fine], resized_like(levels[fine + 1], levels[fine])])
        for coarse in range(1, len(levels)):
            shortcut = [inputs[coarse]] if coarse < len(levels) - 1 else []
            levels[coarse] = self.upward[coarse - 1]([levels[coarse], _halved(levels[coarse - 1]), *shortcut])
        return levels


class WeightedSum(nn.Module):
    """A sum by learnt shares that add up to one, SiLU, and a depthwise 3×3 with its 1×1."""

    def __init__(self, width: int, inputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.mix = nn.Sequential(nn.SiLU(), depthwise, _projection(width, width))

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.sum() + 1e-4)
        return self.mix(sum(level * shares[index] for index, level in enumerate(maps)))


def _projection(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 1, bias=False), CoarseBatchNorm(out_channels))


def _halved(level: Tensor) -> Tensor:
    return F.max_pool2d(level, 3, stride=2, padding=1)
