"""What a model found in one image."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from datamodules.geometry.boxes import areas, centred_within, clipped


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


def together(parts: list[Found]) -> tuple[Found, np.ndarray]:
    """All the parts' objects by falling score, and the part that each came from."""
    found = Found(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("boxes", "scores", "labels")))
    order = np.argsort(-found.scores, kind="stable")
    return found.select(order), np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])[order]


def on_picture(found: Found, size: tuple[int, int], whole_objects: bool) -> Found:
    """The objects that are centred on a picture of this size, cut at its edges unless they are to stay whole."""
    frame = (0, 0, *size)
    if not whole_objects:
        found = replace(found, boxes=clipped(found.boxes, frame))
    return found.select(centred_within(found.boxes, frame) & (areas(found.boxes) > 0))
