"""Keeping a map's splits apart, where an object lies across two blocks or two rasters show the same ground."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import centred_within, clipped
from datamodules.sources.findings import Findings
from datamodules.sources.maps.blocks import Block
from datamodules.sources.maps.ground import ball_around, outline_of
from datamodules.sources.record import SPLITS, Window

_ROUNDING_PIXELS = 0.01


class Overlap(NamedTuple):
    block: Block
    other: Block
    area: Window
    """The part of `block` that `other` shows too."""


def find_overlaps(blocks: list[Block]) -> list[Overlap]:
    """Each pair of blocks of different rasters that share ground, both ways round."""
    placed = [(block, block.scene.place) for block in blocks if block.scene.place]
    if len({block.record.path for block, _ in placed}) < 2:
        return []
    from scipy.spatial import KDTree

    outlines = [outline_of(place, block.window) for block, place in placed]
    middles, radii = map(np.array, zip(*map(ball_around, outlines), strict=True))
    overlaps = []
    for at, near in enumerate(KDTree(middles).query_ball_point(middles, radii + radii.max(), return_sorted=True)):
        block, place = placed[at]
        for index in near:
            other, apart = placed[index][0], np.linalg.norm(middles[at] - middles[index])
            if other.scene is not block.scene and apart < radii[at] + radii[index]:
                pixels = place.from_lonlat(outlines[index]) - block.window[:2]
                overlaps += [Overlap(block, other, area) for area in _covered(block, pixels)]
    return overlaps


def _covered(block: Block, pixels: np.ndarray) -> Iterator[Window]:
    pixels = pixels[np.isfinite(pixels).all(1)]
    if len(pixels):
        box = np.hstack([np.floor(pixels.min(0) + _ROUNDING_PIXELS), np.ceil(pixels.max(0) - _ROUNDING_PIXELS)])
        left, top, right, bottom = clipped(box, (0, 0, *block.window[2:])).astype(int).tolist()
        if left < right and top < bottom:
            yield Window(left, top, right - left, bottom - top)


def group_views(blocks: list[Block], overlaps: list[Overlap]) -> None:
    """A block joins one that shows over half of it. One that has joined leads no other, so no chain spans the map."""
    leaders: set[str] = set()
    joined: dict[str, str] = {}
    for block, other, area in overlaps:
        ours, theirs = block.record.group, other.record.group
        is_free = ours != theirs and ours not in leaders and ours not in joined and theirs not in joined
        if is_free and 2 * area.width * area.height > block.record.width * block.record.height:
            joined[ours] = theirs
            leaders.add(theirs)
    for block in blocks:
        block.record.group = joined.get(block.record.group, block.record.group)


def seal(blocks: list[Block], overlaps: list[Overlap], split_by_user: set[Block], findings: Findings) -> None:
    """Ground and objects that two splits share are left to the scored one."""
    for block, other, area in overlaps:
        record, theirs = block.record, other.record
        if SPLITS.index(record.split) >= SPLITS.index(theirs.split):
            continue
        if block in split_by_user and other in split_by_user:  # Two dates of one place may be the point of the split.
            message = f"it is in {record.split}, but {theirs.name} in {theirs.split} shows the same ground: a leak."
            findings.warn(
                "Blocks whose ground is also in another split, which flatters the scores", record.name, message
            )
            continue
        if not record.hidden:
            findings.count("Blocks with a part hidden, since another split's raster shows it", record.name)
        record.hidden += (area,)
        _ignore(block, centred_within(record.boxes, area.box))
    ours = [block for block in blocks if block not in split_by_user]
    owners = {
        identity: block.record.split
        for block in sorted(ours, key=lambda block: SPLITS.index(block.record.split))
        for identity in block.identities[block.record.counted].tolist()
    }
    for block in ours:
        side = block.record.split
        _ignore(block, np.array([owners.get(identity, side) != side for identity in block.identities.tolist()], bool))


def _ignore(block: Block, which: np.ndarray) -> None:
    record = block.record
    record.ignored = record.ignored | which
    record.shapes = tuple(
        shape if shape.ignored == ignored else replace(shape, ignored=ignored)
        for shape, ignored in zip(record.shapes, record.ignored.tolist(), strict=False)
    )
