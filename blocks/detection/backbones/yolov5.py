"""YOLOv5s's backbone."""

from torch import Tensor, nn

from blocks.detection.parts import Pyramid
from blocks.layers.conv import Conv
from blocks.layers.csp import C3
from blocks.layers.normalise import Normalise
from blocks.layers.spp import PyramidPooling


class Yolov5Backbone(Pyramid):
    """A 6×6 stem, four C3 stages and SPPF. Images -> 128, 256 and 512 channels at strides 8, 16 and 32."""

    def __init__(self, in_channels: int = 3) -> None:
        super().__init__()
        self.channels, self.strides = [128, 256, 512], [8, 16, 32]
        self.stem = nn.Sequential(Normalise(in_channels), Conv(in_channels, 32, 6, 2), *_stage(64, depth=1))
        self.fine = nn.Sequential(*_stage(128, depth=2))
        self.middle = nn.Sequential(*_stage(256, depth=3))
        self.coarse = nn.Sequential(*_stage(512, depth=1), Conv(512, 256), PyramidPooling(), Conv(1024, 512))

    def forward(self, images: Tensor) -> list[Tensor]:
        fine = self.fine(self.stem(images))
        middle = self.middle(fine)
        return [fine, middle, self.coarse(middle)]


def _stage(width: int, depth: int) -> list[nn.Module]:
    return [Conv(width // 2, width, 3, 2), C3(width, width, depth)]
