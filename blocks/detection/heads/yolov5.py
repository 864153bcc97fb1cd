"""YOLOv5's head."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from blocks.detection.clustering import SIDE_RATIO_LIMIT, autoanchor, side_fit
from blocks.detection.heads.anchored import COCO_ANCHORS, OBJECTNESS, PER_CELL, AnchorHead
from blocks.detection.heads.labels import (
    cell_numbers,
    centres_and_sizes,
    corners,
    may_be_background,
    nearest_cells,
    one_hot,
)
from blocks.detection.overlap import ciou_loss
from blocks.detection.parts import Pyramid
from blocks.network import Targets

BOX_GAIN = 0.05
CLASS_GAIN = 0.5 / 80
LEVEL_WEIGHTS = (4.0, 1.0, 0.4)


class Yolov5Head(AnchorHead):
    """One 1×1 a level. A box is learnt in three cells, by every anchor within a factor of four of it.

    The loss is a mean times the batch size, as published: the rate of 0.01 goes with gradients summed, not averaged,
    over 64 images.
    """

    def __init__(self, source: Pyramid, classes: int, image_size: int = 640) -> None:
        super().__init__(source.channels, source.strides, classes, COCO_ANCHORS)
        self.objectness_gain = (image_size / 640) ** 2

    def offsets_and_scales(self, slots: Tensor, level: int) -> tuple[Tensor, Tensor]:
        doubled = 2 * slots[..., :4].sigmoid()
        return doubled[..., :2] - 0.5, doubled[..., 2:].square()

    def anchors_for(self, sizes: Tensor, generator: torch.Generator) -> Tensor | None:
        return autoanchor(sizes, self.anchors.flatten(0, 1).float().cpu(), generator)

    def assign(self, targets: Targets, shape: torch.Size, level: int) -> tuple[Tensor, Tensor]:
        """Each box's three cells (B, N, 3, 2), and which of their anchors learn it (B, N, 3 cells, 3 anchors)."""
        centres, sizes = centres_and_sizes(targets)
        position = centres / self.strides[level]
        own = nearest_cells(position, shape)
        # A centre in the very middle of its cell has no nearer neighbour on that axis.
        towards = (position - own - 0.5).sign()
        neighbours = own[:, :, None] + torch.diag_embed(towards).long()
        usable = (towards != 0) & (neighbours == nearest_cells(neighbours, shape)).all(-1)
        cells = torch.cat([own[:, :, None], neighbours], 2)
        usable = torch.cat([torch.ones_like(usable[..., :1]), usable], 2)
        suited = (side_fit(sizes, self.anchors[level]) > 1 / SIDE_RATIO_LIMIT) & targets.present[..., None]
        return cells, usable[..., None] & suited[:, :, None]

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        levels = [self._level_loss(slots, targets, level) for level, slots in enumerate(raw)]
        return {name: torch.stack([level[name] for level in levels]).sum() * len(raw[0]) for name in levels[0]}

    def _level_loss(self, slots: Tensor, targets: Targets, level: int) -> dict[str, Tensor]:
        shape, classes = slots.shape[1:3], slots.shape[-1] - 5
        cells, positive = self.assign(targets, shape, level)
        numbers = cell_numbers(cells, shape).flatten(1)
        chosen = slots.flatten(1, 2).take_along_dim(numbers[..., None, None], 1).unflatten(1, cells.shape[1:3])
        boxes = self.boxes(chosen, cells[..., None, :], level)
        truths = corners(*centres_and_sizes(targets))[:, :, None, None].expand_as(boxes)
        misfit = ciou_loss(boxes, truths)
        count = positive.sum().clamp(min=1)

        objectness = slots[..., OBJECTNESS].flatten(1, 2)
        index = numbers[..., None].expand(-1, -1, PER_CELL)
        fit = ((1 - misfit.detach()).clamp(min=0) * positive).flatten(1, 2)
        wanted = torch.zeros_like(objectness).scatter_reduce_(1, index, fit, "amax")
        counted = may_be_background(targets, shape, self.strides[level]).flatten(1)[..., None] | (wanted > 0)
        objectness_loss = binary_cross_entropy_with_logits(objectness, wanted, counted.float())
        losses = {
            "box": BOX_GAIN * (misfit * positive).sum() / count,
            "objectness": self.objectness_gain * LEVEL_WEIGHTS[level] * objectness_loss,
        }
        if classes > 1:
            logits = chosen[..., OBJECTNESS + 1 :]
            labels = one_hot(targets, classes)[:, :, None, None].expand_as(logits)
            summed = binary_cross_entropy_with_logits(logits, labels, positive[..., None].float(), reduction="sum")
            # The published gain grows with the class count, which cancels the mean over classes.
            losses["class"] = CLASS_GAIN * summed / count
        return losses
