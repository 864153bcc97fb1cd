"""Task-aligned assignment: a box is learnt by the points that already fit it best."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from blocks.detection.overlap import paired_iou
from blocks.network import Targets

REACH = 2
"""Candidates lie within this many cells of a box's centre, so that the cost does not grow with the image."""
POINTS_PER_BOX = 10
OVERLAP_POWER = 6
LEAST_SIDE = 10.0
"""A narrower box is widened to this, in pixels, so that a point of the finest level falls inside it."""


class Assignment(NamedTuple):
    points: Tensor
    """(B, N, K): for each box, indices into all levels' points."""
    fit: Tensor
    """(B, N, K): the score that each should learn; 0 where the point is not the box's."""


def pick(values: Tensor, points: Tensor) -> Tensor:
    """Rows of (B, A, C) at (B, N, K) -> (B, N, K, C)."""
    index = points.flatten(1)[..., None].expand(-1, -1, values.shape[-1])
    return values.gather(1, index).unflatten(1, points.shape[1:])


@torch.no_grad()
def assign(
    boxes: Tensor, logits: Tensor, shapes: Sequence[Sequence[int]], strides: Sequence[int], targets: Targets
) -> Assignment:
    """`boxes` (B, A, 4) and `logits` (B, A, classes) are the predictions on grids of the (height, width) `shapes`."""
    points, inside = _candidates(targets.boxes, shapes, strides)
    inside &= targets.present[..., None]
    overlap = paired_iou(pick(boxes, points), targets.boxes[:, :, None]) * inside
    slots = points * logits.shape[-1] + targets.labels[..., None]
    score = logits.flatten(1).gather(1, slots.flatten(1)).view_as(points).sigmoid()
    alignment, best = (score.sqrt() * overlap**OVERLAP_POWER).topk(POINTS_PER_BOX)
    points, overlap = points.gather(2, best), overlap.gather(2, best)

    # A point that several boxes want goes to the one that it overlaps most.
    most = torch.zeros_like(boxes[..., 0]).scatter_reduce_(1, points.flatten(1), overlap.flatten(1), "amax")
    owned = overlap >= most.gather(1, points.flatten(1)).view_as(points)
    alignment, overlap = alignment * owned, overlap * owned
    return Assignment(points, alignment / (alignment.amax(2, keepdim=True) + 1e-30) * overlap.amax(2, keepdim=True))


def _candidates(truths: Tensor, shapes: Sequence[Sequence[int]], strides: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The points around each box's centre (B, N, M), and whether each lies on its grid and in the box."""
    centre = ((truths[..., :2] + truths[..., 2:]) / 2)[..., None]
    half = ((truths[..., 2:] - truths[..., :2]).clamp(min=LEAST_SIDE) / 2)[..., None]
    offsets = torch.arange(-REACH, REACH + 1, device=truths.device)
    points, inside, first = [], [], 0
    for (height, width), stride in zip(shapes, strides, strict=True):
        cells = (centre / stride).floor().long() + offsets
        near = (((cells + 0.5) * stride - centre).abs() < half) & (cells >= 0)
        columns, rows = cells[:, :, 0, None, :], cells[:, :, 1, :, None]
        inside.append(near[:, :, 0, None, :] & (columns < width) & near[:, :, 1, :, None] & (rows < height))
        points.append(first + rows.clamp(0, height - 1) * width + columns.clamp(0, width - 1))
        first += height * width
    return torch.cat(points, 2).flatten(2), torch.cat(inside, 2).flatten(2)
