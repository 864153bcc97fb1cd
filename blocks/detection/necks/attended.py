"""Attention between a neck and its head."""

from torch import Tensor, nn

from blocks.detection.parts import Pyramid
from blocks.layers.msda import MSDA


class Attended(Pyramid):
    """`neck`, with a residual MSDA on each of its outputs. Shapes are kept."""

    def __init__(self, neck: Pyramid) -> None:
        super().__init__()
        self.channels, self.strides = list(neck.channels), list(neck.strides)
        self.neck = neck
        self.attention = nn.ModuleList(MSDA(channels) for channels in neck.channels)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [level + attend(level) for attend, level in zip(self.attention, self.neck(features), strict=True)]
