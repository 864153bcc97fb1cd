"""The one protocol that training, scoring and export know a network by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass
class Targets:
    """A batch's labels. Boxes are padded to one count, N ≥ 1, so that shapes are fixed."""

    boxes: Tensor
    """(B, N, 4) float32: xmin, ymin, xmax, ymax in pixels."""
    labels: Tensor
    """(B, N) int64."""
    present: Tensor
    """(B, N) bool: the boxes to learn. False for padding and for ignored boxes."""
    ignored: Tensor
    """(B, N) bool: boxes that are neither object nor background."""
    valid: Tensor | None = None
    """(B, H, W) bool: the pixels that count in a loss. None means all."""
    masks: Tensor | None = None
    """(B, H, W) float32, 0 to 1."""


class Network(nn.Module, ABC):
    """Takes (B, C, H, W) float images from 0 to 255, with H and W multiples of 32, and normalises them itself."""

    finds_objects = False
    """It gives boxes, and not only a mask."""

    @abstractmethod
    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Decoded float32 outputs, before any threshold or suppression.

        A detector gives `boxes` (B, A, 4) in pixels and `scores` (B, A, classes); a segmenter gives `mask` (B, H, W).
        Scores and masks run from 0 to 1. A network may give all three.
        """

    @abstractmethod
    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        """Named float32 scalars, already weighted: their sum is minimised."""

    @abstractmethod
    def output_layers(self) -> list[nn.Module]:
        """The layers whose width the task fixes. Pruning keeps their outputs; new classes replace their weights."""
