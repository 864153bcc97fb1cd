"""Which windows a raster is cut into."""

import math
from itertools import pairwise, product

import numpy as np

from datamodules.geometry.boxes import centres, diameters, shared_areas
from datamodules.geometry.framing import Framing
from datamodules.sources.georeference import Georeference
from datamodules.sources.record import Record, Window

_CRATER_BLOCK = 1024
_BOX_BLOCKS = 416, 608, 832, 1184, 1664, 2368, 3328
"""Few steps, so that a few more labels leave the blocks as they were."""
_OBJECTS_ACROSS = 12
_FEWEST_BLOCKS, _LEAST_BLOCK = 16, 128


def block_side(scenes: list[Record], craters: bool) -> int:
    """Craters keep their resolution. Other blocks are resized to the input, so their side follows the objects' size."""
    side = _CRATER_BLOCK
    sizes = diameters(np.concatenate([scene.boxes for scene in scenes]))
    if not craters and len(sizes):
        wanted = max(_OBJECTS_ACROSS * np.median(sizes), 3 * np.quantile(sizes, 0.95))
        side = min(_BOX_BLOCKS, key=lambda step: abs(math.log(step / max(wanted, 1))))
    area = sum(scene.width * scene.height for scene in scenes)
    return max(min(side, math.isqrt(area // _FEWEST_BLOCKS)), _LEAST_BLOCK)


def side_for_model(framing: Framing | None, place: Georeference | None) -> int | None:
    """The side that resizing brings to a trained detector's own scale, if it has one."""
    if framing is None or framing.long_side is None:
        return None
    if framing.ground_scale and place and place.metres_per_pixel > 0:
        side = round(framing.long_side * framing.ground_scale / place.metres_per_pixel)
        return min(max(side, _LEAST_BLOCK), 2 * _BOX_BLOCKS[-1])
    return framing.usual_side


def grid(scene: Record, side: int) -> list[Window]:
    """Blocks of one size, so that resizing gives them one scale, that cover the raster once."""

    def spans(length: int) -> list[tuple[int, int]]:
        count = max(round(length / side), 1)
        return list(pairwise(length * index // count for index in range(count + 1)))

    cells = product(spans(scene.height), spans(scene.width))
    return [Window(left, top, right - left, bottom - top) for (top, bottom), (left, right) in cells]


def apart_from(windows: list[Window], taken: list[Window]) -> list[Window]:
    boxes = np.reshape([window.box for window in taken], (-1, 4))
    return [window for window in windows if not shared_areas(np.array(window.box), boxes).any()]


def labelled_extent(scene: Record) -> np.ndarray:
    """The box beyond which nobody seems to have looked: that around the objects, and their usual spacing more."""
    if not len(scene.boxes):
        return np.array([0, 0, scene.width, scene.height])
    middles, spacing = centres(scene.boxes), math.sqrt(scene.width * scene.height / len(scene.boxes))
    return np.concatenate([middles.min(0) - spacing, middles.max(0) + spacing])
