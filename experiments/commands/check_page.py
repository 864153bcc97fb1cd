"""The page that `check --report` writes: drawn labels, object sizes, copies and problems, in one file."""

from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from callbacks.report.page import render
from callbacks.report.shots import AMBER, BLUE, GREEN, Shot, Tint, label_marks, shoot
from datamodules.sources.dataset import LabelledSet
from datamodules.sources.images import read_picture, read_record
from datamodules.sources.masks import hidden_area, read_mask
from datamodules.sources.record import IGNORE, Record, read_block_name
from datamodules.sources.scale import SMALLEST_OBJECT
from datamodules.sources.summary import count_table, input_sides

_SAMPLES = 24
_SAMPLE_SIDE = 560
_MAPS, _MAP_SIDE = 6, 1100
_SPLIT_COLOURS = {"train": GREEN, "val": AMBER, "test": BLUE}
_COPY_SETS = 30
_COPIES_A_SET = 6
_COPY_SIDE = 160
_SIZE_STEPS = (0, 4, 8, 16, 32, 64, 128, 256)


def render_page(found: LabelledSet, root: str, image_size: int, craters: bool) -> str:
    by_name = {record.name: record for record in found.records}
    copies = [sorted((by_name[name] for name in names), key=lambda record: record.split) for names in found.copies]
    copies.sort(key=lambda records: not _leaks(records))
    return render(
        Path(__file__).with_name("check.html"),
        found=found,
        root=root,
        image_size=image_size,
        craters=craters,
        table=count_table(found) if found.records else [],
        sizes=_size_bars(input_sides(found.records, image_size, craters)),
        maps=[_overview(blocks, found) for blocks in _blocks_by_raster(found.records)[:_MAPS]],
        samples=[_labelled(record, found, craters) for record in _samples(found.records)],
        copies=[
            (_leaks(records), [_thumbnail(record, found) for record in _both_ends(records)])
            for records in copies[:_COPY_SETS]
        ],
    )


def _blocks_by_raster(records: list[Record]) -> list[list[Record]]:
    blocks = (record for record in records if record.window)
    return [list(members) for _, members in groupby(blocks, key=lambda record: record.path)]


def _overview(blocks: list[Record], found: LabelledSet) -> Shot:
    """A whole raster, with each block in the colour of its split."""
    picture = read_picture(blocks[0].path, found.pixels, long_side=_MAP_SIDE)
    areas = {split: np.zeros(picture.pixels.shape[:2], bool) for split in _SPLIT_COLOURS}
    for record in blocks:
        box = np.array(record.window.box if record.window else ()) * _MAP_SIDE / max(picture.source_size)
        left, top, right, bottom = box.round().astype(int)
        areas[record.split][top + 1 : bottom, left + 1 : right] = True
    name, note = read_block_name(blocks[0].name)[0], "{}×{} · {} blocks".format(*picture.source_size, len(blocks))
    tints = [Tint(area, _SPLIT_COLOURS[split], 30) for split, area in areas.items()]
    return shoot(picture.pixels, name=name, note=note, tints=tints, side=_MAP_SIDE)


def _leaks(copies: list[Record]) -> bool:
    return len({record.split for record in copies}) > 1


def _both_ends(copies: list[Record]) -> list[Record]:
    """A few of a set that is sorted by split, so that both sides of a leak are shown."""
    return [*copies[:-1][: _COPIES_A_SET - 1], copies[-1]]


def _samples(records: list[Record]) -> list[Record]:
    """One image of each class first, then others spread evenly through the set."""
    # A sliver at the edge of a raster's data would be drawn many screens long.
    records = [record for record in records if record.height < 2 * record.width or not record.window] or records
    by_class = {label: record for record in records for label in record.labels.tolist()}
    spread = [records[index] for index in np.linspace(0, len(records) - 1, min(_SAMPLES, len(records)), dtype=int)]
    return list(dict.fromkeys([*by_class.values(), *spread]))[:_SAMPLES]


def _size_bars(sides: np.ndarray) -> list[tuple[str, int, bool]]:
    """Each range of sizes, its count of objects, and whether it is too small."""
    return [
        (
            f"{low}–{high} px" if high < np.inf else f"over {low} px",
            int(((low <= sides) & (sides < high)).sum()),
            high <= SMALLEST_OBJECT,
        )
        for low, high in pairwise((*_SIZE_STEPS, np.inf))
        if len(sides)
    ]


def _labelled(record: Record, found: LabelledSet, craters: bool) -> Shot:
    pixels, size = read_record(record, found.pixels, _SAMPLE_SIDE).pixels, (record.width, record.height)
    note = f"{record.width}×{record.height} · {record.split}"
    if craters:
        mask = read_mask(record)
        return shoot(
            pixels, name=record.name, note=note, tints=[Tint(mask == 1, AMBER), Tint(mask == IGNORE, BLUE, 110)]
        )
    marks = label_marks(record.boxes, record.labels, record.ignored, found.classes)
    tints = [Tint(hidden_area(record, (pixels.shape[1], pixels.shape[0])), BLUE, 110)] * bool(record.hidden)
    return shoot(pixels, size, marks, name=record.name, note=note, tints=tints)


def _thumbnail(record: Record, found: LabelledSet) -> Shot:
    return shoot(read_record(record, found.pixels, _COPY_SIDE).pixels, name=record.name, note=record.split)
