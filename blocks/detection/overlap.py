"""Overlap of matched boxes, (..., 4) against (..., 4), broadcast.

torchvision's `box_iou` gives all pairs, and its CIoU loss indexes by a mask, which makes the host wait for a GPU.
"""

import math

from torch import Tensor

EPS = 1e-7


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = _area((first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).clamp(min=0))
    return shared / (_area(_sides(first)) + _area(_sides(second)) - shared + EPS)


def ciou_loss(boxes: Tensor, truths: Tensor) -> Tensor:
    """1 − IoU + (centre distance / enclosing diagonal)² + αv, where v compares aspects. Finite for empty boxes."""
    misfit = 1 - paired_iou(boxes, truths)
    enclosing = boxes[..., 2:].maximum(truths[..., 2:]) - boxes[..., :2].minimum(truths[..., :2])
    apart = (boxes[..., :2] + boxes[..., 2:] - truths[..., :2] - truths[..., 2:]) / 2
    aspect = (2 / math.pi * (_slant(truths) - _slant(boxes))).square()
    balance = (aspect / (misfit + aspect + EPS)).detach()
    return misfit + apart.square().sum(-1) / (enclosing.square().sum(-1) + EPS) + balance * aspect


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _slant(boxes: Tensor) -> Tensor:
    width, height = _sides(boxes).unbind(-1)
    return (width / (height + EPS)).atan()
