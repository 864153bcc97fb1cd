"""Cutting a labelled raster into blocks, without those that hold no data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import centres, clipped, shared_areas
from datamodules.sources.findings import Findings
from datamodules.sources.georeference import Georeference
from datamodules.sources.masks import read_mask
from datamodules.sources.pixels.decoded import Decoded
from datamodules.sources.pixels.decoding import decode
from datamodules.sources.pixels.survey import Survey
from datamodules.sources.record import Record, Window, block_name

_PIXELS_AT_ONCE = 2**24
_VALUES_A_BLOCK = 512


class Scene(NamedTuple):
    """A whole raster with its objects."""

    record: Record
    survey: Survey
    identities: np.ndarray
    """(N,): numbers that its objects share with their other views."""
    place: Georeference | None


@dataclass(eq=False)
class Block:
    record: Record
    scene: Scene
    identities: np.ndarray
    values: np.ndarray
    """A few of its valid pixels' values."""

    @property
    def window(self) -> Window:
        return self.record.window or Window(0, 0, self.record.width, self.record.height)


def cut(
    scene: Scene, windows: list[Window], bands: tuple[int, ...] | None, craters: bool, findings: Findings
) -> Iterator[Block]:
    """Every pixel is read, a few blocks at a time, so that damage anywhere is found before training."""
    whole = scene.record
    for around, members in _runs(windows):
        decoded = decode(whole.path, bands, around, None)
        near = np.flatnonzero(shared_areas(whole.boxes, np.array(around.box)) > 0)
        for window in members:
            if (found := _data_in(window, around, decoded, craters)) is None:
                findings.count("Blocks that are nodata or blank, left out", whole.name)
            else:
                yield _block(scene, near, *found, craters, findings)


def survey_of(scene: Scene, blocks: list[Block]) -> Survey:
    """The raster's survey with its own values: a shrunken view of gigapixels averages the extremes away."""
    values = np.concatenate([block.values for block in blocks])
    if values.dtype == np.uint8:
        return replace(scene.survey, samples=values)
    low, high = np.percentile(values, (0.1, 99.9)).tolist()
    return replace(scene.survey, deep_range=(low, high))


def _runs(windows: list[Window]) -> Iterator[tuple[Window, list[Window]]]:
    """Neighbours are read together: a file stored in rows is unpacked over its whole width at each reading."""
    members: list[Window] = []
    around = None
    for window in windows:
        grown = _around(around or window, window)
        if around and grown.width * grown.height > _PIXELS_AT_ONCE:
            yield around, members
            members, grown = [], window
        members, around = [*members, window], grown
    if around:
        yield around, members


def _around(first: Window, second: Window) -> Window:
    left, top = min(first.left, second.left), min(first.top, second.top)
    return Window(left, top, max(first.box[2], second.box[2]) - left, max(first.box[3], second.box[3]) - top)


def _data_in(
    window: Window, around: Window, decoded: Decoded, trim: bool
) -> tuple[Window, np.ndarray | None, np.ndarray] | None:
    """The window, trimmed to its data if blocks need not be of one size; its valid pixels; and their values."""
    area = window.moved(-around.left, -around.top).slices
    values, valid = decoded.values[area], None if decoded.valid is None else decoded.valid[area]
    if valid is not None and not valid.any():
        return None
    values = values.ravel() if valid is None else values[valid].ravel()
    if values.min() == values.max():
        return None
    if trim and valid is not None:
        (left, right), (top, bottom) = (np.flatnonzero(valid.any(axis))[[0, -1]].tolist() for axis in (0, 1))
        filled = Window(left, top, right + 1 - left, bottom + 1 - top)
        window, valid = filled.moved(window.left, window.top), valid[filled.slices]
    return window, valid, values[:: values.size // _VALUES_A_BLOCK | 1].copy()


def _block(
    scene: Scene,
    near: np.ndarray,
    window: Window,
    valid: np.ndarray | None,
    values: np.ndarray,
    craters: bool,
    findings: Findings,
) -> Block:
    whole, frame = scene.record, (0, 0, window.width, window.height)
    shown = near[shared_areas(whole.boxes[near], np.array(window.box)) > 0]
    record = whole.part(window, shown)
    if (window.width, window.height) == (whole.width, whole.height):
        record.window = None
    else:
        record.name = block_name(whole.name, window)
    centred = record.counted
    if valid is not None:
        columns, rows = centres(record.boxes[centred].astype(float)).astype(int).T
        lost = np.flatnonzero(centred)[~valid[rows, columns]]
        record.ignored[lost] = True
        findings.count("Objects centred on nodata, ignored", whole.name, len(lost))
    if not craters:  # An object is learnt and scored once, in the block that has most of it.
        record.boxes, record.ignored = clipped(record.boxes, frame), ~record.counted
    if record.mask_file:
        record.mask_pixels = int(np.count_nonzero(read_mask(record) == 1))
    return Block(record, scene, scene.identities[shown], values)
