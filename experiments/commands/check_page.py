"""The page that `check --report` writes: drawn labels, object sizes, copies and problems, in one file."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from callbacks.report.page import render
from callbacks.report.shots import AMBER, BLUE, Shot, Tint, label_marks, shoot
from datamodules.sources.dataset import LabelledSet
from datamodules.sources.images import read_record
from datamodules.sources.masks import read_mask
from datamodules.sources.record import IGNORE, Record
from datamodules.sources.scale import SMALLEST_OBJECT, object_sides
from datamodules.sources.summary import count_table

_SAMPLES = 24
_SAMPLE_SIDE = 560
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
        sizes=_size_bars(found.records, image_size),
        samples=[_labelled(record, found, craters) for record in _samples(found.records)],
        copies=[
            (_leaks(records), [_thumbnail(record, found) for record in _both_ends(records)])
            for records in copies[:_COPY_SETS]
        ],
    )


def _leaks(copies: list[Record]) -> bool:
    return len({record.split for record in copies}) > 1


def _both_ends(copies: list[Record]) -> list[Record]:
    """A few of a set that is sorted by split, so that both sides of a leak are shown."""
    return [*copies[:-1][: _COPIES_A_SET - 1], copies[-1]]


def _samples(records: list[Record]) -> list[Record]:
    """One image of each class first, then others spread evenly through the set."""
    by_class = {label: record for record in records for label in record.labels.tolist()}
    spread = [records[index] for index in np.linspace(0, len(records) - 1, min(_SAMPLES, len(records)), dtype=int)]
    return list(dict.fromkeys([*by_class.values(), *spread]))[:_SAMPLES]


def _size_bars(records: list[Record], image_size: int) -> list[tuple[str, int, bool]]:
    """Each range of sizes, its count of objects, and whether it is too small."""
    sides = object_sides(records, image_size)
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
    return shoot(pixels, size, marks, name=record.name, note=note)


def _thumbnail(record: Record, found: LabelledSet) -> Shot:
    return shoot(read_record(record, found.pixels, _COPY_SIDE).pixels, name=record.name, note=record.split)
