"""What a model found in one image."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(eq=False)
class Found:
    """Objects by falling score, and a mask where the network gives one."""

    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """(N, 4): xmin, ymin, xmax, ymax."""
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    mask: np.ndarray | None = None
    """(H, W) uint8: each pixel's probability, in 256ths rounded down."""

    def select(self, which: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[which], scores=self.scores[which], labels=self.labels[which])

    def above(self, threshold: float) -> Self:
        return self.select(self.scores >= threshold)
