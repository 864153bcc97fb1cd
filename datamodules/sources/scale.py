"""The scale at which a set's objects are large enough to be found."""

import logging

import numpy as np

from datamodules.geometry.scanning import Framing
from datamodules.sources.record import Record

SMALLEST_OBJECT = 8
_COMFORTABLE_OBJECT = 16
log = logging.getLogger("overflight")


def object_sides(records: list[Record], long_side: int) -> np.ndarray:
    """(N,): the square root of each object's area, once its image's longer side is `long_side`."""
    sides = [np.zeros(0)]
    for record in records:
        boxes = record.boxes[~record.ignored]
        sides.append(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)) * long_side / max(record.width, record.height))
    return np.concatenate(sides)


def working_side(records: list[Record], image_size: int) -> int:
    """The longer side to give each image: `image_size`, unless most objects would then be under 8 px.

    In that case it is the side at which the median object has 16 px, but no more than the images typically have.
    """
    sides = object_sides(records, image_size)
    if not len(sides) or (median := float(np.median(sides))) >= SMALLEST_OBJECT:
        return image_size
    typical = float(np.median([max(record.width, record.height) for record in records]))
    return max(image_size, round(min(image_size * _COMFORTABLE_OBJECT / max(median, 1e-6), typical)))


def framing_for(records: list[Record], image_size: int) -> Framing:
    side = working_side(records, image_size)
    if side != image_size:
        log.info("Objects would be too small at %d px: images are resized to %d px and tiled.", image_size, side)
    return Framing(image_size, side)
