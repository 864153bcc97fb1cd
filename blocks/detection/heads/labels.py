"""What a loss may take from a batch's labels: which boxes are objects, and which cells are background."""

from collections.abc import Sequence

import torch
from torch import Tensor

from blocks.network import Targets

LEAST_SIDE = 0.01
"""In pixels. CIoU divides by a box's height, and a logarithm needs more than zero."""


def centres_and_sizes(targets: Targets) -> tuple[Tensor, Tensor]:
    """Both (B, N, 2), in pixels. Padding becomes a tiny box, so that arithmetic on it is finite before it is masked."""
    boxes = targets.boxes * targets.present[..., None]
    return (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=LEAST_SIDE)


def corners(centres: Tensor, sizes: Tensor) -> Tensor:
    """(..., 2) and (..., 2) -> (..., 4): xmin, ymin, xmax, ymax."""
    half = sizes.clamp(min=LEAST_SIDE) / 2
    return torch.cat([centres - half, centres + half], -1)


def one_hot(targets: Targets, classes: int) -> Tensor:
    """(B, N, classes) float32; all zero where no box is present."""
    matches = targets.labels[..., None] == torch.arange(classes, device=targets.labels.device)
    return (matches & targets.present[..., None]).float()


def cell_grid(shape: Sequence[int], device: torch.device) -> Tensor:
    """(H, W, 2): each cell's column and row."""
    rows, columns = (torch.arange(side, device=device, dtype=torch.float32) for side in shape)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


def nearest_cells(positions: Tensor, shape: Sequence[int]) -> Tensor:
    """Positions (..., 2), in cells -> the column and row (..., 2) of the cell that holds each, or is nearest to it."""
    columns, rows = positions.long().unbind(-1)
    return torch.stack([columns.clamp(0, shape[1] - 1), rows.clamp(0, shape[0] - 1)], -1)


def cell_numbers(positions: Tensor, shape: Sequence[int]) -> Tensor:
    """Positions (..., 2), in cells -> (...) indices of their nearest cells in the flattened grid."""
    columns, rows = nearest_cells(positions, shape).unbind(-1)
    return rows * shape[1] + columns


def may_be_background(targets: Targets, shape: Sequence[int], stride: float) -> Tensor:
    """(B, H, W) bool: false for a cell that touches an ignored box, or whose middle pixel is not valid.

    An ignored box counts as at least a cell wide, to cover the neighbours that would have been assigned to it.
    """
    y, x = ((torch.arange(side, device=targets.boxes.device) + 0.5) * stride for side in shape)
    low, high = targets.boxes[..., :2, None], targets.boxes[..., 2:, None]
    centre, reach = (low + high) / 2, ((high - low).clamp(min=stride) + stride) / 2
    rows = ((y - centre[:, :, 1]).abs() < reach[:, :, 1]) & targets.ignored[..., None]
    columns = (x - centre[:, :, 0]).abs() < reach[:, :, 0]
    free = rows.float().transpose(1, 2) @ columns.float() == 0
    if targets.valid is None:
        return free
    height, width = targets.valid.shape[1:]
    return free & targets.valid[:, y.long().clamp(max=height - 1)][:, :, x.long().clamp(max=width - 1)]
