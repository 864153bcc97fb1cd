"""The default neck: a path down and a path up, at one narrow width."""

from torch import Tensor, nn
from torch.nn.functional import interpolate

from blocks.detection.parts import Pyramid
from blocks.layers.conv import Conv

BLOCK = 16
"""A CPU takes channels this many at a time."""


class LightNeck(Pyramid):
    """Levels are added rather than joined, and each sum gets one dense 3×3: a CPU runs these near its peak rate.

    [(B, C_level, H, W), ...] -> [(B, width, H, W), ...], but the finest level, which costs most, is narrower.
    """

    def __init__(self, source: Pyramid, width: int) -> None:
        super().__init__()
        joins = range(len(source.channels) - 1)
        finest = max(width - BLOCK, min(width, 2 * BLOCK))
        self.channels, self.strides = [finest, *(width for _ in joins)], source.strides
        self.entries = nn.ModuleList(Conv(channels, width, 1, 1, nn.ReLU) for channels in source.channels)
        self.downward = nn.ModuleList(Conv(width, self.channels[fine], 3, 1, nn.ReLU) for fine in joins)
        # The finest level has come through the fewest layers, and holds the small objects.
        self.refine = Conv(self.channels[0], self.channels[0], 3, 1, nn.ReLU)
        self.shrinks = nn.ModuleList(Conv(self.channels[fine], width, 3, 2, nn.ReLU) for fine in joins)
        self.upward = nn.ModuleList(Conv(width, width, 3, 1, nn.ReLU) for _ in joins)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        levels = [entry(feature) for entry, feature in zip(self.entries, features, strict=True)]
        for fine in reversed(range(len(levels) - 1)):
            levels[fine] = self.downward[fine](levels[fine] + interpolate(levels[fine + 1], scale_factor=2.0))
        levels[0] = self.refine(levels[0])
        for fine in range(len(levels) - 1):
            levels[fine + 1] = self.upward[fine](levels[fine + 1] + self.shrinks[fine](levels[fine]))
        return levels
