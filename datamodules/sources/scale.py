"""The scale at which a set's objects are large enough to be found."""

import logging
from dataclasses import replace

import numpy as np

from datamodules.geometry.framing import Framing
from datamodules.sources.georeference import read_georeference
from datamodules.sources.record import Record

SMALLEST_OBJECT = 8
_COMFORTABLE_OBJECT = 16
_RECORDS_MEASURED = 200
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
    if not records:
        return Framing(image_size, side)
    sides = [max(record.width, record.height) for record in records]
    largest = None if all(record.window for record in records) else max(sides)
    framing = Framing(image_size, side, usual_side=round(np.median(sides)), largest_side=largest)
    across, down = _ground_sides(records, side).T
    if not len(down):
        return framing
    usual = float(np.median(down))
    spread, stretch = float(max(down.max() / usual, usual / down.min())), float(np.median(down / across))
    return replace(framing, ground_scale=usual, ground_spread=spread, ground_stretch=stretch)


def crater_framing_for(records: list[Record], image_size: int) -> Framing:
    """Craters look alike at every scale, so their images keep their own resolution."""
    across, down = _ground_sides(records, image_size).T
    stretch = float(np.median(down / across)) if len(down) else 1.0
    return Framing(image_size, None, whole_objects=True, ground_stretch=stretch)


def _ground_sides(records: list[Record], long_side: int) -> np.ndarray:
    """(N, 2): metres across and down a resized pixel, for a sample of the records. Empty unless most are on a map."""
    sample = records[:: len(records) // _RECORDS_MEASURED + 1]
    places, sides = {path: read_georeference(path) for path in {record.path for record in sample}}, []
    for record in sample:
        if place := places[record.path]:
            left, top, width, height = record.window or (0, 0, record.width, record.height)
            middle = np.array([left + width / 2, top + height / 2])
            sides.append(place.pixel_sides(middle)[0] * max(width, height) / long_side)
    known = [pair for pair in sides if (pair > 0).all()]
    return np.reshape(known if 2 * len(known) > len(sample) else [], (-1, 2))
