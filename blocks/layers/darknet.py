"""The stacks that Darknet's necks are made of."""

from torch import nn

from blocks.layers.conv import Conv


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.1)


class Alternating(nn.Sequential):
    """`depth` convolutions, an odd number: 1×1s to `channels`, with 3×3s to twice that between them.

    (B, in_channels, H, W) -> (B, channels, H, W)
    """

    def __init__(self, in_channels: int, channels: int, depth: int) -> None:
        super().__init__(Conv(in_channels, channels, 1, 1, leaky))
        for _ in range(depth // 2):
            self.extend([Conv(channels, 2 * channels, 3, 1, leaky), Conv(2 * channels, channels, 1, 1, leaky)])
