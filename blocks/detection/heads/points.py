"""The default head: no anchors; every cell predicts its distance to a box's four sides."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from blocks.detection.heads.labels import may_be_background
from blocks.detection.heads.task_aligned import assign, pick
from blocks.detection.overlap import ciou_loss, paired_iou
from blocks.detection.parts import Head, Pyramid
from blocks.layers.conv import Conv
from blocks.network import Targets

BOX_GAIN, TIGHT_BOX_GAIN = 7.0, 5.0


class PointHead(Head):
    """[(B, C, H, W), ...] -> [(B, 4 + classes, H, W), ...]. A class's score learns the IoU of the cell's box."""

    layout: Tensor

    def __init__(self, source: Pyramid, classes: int, tight: bool = False) -> None:
        super().__init__()
        self.strides, self.classes, self.tight = source.strides, classes, tight
        layout = [[1, 0, 1, 0] + [0] * 4, [0, 1, 0, 1] + [0] * 4, [0.5] * 4 + [-2, -2, 2, 2]]
        self.register_buffer("layout", torch.tensor(layout)[..., None, None], persistent=False)
        self.stems = nn.ModuleList(Conv(width, width, 3, 1, nn.ReLU) for width in source.channels)
        self.outputs = nn.ModuleList(_output_layer(width, classes) for width in source.channels)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [output(stem(level)) for stem, output, level in zip(self.stems, self.outputs, features, strict=True)]

    def output_layers(self) -> list[nn.Module]:
        return list(self.outputs)

    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        boxes, logits = self._boxes_and_logits(raw)
        return boxes, logits.sigmoid()

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        boxes, logits = self._boxes_and_logits(raw)
        shapes = [level.shape[2:] for level in raw]
        points, fit = assign(boxes, logits, shapes, self.strides, targets)
        slots = points * logits.shape[-1] + targets.labels[..., None]
        wanted = logits.new_zeros(logits.shape).flatten(1).scatter_reduce_(1, slots.flatten(1), fit.flatten(1), "amax")
        wanted = wanted.view_as(logits)
        free = [may_be_background(targets, *grid).flatten(1) for grid in zip(shapes, self.strides, strict=True)]
        counted = torch.cat(free, 1)[..., None] | (wanted > 0)
        class_loss = binary_cross_entropy_with_logits(logits, wanted, counted.float(), reduction="sum")

        pairs = pick(boxes, points), targets.boxes[:, :, None]
        if self.tight:
            # The cube pulls hardest on boxes that are nearly right, and little on those whose label may be loose.
            misfit = TIGHT_BOX_GAIN * (ciou_loss(*pairs) + 1 - paired_iou(*pairs) ** 3)
        else:
            misfit = BOX_GAIN * ciou_loss(*pairs)
        total = fit.sum().clamp(min=1)
        return {"box": (misfit * fit).sum() / total, "class": class_loss / total}

    def _boxes_and_logits(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        # Written for a runtime, where each operation costs microseconds and is slow over a short last axis: the levels
        # are joined first, and everything is a row of all cells.
        distances, logits = torch.cat([level.flatten(2) for level in raw], 2).split([4, self.classes], 1)
        places = torch.cat([self._places(level, stride) for level, stride in zip(raw, self.strides, strict=True)], 1)
        centres, units = places.split(4)
        return (softplus(distances) * units + centres).transpose(1, 2), logits.transpose(1, 2)

    def _places(self, level: Tensor, stride: int) -> Tensor:
        """(8, H × W): each cell's centre as x, y, x, y, then the signed pixels in a unit of its four distances."""
        rows, columns = (torch.arange(side, device=level.device, dtype=level.dtype) for side in level.shape[2:])
        per_column, per_row, start = self.layout * stride
        return ((columns * per_column + start) + rows[:, None] * per_row).flatten(1)


def _output_layer(width: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(width, 4 + classes, 1)
    # Boxes start about five cells wide and scores near 0.004, so that background does not swamp the first steps.
    layer.bias = nn.Parameter(torch.tensor([1.0] * 4 + [-5.5] * classes))
    return layer
