"""A labelled object, whichever format it came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Box = tuple[float, float, float, float]


@dataclass(eq=False, slots=True)
class Shape:
    """An object's upright box and, where the label has one, its exact outline."""

    label: str
    box: Box
    ignored: bool = False
    polygons: tuple[np.ndarray, ...] = ()
    """Each (N, 2)."""
    circle: tuple[float, float, float] | None = None
    """x, y, radius."""
    bitmap: np.ndarray | None = None
    """(h, w) bool, with its top-left pixel at the box's corner."""
    identity: int | None = None
    """What the views of one object on several rasters share."""

    def scale(self, width: int, height: int) -> None:
        """From fractions of an image to its pixels. In place, since a file may hold a million."""
        x0, y0, x1, y1 = self.box
        self.box = x0 * width, y0 * height, x1 * width, y1 * height
        if self.polygons:
            self.polygons = tuple(polygon * (width, height) for polygon in self.polygons)


def box_around(points: Sequence[Sequence[float]] | np.ndarray) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def box_around_turned(box: Box, radians: float) -> Box:
    """The upright box around a box that is turned about its centre."""
    if not radians:
        return box
    x0, y0, x1, y1 = box
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    width, height = x1 - x0, y1 - y0
    return centred_box((x0 + x1) / 2, (y0 + y1) / 2, width * cos + height * sin, width * sin + height * cos)


def centred_box(x: float, y: float, width: float, height: float) -> Box:
    across, down = abs(width) / 2, abs(height) / 2
    return x - across, y - down, x + across, y + down


def outlined(label: str, points: Sequence[Sequence[float]]) -> Shape:
    """A shape from a list of points. Four points are a box, perhaps turned, rather than an outline."""
    return Shape(label, box_around(points), polygons=(np.array(points),) if len(set(points)) > 4 else ())
