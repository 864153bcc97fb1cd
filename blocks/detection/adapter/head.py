"""What adapting any of torchvision's detectors takes."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.image_list import ImageList

from blocks.detection.heads.labels import cell_numbers, may_be_background
from blocks.detection.parts import Head, Pyramid
from blocks.network import Targets

BACKGROUND_STRIDE = 8


class TorchvisionHead(Head):
    """A torchvision detector without its backbone. Its layers, anchors, matching and losses are used as they are.

    Its `forward` is not: that would resize the images, and threshold and suppress the boxes. The losses are means over
    the batch, as in torchvision's recipes.
    """

    model: Any

    def __init__(self, source: Pyramid) -> None:
        super().__init__()
        self.finest_stride = source.strides[0]

    def image_shape(self, features: list[Tensor]) -> tuple[int, int]:
        height, width = features[0].shape[2:]
        return height * self.finest_stride, width * self.finest_stride

    def anchors(self, generator: nn.Module, features: list[Tensor]) -> Tensor:
        """(A, 4) float32."""
        return self._anchors_on(self.image_shape(features), generator, features)

    def _anchors_on(self, shape: tuple[int, int], generator: nn.Module, features: list[Tensor]) -> Tensor:
        # A generator reads only shapes, and takes its precision from the features.
        blank = features[0].new_zeros((), dtype=torch.float32)
        return generator(ImageList(blank.expand(shape), [shape]), [blank.expand(f.shape[2:]) for f in features])[0]


def absent_backbone(out_channels: int | list[int]) -> nn.Module:
    """Stands where a torchvision detector expects its backbone, of which it asks only the width."""
    backbone: Any = nn.Identity()
    backbone.out_channels = out_channels
    return backbone


def listed_objects(targets: Targets, first_label: int) -> list[dict[str, Tensor]]:
    """Each image's `boxes` and `labels`, without padding. torchvision's box coding cannot take an empty box."""
    kept = targets.present & (targets.boxes[..., 2:] > targets.boxes[..., :2]).all(-1)
    return [
        {"boxes": boxes[keep], "labels": labels[keep] + first_label}
        for boxes, labels, keep in zip(targets.boxes, targets.labels, kept, strict=True)
    ]


def centred_on_background(boxes: list[Tensor], targets: Targets, image_shape: tuple[int, int]) -> list[Tensor]:
    """For each image's anchors or proposals (A, 4), whether each (A,) may be taught as background."""
    shape = [side // BACKGROUND_STRIDE for side in image_shape]
    free = may_be_background(targets, shape, BACKGROUND_STRIDE).flatten(1)
    return [
        cells[cell_numbers((found[:, :2] + found[:, 2:]) / (2 * BACKGROUND_STRIDE), shape)]
        for cells, found in zip(free, boxes, strict=True)
    ]


def moved(coder: Any, anchors: Tensor, deltas: Tensor) -> Tensor:
    """`anchors` (A, 4) or (B, A, 4), moved by `deltas` (B, A, 4) -> boxes (B, A, 4)."""
    return coder.decode_single(deltas.flatten(0, 1), anchors.expand_as(deltas).flatten(0, 1)).view_as(deltas)
