"""Adaptive spatial feature fusion: each pixel chooses which level to believe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from blocks.layers.conv import Conv

SUMMARY_WIDTH = 8


class ASFF(nn.Module):
    """A per-pixel softmax over `inputs` maps, their weighted sum, and a 3×3.

    `inputs` × (B, channels, H, W) -> (B, channels, H, W)
    """

    def __init__(self, channels: int, inputs: int) -> None:
        super().__init__()
        self.summaries = nn.ModuleList(Conv(channels, SUMMARY_WIDTH) for _ in range(inputs))
        self.vote = nn.Conv2d(inputs * SUMMARY_WIDTH, inputs, 1)
        self.mix = Conv(channels, channels, 3)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        summaries = [summary(level) for summary, level in zip(self.summaries, maps, strict=True)]
        shares = self.vote(torch.cat(summaries, 1)).softmax(1)
        return self.mix(sum(level * shares[:, index : index + 1] for index, level in enumerate(maps)))
