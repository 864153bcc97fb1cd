"""The one record type: what every reader gives and every task takes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from datamodules.sources.shapes import Shape

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
IGNORE = 255
"""A mask's value for pixels that are neither object nor background."""


class Window(NamedTuple):
    """A rectangle of a larger image, in its pixels."""

    left: int
    top: int
    width: int
    height: int


class MaskFile(NamedTuple):
    """A mask on disk, and what its values mean in its set."""

    path: Path
    threshold: float = 0.0
    """Values above this are craters."""
    ignores_255: bool = False
    orientation: int = 1
    """The EXIF turn that it needs, when it was drawn on its photo's stored pixels."""


@dataclass(eq=False)
class Record:
    """One labelled image, or one window of it. Sizes and coordinates are those of the window, as a viewer shows it."""

    path: Path
    name: str
    """The path relative to the set's root, with forward slashes."""
    width: int
    height: int
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """(N, 4): xmin, ymin, xmax, ymax in continuous pixels."""
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """(N,): indices into the set's classes."""
    ignored: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """(N,): boxes that count neither as a miss nor as a false alarm."""
    window: Window | None = None
    group: str = ""
    """Records of one group stay on one side of a split."""
    split: Split = "train"
    shapes: tuple[Shape, ...] = ()
    """The craters' outlines, in pixels of the whole image even where there is a window."""
    mask_file: MaskFile | None = None
    mask_pixels: int = 0
    """How many crater pixels `mask_file` has."""

    @property
    def has_objects(self) -> bool:
        return self.mask_pixels > 0 or not self.ignored.all()
