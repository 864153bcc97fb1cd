"""The necks of YOLOv3 and YOLOv4."""

import torch
from torch import Tensor, nn

from blocks.detection.parts import Pyramid
from blocks.layers.conv import Conv
from blocks.layers.darknet import Alternating, leaky
from blocks.layers.resample import joined
from blocks.layers.spp import PyramidPooling


class Yolov3Neck(Pyramid):
    """YOLOv4's top-down path alone. Three maps -> 1, 2 and 4 × `width` channels."""

    def __init__(self, source: Pyramid, width: int = 128) -> None:
        super().__init__()
        fine, middle, coarse = source.channels
        self.channels, self.strides = [width, 2 * width, 4 * width], list(source.strides)
        self.top = self._top(coarse, 4 * width)
        self.down_to_middle = StepDown(middle, 2 * width)
        self.down_to_fine = StepDown(fine, width)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        coarse = self.top(features[2])
        middle = self.down_to_middle(coarse, features[1])
        return [self.down_to_fine(middle, features[0]), middle, coarse]

    def _top(self, in_channels: int, channels: int) -> nn.Module:
        return Alternating(in_channels, channels, 5)


class Yolov4Neck(Yolov3Neck):
    """SPP, a top-down path and a bottom-up one. Three maps -> 1, 2 and 4 × `width` channels."""

    def __init__(self, source: Pyramid, width: int = 128) -> None:
        super().__init__(source, width)
        self.up_to_middle = StepUp(2 * width)
        self.up_to_coarse = StepUp(4 * width)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = super().forward(features)
        middle = self.up_to_middle(fine, middle)
        return [fine, middle, self.up_to_coarse(middle, coarse)]

    def _top(self, in_channels: int, channels: int) -> nn.Module:
        before, after = Alternating(in_channels, channels, 3), Alternating(4 * channels, channels, 3)
        return nn.Sequential(before, PyramidPooling(), after)


class StepDown(nn.Module):
    """(B, 2 × channels, H / 2, W / 2) and the backbone's (B, side_channels, H, W) -> (B, channels, H, W)."""

    def __init__(self, side_channels: int, channels: int) -> None:
        super().__init__()
        self.narrow = Conv(2 * channels, channels, 1, 1, leaky)
        self.side = Conv(side_channels, channels, 1, 1, leaky)
        self.mix = Alternating(2 * channels, channels, 5)

    def forward(self, coarse: Tensor, side: Tensor) -> Tensor:
        return self.mix(joined(self.narrow(coarse), self.side(side)))


class StepUp(nn.Module):
    """(B, channels / 2, 2H, 2W) and (B, channels, H, W) -> (B, channels, H, W)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shrink = Conv(channels // 2, channels, 3, 2, leaky)
        self.mix = Alternating(2 * channels, channels, 5)

    def forward(self, fine: Tensor, side: Tensor) -> Tensor:
        return self.mix(torch.cat([self.shrink(fine), side], 1))
