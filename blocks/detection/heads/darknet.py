"""The heads of YOLOv4 and YOLOv3."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import box_iou

from blocks.detection.clustering import iou_anchors, shape_iou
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
from blocks.layers.conv import Conv
from blocks.layers.darknet import leaky
from blocks.network import Targets

BOX_GAIN = 0.07
EXCUSING_IOU, EXCUSING_CLASS_SCORE = 0.7, 0.25
LARGEST_SIZE_LOGIT = 8.0
"""e⁸ anchors is wider than any image; beyond it the exponential only risks overflow."""


class Yolov4Head(AnchorHead):
    """A 3×3 and a 1×1 a level. A box is learnt in its own cell, by the best anchor of nine and any that is near it.

    The loss is summed over each image and averaged over the batch, which is what the rate of 0.001 goes with.
    """

    published_anchors: Sequence[tuple[int, int]] = (
        *((12, 16), (19, 36), (40, 28)),
        *((36, 75), (76, 55), (72, 146)),
        *((142, 110), (192, 243), (459, 401)),
    )
    centre_stretch = (1.2, 1.1, 1.05)
    """Lets a centre reach its cell's edge without an infinite logit."""
    near_shape_iou = 0.213

    def __init__(self, source: Pyramid, classes: int) -> None:
        super().__init__([2 * width for width in source.channels], source.strides, classes, self.published_anchors)
        self.stems = nn.ModuleList(Conv(width, 2 * width, 3, 1, leaky) for width in source.channels)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return super().forward([stem(level) for stem, level in zip(self.stems, features, strict=True)])

    def offsets_and_scales(self, slots: Tensor, level: int) -> tuple[Tensor, Tensor]:
        offsets = (slots[..., :2].sigmoid() - 0.5) * self.centre_stretch[level] + 0.5
        return offsets, slots[..., 2:4].clamp(max=LARGEST_SIZE_LOGIT).exp()

    def anchors_for(self, sizes: Tensor, generator: torch.Generator) -> Tensor | None:
        return iou_anchors(sizes, generator)

    def assign(self, targets: Targets) -> Tensor:
        """(B, N, level, anchor) bool: the anchors that learn each box."""
        overlap = shape_iou(centres_and_sizes(targets)[1], self.anchors.flatten(0, 1))
        chosen = (overlap > self.near_shape_iou).scatter(2, overlap.argmax(2, keepdim=True), True)
        return (chosen & targets.present[..., None]).unflatten(2, (-1, PER_CELL))

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        positive = self.assign(targets)
        levels = [self._level_loss(slots, targets, positive[:, :, level], level) for level, slots in enumerate(raw)]
        return {name: torch.stack([level[name] for level in levels]).sum() / len(raw[0]) for name in levels[0]}

    def _level_loss(self, slots: Tensor, targets: Targets, positive: Tensor, level: int) -> dict[str, Tensor]:
        shape, stride = slots.shape[1:3], self.strides[level]
        centres, sizes = centres_and_sizes(targets)
        cells = nearest_cells(centres / stride, shape)
        numbers = cell_numbers(cells, shape)
        chosen = slots.flatten(1, 2).take_along_dim(numbers[..., None, None], 1)
        boxes, truths = self.boxes(chosen, cells[:, :, None], level), corners(centres, sizes)
        misfit = ciou_loss(boxes, truths[:, :, None].expand_as(boxes))

        objectness = slots[..., OBJECTNESS].flatten(1, 2)
        index = numbers[..., None].expand_as(positive)
        wanted = torch.zeros_like(objectness).scatter_reduce_(1, index, positive.float(), "amax")
        background = may_be_background(targets, shape, stride)[..., None] & ~self._excused(slots, truths, level)
        counted = wanted.maximum(background.flatten(1, 2))
        logits = chosen[..., OBJECTNESS + 1 :]
        labels = one_hot(targets, logits.shape[-1])[:, :, None].expand_as(logits)
        return {
            "box": BOX_GAIN * (misfit * positive).sum(),
            "objectness": binary_cross_entropy_with_logits(objectness, wanted, counted, reduction="sum"),
            "class": binary_cross_entropy_with_logits(logits, labels, positive[..., None].float(), reduction="sum"),
        }

    @torch.no_grad()
    def _excused(self, slots: Tensor, truths: Tensor, level: int) -> Tensor:
        """(B, H, W, 3) bool: slots that were not asked to find a box but have, and are not punished for it."""
        boxes = self.level_boxes(slots, level).flatten(1, 3)
        # Image by image: all pairs of a crowded batch would take gigabytes.
        overlap = torch.stack([box_iou(found, true).amax(1) for found, true in zip(boxes, truths, strict=True)])
        sure = slots[..., OBJECTNESS + 1 :].amax(-1).sigmoid() > EXCUSING_CLASS_SCORE
        return sure & (overlap.view_as(sure) > EXCUSING_IOU)


class Yolov3Head(Yolov4Head):
    """YOLOv4's head with YOLOv3's anchors, an unstretched centre and one anchor a box."""

    published_anchors = COCO_ANCHORS
    centre_stretch = (1.0, 1.0, 1.0)
    near_shape_iou = math.inf
