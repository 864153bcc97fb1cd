"""The asymptotic feature pyramid, in its three-level YOLO form."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from blocks.detection.parts import Pyramid
from blocks.layers.asff import ASFF
from blocks.layers.conv import Conv

NARROWEST_DEFAULT = 24
BLOCKS_PER_ROUND = 3


class AFPN(Pyramid):
    """Fuses the two finest levels and then all three, at 1, 2 and 4 × `width` channels. Shapes are kept.

    `width` defaults to the published quarter of the finest input, but to no less than 24: a quarter of a mobile
    backbone would be six channels. Weights start as torch's do. The published ones are about fifty times smaller, and
    before a batch norm that makes SGD's first steps far too long.
    """

    def __init__(self, source: Pyramid, width: int | None = None) -> None:
        super().__init__()
        self.channels, self.strides = list(source.channels), list(source.strides)
        width = width or max(source.channels[0] // 4, NARROWEST_DEFAULT)
        widths = [width, 2 * width, 4 * width]
        ends = list(zip(source.channels, widths, strict=True))
        self.entries = nn.ModuleList(nn.Sequential(Conv(outer, inner), Conv(inner, inner)) for outer, inner in ends)
        self.first_round = nn.ModuleList(Fusion(widths[:2], level) for level in range(2))
        self.second_round = nn.ModuleList(Fusion(widths, level) for level in range(3))
        self.exits = nn.ModuleList(Conv(inner, outer) for outer, inner in ends)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        levels = [entry(level) for entry, level in zip(self.entries, features, strict=True)]
        levels = [*(fusion(levels[:2]) for fusion in self.first_round), levels[2]]
        return [leave(fusion(levels)) for fusion, leave in zip(self.second_round, self.exits, strict=True)]


class Fusion(nn.Module):
    """Every level resampled to the shape of level `target`, fused by ASFF and refined by residual blocks."""

    def __init__(self, widths: Sequence[int], target: int) -> None:
        super().__init__()
        width = widths[target]
        self.resamplers = nn.ModuleList(_resampler(other, width, level - target) for level, other in enumerate(widths))
        self.fuse = ASFF(width, len(widths))
        self.refine = nn.Sequential(*(ResidualBlock(width) for _ in range(BLOCKS_PER_ROUND)))

    def forward(self, levels: list[Tensor]) -> Tensor:
        resampled = [resample(level) for resample, level in zip(self.resamplers, levels, strict=True)]
        return self.refine(self.fuse(resampled))


class ResidualBlock(nn.Module):
    """Two 3×3s and a shortcut. The published biases are left out: the batch norm after each would cancel them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(Conv(channels, channels, 3), Conv(channels, channels, 3, activation=nn.Identity))

    def forward(self, features: Tensor) -> Tensor:
        return F.silu(features + self.body(features))


def _resampler(in_channels: int, out_channels: int, doublings: int) -> nn.Module:
    factor = 2 ** abs(doublings)
    if doublings > 0:
        return nn.Sequential(Conv(in_channels, out_channels), nn.Upsample(scale_factor=factor, mode="bilinear"))
    if doublings < 0:
        return Conv(in_channels, out_channels, factor, factor, padding=0)
    return nn.Identity()
