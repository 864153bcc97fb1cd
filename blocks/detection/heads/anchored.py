"""What the YOLO heads share: three anchors at each of three levels, each with a box, an objectness and classes."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from blocks.detection.heads.labels import cell_grid, corners
from blocks.detection.parts import Head

PER_CELL = 3
OBJECTNESS = 4
"""The index of objectness in a slot: four box logits come before it, and the classes after."""
COCO_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
"""YOLOv3's, which YOLOv5 keeps."""


class AnchorHead(Head):
    """[(B, C, H, W), ...] -> [(B, H, W, 3, 5 + classes), ...]. A cell's slot for one anchor is the last axis."""

    anchors: Tensor
    """(level, 3, 2): widths and heights in pixels, by rising area."""

    def __init__(
        self, channels: Sequence[int], strides: Sequence[int], classes: int, anchors: Sequence[tuple[int, int]]
    ) -> None:
        super().__init__()
        self.strides = list(strides)
        self.outputs = nn.ModuleList(_output_layer(*level, classes) for level in zip(channels, strides, strict=True))
        self.register_buffer("anchors", torch.tensor(anchors, dtype=torch.float32).view(-1, PER_CELL, 2))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        maps = [output(level) for output, level in zip(self.outputs, features, strict=True)]
        return [level.permute(0, 2, 3, 1).unflatten(3, (PER_CELL, -1)) for level in maps]

    def output_layers(self) -> list[nn.Module]:
        return list(self.outputs)

    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        boxes = [self.level_boxes(slots, level).flatten(1, 3) for level, slots in enumerate(raw)]
        chances = torch.cat([slots[..., OBJECTNESS:].flatten(1, 3) for slots in raw], 1).sigmoid()
        objectness, classes = chances[..., :1], chances[..., 1:]
        return torch.cat(boxes, 1), objectness if classes.shape[-1] == 1 else objectness * classes

    def level_boxes(self, slots: Tensor, level: int) -> Tensor:
        """(B, H, W, 3, 5 + classes) -> (B, H, W, 3, 4) in pixels."""
        return self.boxes(slots, cell_grid(slots.shape[1:3], slots.device)[:, :, None], level)

    def boxes(self, slots: Tensor, cells: Tensor, level: int) -> Tensor:
        """Slots (..., 3, 5 + classes) at the columns and rows `cells` (..., 1, 2) -> (..., 3, 4) in pixels."""
        offsets, scales = self.offsets_and_scales(slots, level)
        return corners((cells + offsets) * self.strides[level], scales * self.anchors[level])

    @abstractmethod
    def offsets_and_scales(self, slots: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """Both (..., 2): a box's centre from its cell's corner, in cells, and its size as a multiple of its anchor."""

    @abstractmethod
    def anchors_for(self, sizes: Tensor, generator: torch.Generator) -> Tensor | None:
        """Nine anchors (9, 2) for boxes of `sizes` (N, 2), on the CPU; or None to keep the present ones."""


def _output_layer(channels: int, stride: int, classes: int) -> nn.Conv2d:
    """Biases start at the priors: eight objects in a 640² image, and classes equally likely."""
    layer = nn.Conv2d(channels, PER_CELL * (5 + classes), 1)
    assert layer.bias is not None
    slots = layer.bias.detach().view(PER_CELL, -1)
    slots[:, OBJECTNESS] += math.log(8 / (640 / stride) ** 2)
    slots[:, OBJECTNESS + 1 :] += math.log(0.6 / (classes - 0.99999))
    return layer
