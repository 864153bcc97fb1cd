"""Run-length masks, as COCO and CVAT write them: counts of background and object pixels in turn."""

from dataclasses import replace

import numpy as np

from datamodules.sources.formats.annotation import LabelError
from datamodules.sources.pixels.photos import LARGEST_PHOTO
from datamodules.sources.shapes import Shape


def unpack_counts(text: str) -> list[int]:
    """COCO's compressed form: signed numbers in groups of five bits, each from the fourth on a difference."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 40:
            raise LabelError("a run-length mask is damaged")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= (code >> 4 & 1) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def with_runs(shape: Shape, counts: list[int], frame: tuple[int, int, int, int], what: str, by_column: bool) -> Shape:
    """The shape as the runs draw it in `frame` (left, top, width, height). An empty mask leaves it as it is."""
    left, top, width, height = frame
    if min(counts, default=0) < 0 or sum(counts) != width * height or not 0 < width * height <= LARGEST_PHOTO:
        raise LabelError(f"the run-length mask of {what} does not fill its {width}×{height} pixels")
    if not any(counts[1::2]):
        return shape
    # Only the lines that the object touches are drawn, not a whole image for each object.
    line, runs = height if by_column else width, np.array(counts[: len(counts) // 2 * 2], np.int64)
    first, runs[0] = divmod(int(runs[0]), line)
    flat = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    lines = np.pad(flat, (0, -len(flat) % line)).reshape(-1, line)
    bitmap, left, top = (lines.T, left + first, top) if by_column else (lines, left, top + first)
    (x0, x1), (y0, y1) = (np.flatnonzero(bitmap.any(axis))[[0, -1]].tolist() for axis in (0, 1))
    box = left + x0, top + y0, left + x1 + 1, top + y1 + 1
    return replace(shape, box=box, bitmap=bitmap[y0 : y1 + 1, x0 : x1 + 1].copy())
