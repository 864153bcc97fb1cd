"""CenterNet's neck."""

from itertools import pairwise

from torch import Tensor, nn

from blocks.detection.parts import Pyramid


class UpsampleNeck(Pyramid):
    """The coarsest map alone, doubled by three transposed 4×4s. Gives one map of `width` channels at stride 4."""

    def __init__(self, source: Pyramid, width: int = 64) -> None:
        super().__init__()
        self.channels, self.strides = [width], [source.strides[-1] // 8]
        widths = [source.channels[-1], 4 * width, 2 * width, width]
        self.steps = nn.Sequential(*(_doubling(*pair) for pair in pairwise(widths)))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [self.steps(features[-1])]


def _doubling(in_channels: int, out_channels: int) -> nn.Sequential:
    upward = nn.ConvTranspose2d(in_channels, out_channels, 4, stride=2, padding=1, bias=False)
    return nn.Sequential(upward, nn.BatchNorm2d(out_channels), nn.ReLU())
