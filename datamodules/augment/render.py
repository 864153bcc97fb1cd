"""Draws a planned layout on the device: mosaic, crop, zoom, flips and turns in one resampling.

Kornia's own flips put edge coordinates one pixel off, its affine pads a mask with a class, and each is a further pass.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from datamodules.augment.layout import Layout
from datamodules.batches import Stack, send


def render(stack: Stack, layout: Layout) -> tuple[Tensor, Tensor | None]:
    """Pictures (B, C, side, side) from 0 to 255, and their planes (B, side, side)."""
    grid = _sampling_grid(stack, layout)

    def sampled(cells: Tensor, mode: str) -> Tensor:
        # The cells form one tall image, so that one call can take each pixel from any of them.
        atlas = cells.flatten(0, 1).float().permute(2, 0, 1).expand(len(grid), -1, -1, -1)
        return grid_sample(atlas, grid, mode, "border", align_corners=False)

    planes = None if stack.planes is None else sampled(stack.planes[..., None], "nearest")[:, 0]
    return sampled(stack.images, "bilinear"), planes


def _sampling_grid(stack: Stack, layout: Layout) -> Tensor:
    """(B, side, side, 2): where in the atlas, from −1 to 1, each pixel comes from."""
    count, cell_height, cell_width = stack.images.shape[:3]
    device = stack.images.device
    inverse = np.linalg.inv(layout.linear)
    units = 2 / np.array([cell_width, count * cell_height])
    origins = np.stack([np.zeros_like(layout.sources), layout.sources * cell_height], -1)
    starts = origins + 1 - (inverse @ layout.offsets[..., None])[..., 0]
    # A point off its image is held on the cell's border, which is padding, and never strays into the next cell.
    bounds = origins + 0.5, origins + np.array([cell_width, cell_height]) - 0.5
    terms = np.stack([inverse[..., 0] * units, inverse[..., 1] * units, *(p * units - 1 for p in (starts, *bounds))])
    by_piece = send(terms.astype(np.float32), device)
    seams = send(layout.seams.astype(np.float32), device)

    steps = torch.arange(layout.side, device=device) + 0.5
    on_top = (steps < seams[:, 1:])[:, :, None, None]
    # (term, axis, B, row, left or right)
    by_row = torch.where(on_top, by_piece[:, :, None, :2], by_piece[:, :, None, 2:]).permute(0, 4, 1, 2, 3)
    along_x, along_y, start, least, most = by_row.contiguous()[..., None]
    # On a CPU, these take a third of the time of the plainer addcmul, clamp and where.
    halves = (along_x * steps).add_(start + along_y * steps[:, None, None])
    torch.minimum(torch.maximum(halves, least, out=halves), most, out=halves)
    on_right = (steps >= seams[:, :1])[:, None].float()
    return torch.lerp(halves[..., 0, :], halves[..., 1, :], on_right).permute(1, 2, 3, 0)
