"""Cutting an image into overlapping tiles, and joining what was found on them."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import areas, clipped, iou, shared_areas
from datamodules.geometry.found import Found
from datamodules.geometry.suppression import neighbours, survivors

OVERLAP = 0.25
Region = tuple[int, int, int, int]


class Tile(NamedTuple):
    region: Region
    core: Region
    """The part nearer to this tile's middle than to any other's. The cores cover the image once."""


def tiles_of(width: int, height: int, size: int) -> list[Tile]:
    return [
        Tile((left, top, right, bottom), (core_left, core_top, core_right, core_bottom))
        for (top, bottom, core_top, core_bottom), (left, right, core_left, core_right) in product(
            _spans(height, size), _spans(width, size)
        )
    ]


def _spans(length: int, size: int) -> list[Region]:
    if length <= size:
        return [(0, length, 0, length)]
    count = math.ceil((length - size) / (size * (1 - OVERLAP))) + 1
    starts = [round(index * (length - size) / (count - 1)) for index in range(count)]
    seams = [0, *((first + size + second) // 2 for first, second in pairwise(starts)), length]
    return [(start, start + size, *core) for start, core in zip(starts, pairwise(seams), strict=True)]


def merge(tiles: list[Tile], parts: list[Found], limit: float) -> Found:
    """One list from the tiles' lists, which are in the image's pixels.

    Two boxes from different tiles are one object if they agree where both tiles can see. The view that a tile's edge
    cut gives way to a whole one; an object that no tile saw whole gets the box around its pieces.
    """
    if len(tiles) == 1:
        return parts[0]
    counts = [len(part.scores) for part in parts]
    origins = np.repeat(np.arange(len(tiles)), counts)
    boxes, scores, labels = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("boxes", "scores", "labels")
    )
    order = np.argsort(-scores, kind="stable")
    boxes, scores, labels, origins = boxes[order], scores[order], labels[order], origins[order]
    frames = np.array([tile.region for tile in tiles], np.float32)
    regions = frames[origins]
    inner_edges = (regions > 0) & (regions < np.tile(tiles[-1].region[2:], 2))
    gaps = np.hstack([(boxes - regions)[:, :2], (regions - boxes)[:, 2:]])
    cut = np.asarray(((gaps < 2) & inner_edges).any(1))

    # Seam by seam: one sweep over a whole scene would pair each box with all those above and below it.
    members = np.split(np.argsort(order), np.cumsum(counts)[:-1])
    twins = [np.zeros((2, 0), int)]
    for first, second in zip(*neighbours(frames, np.zeros(len(frames), int)), strict=True):
        common = clipped(frames[first], frames[second])
        near = np.sort(np.concatenate([members[first], members[second]]))
        near = near[shared_areas(boxes[near], common) > 0]
        pairs = near[np.array(neighbours(boxes[near], labels[near]))]
        better, worse = pairs = pairs[:, origins[pairs[0]] != origins[pairs[1]]]
        same = iou(clipped(boxes[better], common), clipped(boxes[worse], common)) > limit
        same |= cut[worse] & (shared_areas(boxes[better], boxes[worse]) > 0.8 * areas(boxes[worse]))
        twins.append(pairs[:, same])
    better, worse = np.hstack(twins)
    kept = survivors(len(boxes), better, worse)

    # A faint guess must not redraw a confident box.
    mends = kept[better] & cut[better] & (scores[worse] > scores[better] / 2)
    piece, whole = mends & cut[worse], mends & ~cut[worse]
    joined = boxes.copy()
    np.minimum.at(joined[:, :2], better[piece], boxes[worse[piece], :2])
    np.maximum.at(joined[:, 2:], better[piece], boxes[worse[piece], 2:])
    joined[better[whole]] = boxes[worse[whole]]
    return Found(joined, scores, labels).select(kept)
