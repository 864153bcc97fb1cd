"""A record's crater mask, from its mask file or from its shapes."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from datamodules.sources.mask_files import read_part
from datamodules.sources.record import IGNORE, Record, Window
from datamodules.sources.shapes import Shape


def read_mask(record: Record) -> np.ndarray:
    """(H, W) uint8: 1 in a crater, 0 outside, IGNORE where the label does not say."""
    window = record.window or Window(0, 0, record.width, record.height)
    mask = read_part(record.mask_file, window) if record.mask_file else _drawn(record.shapes, window)
    if record.hidden:
        mask[hidden_area(record, (record.width, record.height))] = IGNORE
    return mask


def hidden_area(record: Record, size: tuple[int, int]) -> np.ndarray:
    """(H, W) bool: the record's hidden parts, on its picture resized to this width and height."""
    area, scale = np.zeros(size[::-1], bool), np.divide(size, (record.width, record.height))
    for window in record.hidden:
        start, end = np.reshape(window.box, (2, 2)).clip(0) * scale
        (left, top), (right, bottom) = np.floor(start).astype(int), np.ceil(end).astype(int)
        area[top:bottom, left:right] = True
    return area


def _drawn(shapes: tuple[Shape, ...], window: Window) -> np.ndarray:
    left, top, width, height = window
    canvas = Image.new("L", (width, height))
    draw = ImageDraw.Draw(canvas)
    for shape in sorted(shapes, key=lambda shape: not shape.ignored):
        x0, y0, x1, y1 = shape.box
        if x1 >= left and y1 >= top and x0 <= left + width and y0 <= top + height:
            _draw(draw, shape, (left, top), IGNORE if shape.ignored else 1)
    return np.array(canvas)


def _draw(draw: ImageDraw.ImageDraw, shape: Shape, origin: tuple[int, int], value: int) -> None:
    def placed(points: ArrayLike) -> list[int]:
        # Pillow rounds towards zero. Rounding before the shift puts a rim on the same pixels in every window.
        return (np.trunc(points) - origin).astype(int).ravel().tolist()

    x0, y0, x1, y1 = shape.box
    if shape.polygons:
        for polygon in shape.polygons:
            if len(polygon) > 1:
                draw.polygon(placed(polygon), fill=value)
    elif shape.bitmap is not None:
        draw.bitmap(placed((x0, y0)), Image.fromarray(shape.bitmap), fill=value)
    else:
        x, y, across = shape.circle or ((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2)
        down = across if shape.circle else (y1 - y0) / 2
        # Pillow includes the last row and column.
        draw.ellipse(placed([(x - across, y - down), (x + max(across - 1, 0), y + max(down - 1, 0))]), fill=value)
