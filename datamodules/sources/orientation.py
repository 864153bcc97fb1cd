"""EXIF orientation: between a photo's stored pixels and the picture that a viewer shows."""

from dataclasses import replace

import numpy as np

from datamodules.sources.shapes import Box, Shape, box_around

# Stored to shown: swap the axes, then mirror left to right, then mirror top to bottom.
_STEPS = {
    1: (False, False, False), 2: (False, True, False), 3: (False, True, True), 4: (False, False, True),
    5: (True, False, False), 6: (True, True, False), 7: (True, True, True), 8: (True, False, True),
}  # fmt: skip
ORIENTATIONS = tuple(_STEPS)


def turn_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Stored size to shown size, or back."""
    return (size[1], size[0]) if _STEPS[orientation][0] else size


def turn_pixels(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(H, W, ...) as stored -> as shown."""
    swap, mirror_x, mirror_y = _STEPS[orientation]
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def turn_shape(shape: Shape, orientation: int, shown_size: tuple[int, int]) -> Shape:
    """A shape drawn on the stored pixels -> the same shape on the shown picture."""

    def turn(points: object) -> np.ndarray:
        return _turn_points(np.reshape(np.array(points, float), (-1, 2)), orientation, shown_size)

    circle = None
    if shape.circle:
        x, y = turn(shape.circle[:2])[0]
        circle = x, y, shape.circle[2]
    bitmap = None if shape.bitmap is None else turn_pixels(shape.bitmap, orientation)
    polygons = tuple(map(turn, shape.polygons))
    return replace(shape, box=box_around(turn(shape.box)), polygons=polygons, circle=circle, bitmap=bitmap)


def stored_box(box: Box, orientation: int, stored_size: tuple[int, int]) -> Box:
    """A box on the shown picture -> the same box on the stored pixels."""
    inverse = {6: 8, 8: 6}.get(orientation, orientation)
    return box_around(_turn_points(np.reshape(box, (2, 2)), inverse, stored_size))


def _turn_points(points: np.ndarray, orientation: int, turned_size: tuple[int, int]) -> np.ndarray:
    swap, *mirrored = _STEPS[orientation]
    points = points[:, ::-1] if swap else points
    return np.where(mirrored, np.subtract(turned_size, points), points)
