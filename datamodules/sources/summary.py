"""A set in figures: counts by class and split, and whether its objects are large enough."""

from collections.abc import Callable
from typing import Any

import numpy as np

from datamodules.geometry.boxes import diameters
from datamodules.sources.dataset import LabelledSet
from datamodules.sources.record import SPLITS, Record
from datamodules.sources.scale import SMALLEST_OBJECT, object_sides, working_side

_SHARE_WORTH_A_WARNING = 0.1
_STRIDE = 32


def count_table(found: LabelledSet) -> list[list[str]]:
    """A header, then a row for each count, with a column for each split in use."""
    splits = [split for split in SPLITS if any(record.split == split for record in found.records)]

    def totals(count: Callable[[Record], Any]) -> np.ndarray:
        return np.array([np.sum([count(r) for r in found.records if r.split == split], axis=0) for split in splits]).T

    rows = [("images", totals(lambda _: 1)), ("without objects", totals(lambda record: not record.has_objects))]
    by_class = totals(lambda record: np.bincount(record.labels[record.counted], minlength=len(found.classes)))
    if found.has_instances or by_class.any():
        rows += zip(found.classes, by_class, strict=False)
    rare = [("ignored objects", totals(lambda r: r.ignored.sum())), ("mask pixels", totals(lambda r: r.mask_pixels))]
    rows += [(title, counts) for title, counts in rare if counts.any()]
    return [["", *splits], *([title, *(f"{count:,}" for count in counts)] for title, counts in rows)]


def input_sides(records: list[Record], image_size: int, craters: bool) -> np.ndarray:
    """(N,): each object's size as the network sees it. Craters' images are never resized."""
    if not craters:
        return object_sides(records, image_size)
    return np.concatenate([np.zeros(0), *(diameters(record.boxes[record.counted]) for record in records)])


def size_advice(records: list[Record], image_size: int, craters: bool) -> list[str]:
    """What to say when objects shrink to a few pixels at this input size; nothing if few do."""
    sides = input_sides(records, image_size, craters)
    small = int((sides < SMALLEST_OBJECT).sum())
    if small <= _SHARE_WORTH_A_WARNING * len(sides):
        return []
    if craters:
        return [f"{small} of {len(sides)} craters are under {SMALLEST_OBJECT} px wide, and will be hard to find."]
    fact = f"At --data.image_size {image_size}, {small} of {len(sides)} objects are under {SMALLEST_OBJECT} px."
    if (side := working_side(records, image_size)) > image_size:
        return [f"{fact} So fit will scale images to {side} px and work on tiles; --data.image_size sets their size."]
    enough = image_size * SMALLEST_OBJECT / np.quantile(sides, _SHARE_WORTH_A_WARNING)
    native = np.median([max(record.width, record.height) for record in records])
    if native <= image_size:
        return [f"{fact} They are that small in the images themselves, and will be hard to find."]
    return [
        f"{fact} Set --data.image_size {int(np.ceil(min(enough, native) / _STRIDE)) * _STRIDE} to find more of them."
    ]
