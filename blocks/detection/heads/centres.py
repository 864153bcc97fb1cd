"""CenterNet's head: an object is a peak in a map of centres."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from blocks.detection.heads.labels import (
    cell_grid,
    cell_numbers,
    centres_and_sizes,
    corners,
    may_be_background,
    nearest_cells,
    one_hot,
)
from blocks.detection.parts import Head, Pyramid
from blocks.network import Targets

HIDDEN_WIDTH = 64
PRIOR = 0.1
SIZE_GAIN = 0.1
SPREAD_PER_SIDE, LEAST_SPREAD = 0.09, 1 / 6


class CentreHead(Head):
    """[(B, C, H, W)] -> centre logits (B, classes, H, W), offsets and sizes (B, 2, H, W), both in cells.

    The loss is a mean over the batch's objects.
    """

    def __init__(self, source: Pyramid, classes: int) -> None:
        super().__init__()
        (channels,), (self.stride,) = source.channels, source.strides
        self.stems = nn.ModuleList(nn.Conv2d(channels, HIDDEN_WIDTH, 3, padding=1) for _ in range(3))
        self.outputs = nn.ModuleList(nn.Conv2d(HIDDEN_WIDTH, width, 1) for width in (classes, 2, 2))
        nn.init.constant_(self.outputs[0].get_parameter("bias"), math.log(PRIOR / (1 - PRIOR)))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [output(stem(features[0]).relu()) for stem, output in zip(self.stems, self.outputs, strict=True)]

    def output_layers(self) -> list[nn.Module]:
        return list(self.outputs)

    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        """A cell that is not the highest of its 3×3 scores zero."""
        logits, offsets, sizes = raw
        scores = logits.sigmoid() * (logits >= F.max_pool2d(logits, 3, stride=1, padding=1))
        centres = cell_grid(logits.shape[2:], logits.device).flatten(0, 1) + _by_cell(offsets)
        return corners(centres * self.stride, _by_cell(sizes) * self.stride), _by_cell(scores)

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        logits, shape = raw[0], raw[0].shape[2:]
        centres, sizes = (pixels / self.stride for pixels in centres_and_sizes(targets))
        cells, numbers = nearest_cells(centres, shape), cell_numbers(centres, shape)
        wanted = centre_map(cells, sizes, one_hot(targets, logits.shape[1]), shape)
        chance = logits.sigmoid()
        missed = (1 - chance) ** 2 * -F.logsigmoid(logits)
        imagined = (1 - wanted) ** 4 * chance**2 * -F.logsigmoid(-logits)
        focal = torch.where(wanted == 1, missed, imagined * may_be_background(targets, shape, self.stride)[:, None])

        count = targets.present.sum().clamp(min=1)

        def error(predicted: Tensor, truth: Tensor) -> Tensor:
            chosen = _by_cell(predicted).take_along_dim(numbers[..., None], 1)
            return ((chosen - truth).abs().mean(2) * targets.present).sum() / count

        return {
            "centre": focal.sum() / count,
            "offset": error(raw[1], centres - cells),
            "size": SIZE_GAIN * error(raw[2], sizes),
        }


def centre_map(cells: Tensor, sizes: Tensor, labels: Tensor, shape: torch.Size) -> Tensor:
    """(B, classes, H, W): the highest of the Gaussians that peak at 1 in `cells` (B, N, 2).

    `sizes` (B, N, 2) are in cells, and `labels` (B, N, classes) are one-hot, or zero for no box.
    """
    spreads = SPREAD_PER_SIDE * sizes + LEAST_SPREAD
    across, down = (
        (-0.5 * ((torch.arange(side, device=cells.device) - cells[..., axis, None]) / spreads[..., axis, None]) ** 2)
        for axis, side in enumerate(reversed(shape))
    )
    present, classes = labels.max(2)
    across, down = across.exp(), down.exp() * present[..., None]
    wanted = labels.new_zeros(len(cells), labels.shape[2], *shape)
    # Image by image: a map for every box of a crowded batch would take gigabytes.
    for image, rows, columns, kinds in zip(wanted, down, across, classes, strict=True):
        peaks = rows[:, :, None] * columns[:, None, :]
        image.scatter_reduce_(0, kinds[:, None, None].expand_as(peaks), peaks, "amax")
    return wanted


def _by_cell(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)
