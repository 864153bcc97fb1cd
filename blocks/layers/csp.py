"""Cross-stage partial blocks: half of the channels do the work, and the other half go round it."""

import torch
from torch import Tensor, nn

from blocks.layers.conv import Activation, Conv


class Bottleneck(nn.Module):
    """A 1×1 to `hidden` channels and a 3×3 back. (B, channels, H, W) -> the same shape."""

    def __init__(self, channels: int, hidden: int, residual: bool = True, activation: Activation = nn.SiLU) -> None:
        super().__init__()
        self.reduce = Conv(channels, hidden, 1, activation=activation)
        self.mix = Conv(hidden, channels, 3, activation=activation)
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(self.reduce(features))
        return features + mixed if self.residual else mixed


class CrossStage(nn.Module):
    """Two 1×1s to `branch` channels, one of them followed by `body`; then both joined by a 1×1.

    (B, in_channels, H, W) -> (B, out_channels, H, W)
    """

    def __init__(
        self, in_channels: int, out_channels: int, branch: int, body: list[nn.Module], activation: Activation = nn.SiLU
    ) -> None:
        super().__init__()
        self.enter = Conv(in_channels, branch, activation=activation)
        self.body = nn.Sequential(*body)
        self.bypass = Conv(in_channels, branch, activation=activation)
        self.join = Conv(2 * branch, out_channels, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        return self.join(torch.cat([self.bypass(features), self.body(self.enter(features))], 1))


class C3(CrossStage):
    """YOLOv5's cross-stage block: `depth` bottlenecks at half of `out_channels`."""

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1, residual: bool = True) -> None:
        half = out_channels // 2
        super().__init__(in_channels, out_channels, half, [Bottleneck(half, half, residual) for _ in range(depth)])
