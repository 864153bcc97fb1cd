"""The one record type: what every reader gives and every task takes."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from datamodules.geometry.boxes import centred_within
from datamodules.sources.shapes import Shape

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
IGNORE = 255
"""A mask's value for pixels that are neither object nor background."""
_BLOCK_NAME = re.compile(r"(.+)#xywh=(\d{1,9}),(\d{1,9}),([1-9]\d{0,8}),([1-9]\d{0,8})", re.DOTALL)


class Window(NamedTuple):
    """A rectangle of a larger image, in its pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def moved(self, right: int, down: int) -> "Window":
        return self._replace(left=self.left + right, top=self.top + down)


def block_name(file: str, window: Window) -> str:
    """The file with a media fragment, so that a list of names is enough to find each block again."""
    return f"{file}#xywh={','.join(map(str, window))}"


def read_block_name(name: str) -> tuple[str, Window | None]:
    """A record's file, and its window if it is a block."""
    match = _BLOCK_NAME.fullmatch(name)
    return (match[1], Window(*map(int, match.groups()[1:]))) if match else (name, None)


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
    """The path relative to the set's root, with forward slashes. For a block, see `block_name`."""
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
    hidden: tuple[Window, ...] = ()
    """Parts that are treated as nodata, because they belong to another split."""

    @property
    def has_objects(self) -> bool:
        return self.mask_pixels > 0 or not self.ignored.all()

    @property
    def counted(self) -> np.ndarray:
        """(N,): the objects that are learnt and scored here. A crater that only reaches in is its neighbour's."""
        # In float32, a centre just short of a block's edge would round onto it, and be in neither block.
        return np.asarray(~self.ignored & centred_within(self.boxes.astype(float), (0, 0, self.width, self.height)))

    def part(self, window: Window, objects: np.ndarray) -> "Record":
        """A window of this record, with the objects at these indices. Their boxes are not clipped."""
        return replace(
            self,
            width=window.width,
            height=window.height,
            window=window.moved(*self.window[:2]) if self.window else window,
            boxes=self.boxes[objects] - np.array(window[:2] * 2, np.float32),
            labels=self.labels[objects],
            ignored=self.ignored[objects],
            shapes=tuple(self.shapes[index] for index in objects.tolist()) if self.shapes else (),
            hidden=tuple(area.moved(-window.left, -window.top) for area in self.hidden),
        )
