"""YOLOv5's path aggregation neck."""

import torch
from torch import Tensor

from blocks.detection.parts import Pyramid
from blocks.layers.conv import Conv
from blocks.layers.csp import C3
from blocks.layers.resample import joined


class PAN(Pyramid):
    """Top-down and then bottom-up, with a C3 at each join. Three maps -> 1, 2 and 4 × `width` channels."""

    def __init__(self, source: Pyramid, width: int = 128) -> None:
        super().__init__()
        fine, middle, coarse = source.channels
        self.channels, self.strides = [width, 2 * width, 4 * width], list(source.strides)
        self.narrow_coarse = Conv(coarse, 2 * width)
        self.down_to_middle = C3(2 * width + middle, 2 * width, residual=False)
        self.narrow_middle = Conv(2 * width, width)
        self.down_to_fine = C3(width + fine, width, residual=False)
        self.shrink_fine = Conv(width, width, 3, 2)
        self.up_to_middle = C3(2 * width, 2 * width, residual=False)
        self.shrink_middle = Conv(2 * width, 2 * width, 3, 2)
        self.up_to_coarse = C3(4 * width, 4 * width, residual=False)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fine, middle, coarse = features
        coarse = self.narrow_coarse(coarse)
        middle = self.narrow_middle(self.down_to_middle(joined(coarse, middle)))
        fine = self.down_to_fine(joined(middle, fine))
        middle = self.up_to_middle(torch.cat([self.shrink_fine(fine), middle], 1))
        coarse = self.up_to_coarse(torch.cat([self.shrink_middle(middle), coarse], 1))
        return [fine, middle, coarse]
