"""Objects that are too large for a tile, taken from a coarser level."""

import numpy as np

from datamodules.geometry.boxes import areas, iou, shared_areas
from datamodules.geometry.found import Found, together
from datamodules.geometry.framing import Framing
from datamodules.geometry.suppression import neighbours_by_band
from datamodules.geometry.tiling import MENDING_SHARE, OVERLAP

LARGE_SHARE = 0.75
"""Of a tile's side: the length from which an object is taken from a coarser level."""
LARGE_CRATER_SHARE = 0.375
"""Craters look alike at every scale, and a network has been trained on far more small ones than large ones."""


def with_large(fine: Found, coarse: Found, framing: Framing, limit: float) -> Found:
    """A level's objects, and the large ones of the coarser levels. Both are in its pixels.

    A large object replaces the pieces of it that the tiles saw, which are longer than their overlap, and takes the
    best score among them. Small objects within it, such as craters on a crater's floor, stay.
    """
    size = framing.image_size
    large = coarse.select(
        _sides(coarse.boxes).max(1) > size * (LARGE_CRATER_SHARE if framing.whole_objects else LARGE_SHARE)
    )
    long = np.flatnonzero(_sides(fine.boxes).max(1) > OVERLAP * size)
    boxes, labels = np.vstack([large.boxes, fine.boxes[long]]), np.append(large.labels, fine.labels[long])
    pairs = np.hstack([np.zeros((2, 0), int), *neighbours_by_band(boxes, labels, size)])
    whole, part = pairs[:, (pairs[0] < len(large.scores)) & (pairs[1] >= len(large.scores))]
    part = long[part - len(large.scores)]

    outer, inner = large.boxes[whole], fine.boxes[part]
    same = iou(outer, inner) > limit
    piece = shared_areas(outer, inner) > 0.7 * areas(inner)
    if framing.whole_objects:
        piece &= (_sides(inner) > 0.6 * np.minimum(_sides(outer), size)).any(1)
    believed = large.scores[whole] > fine.scores[part] * MENDING_SHARE
    # The finer level draws the better box, if it saw the whole object and was as sure of it.
    surer = (fine.scores[part] >= large.scores[whole]) & (_sides(inner).max(1) < 0.95 * size)
    stays, kept, scores = np.ones(len(large.scores), bool), np.ones(len(fine.scores), bool), large.scores.copy()
    stays[whole[same & (surer | ~believed)]] = False
    replaces = stays[whole] & believed & (same | piece)
    kept[part[replaces]] = False
    np.maximum.at(scores, whole[replaces], fine.scores[part[replaces]])
    return together([fine.select(kept), Found(large.boxes, scores, large.labels).select(stays)])[0]


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]
