"""Cutting an image into overlapping tiles, and joining what was found on them."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import areas, clipped, iou, shared_areas
from datamodules.geometry.found import Found, together
from datamodules.geometry.suppression import neighbours_by_band, survivors

OVERLAP = 0.25
MENDING_SHARE = 0.5
"""Of a box's score, what another view needs to redraw it. A faint guess must not redraw a confident box."""
Region = tuple[int, int, int, int]


class Span(NamedTuple):
    """A tile along one axis."""

    start: int
    stop: int
    core_start: int
    core_stop: int


class Tile(NamedTuple):
    region: Region
    core: Region
    """The part nearer to this tile's middle than to any other's. The cores cover the image once."""


def tiles_of(row: Span, columns: list[Span]) -> list[Tile]:
    return [
        Tile((x.start, row.start, x.stop, row.stop), (x.core_start, row.core_start, x.core_stop, row.core_stop))
        for x in columns
    ]


def spans_of(length: int, size: int) -> list[Span]:
    if length <= size:
        return [Span(0, length, 0, length)]
    count = math.ceil((length - size) / (size * (1 - OVERLAP))) + 1
    starts = [round(index * (length - size) / (count - 1)) for index in range(count)]
    seams = [0, *((first + size + second) // 2 for first, second in pairwise(starts)), length]
    return [Span(start, start + size, *core) for start, core in zip(starts, pairwise(seams), strict=True)]


def blended(masks: Iterable[np.ndarray], spans: list[Span]) -> Iterator[np.ndarray]:
    """The tiles' masks along their first axis, as consecutive pieces in which each tile fades into the next."""
    reach, tail = spans[0].stop // 16, None
    ramp = ((np.arange(2 * reach, dtype=np.float32) + 0.5) / max(2 * reach, 1))[:, None]
    for mask, span in zip(masks, spans, strict=True):
        first = max(span.core_start - reach, 0) - span.start
        last = span.core_stop - reach * (span is not spans[-1]) - span.start
        piece = np.array(mask[first:last])
        if tail is not None:
            piece[: 2 * reach] = tail * (1 - ramp) + piece[: 2 * reach] * ramp + 0.5
        tail = mask[last : last + 2 * reach]
        yield piece


def merge(tiles: list[Tile], parts: list[Found], limit: float) -> Found:
    """One list from the tiles' lists, which are in the image's pixels.

    Two boxes from different tiles are one object if they agree where both tiles can see. The view that a tile's edge
    cut gives way to a whole one; an object that no tile saw whole gets the box around its pieces.
    """
    if len(tiles) == 1:
        return parts[0]
    found, origins = together(parts)
    boxes, scores = found.boxes, found.scores
    frames = np.array([tile.region for tile in tiles], np.float32)
    regions = frames[origins]
    inner_edges = (regions > 0) & (regions < frames[-1, [2, 3, 2, 3]])
    cut = np.asarray((((boxes - regions) * np.array([1, 1, -1, -1], np.float32) < 2) & inner_edges).any(1))

    twins = [np.zeros((2, 0), int)]
    for pairs in neighbours_by_band(boxes, found.labels, frames[0, 3]):
        better, worse = pairs = pairs[:, origins[pairs[0]] != origins[pairs[1]]]
        common = clipped(regions[better], regions[worse])
        same = iou(clipped(boxes[better], common), clipped(boxes[worse], common)) > limit
        same |= cut[worse] & (shared_areas(boxes[better], boxes[worse]) > 0.8 * areas(boxes[worse]))
        twins.append(pairs[:, same])
    better, worse = np.hstack(twins)
    kept = survivors(len(boxes), better, worse)

    mends = kept[better] & cut[better] & (scores[worse] > scores[better] * MENDING_SHARE)
    piece, whole = mends & cut[worse], mends & ~cut[worse]
    joined = boxes.copy()
    np.minimum.at(joined[:, :2], better[piece], boxes[worse[piece], :2])
    np.maximum.at(joined[:, 2:], better[piece], boxes[worse[piece], 2:])
    # The surest whole view comes last, and so is the one that stays.
    order = np.flatnonzero(whole)[np.argsort(-worse[whole], kind="stable")]
    joined[better[order]] = boxes[worse[order]]
    redrawn = (joined != boxes).any(1)
    return _distinct(Found(joined, scores, found.labels).select(kept), redrawn[kept], frames[0, 3], limit)


def _distinct(found: Found, redrawn: np.ndarray, band_height: float, limit: float) -> Found:
    """Pieces that shared no ground may have been redrawn as the same object."""
    twins = [np.zeros((2, 0), int)]
    for pairs in neighbours_by_band(found.boxes, found.labels, band_height):
        pairs = pairs[:, redrawn[pairs].any(0)]
        twins.append(pairs[:, iou(*found.boxes[pairs]) > limit])
    return found.select(survivors(len(redrawn), *np.hstack(twins)))
