"""Reading a raster of any size from top to bottom, a band of rows at a time."""

import math
from collections.abc import Generator, Iterator
from pathlib import Path

from rasterio.io import DatasetReader

from datamodules.geometry.patch import SHARP_REACH, Patch, stacked
from datamodules.sources.pixels.rasters import bands_of, open_raster, read_window, row_cache
from datamodules.sources.pixels.rule import PixelRule
from datamodules.sources.pixels.stretch import as_pixels, stretch_note
from datamodules.sources.record import Window

_PIXELS_AT_ONCE = 2**19


def scroll(
    path: Path, driver: str, rule: PixelRule, size: tuple[int, int], ranges: list[tuple[int, int]]
) -> Generator[Patch, None, None]:
    """The rows between each top and bottom, of the image resized to `size`. The ranges go down, and may overlap.

    No row is decoded twice, since a PNG or a JPEG can go back only by starting again.
    """
    with open_raster(path, driver) as raster, row_cache(raster):
        # Averaging whole blocks of pixels is several times cheaper than resizing, and is how a JPEG is shrunk too.
        block = max(min(raster.width // size[0], raster.height // size[1]), 1)
        height = raster.height / block
        step = height / size[1]
        margin = 0 if step == 1 else math.ceil(SHARP_REACH * max(step, 1)) + 1
        needs = [
            (max(int(top * step) - margin, 0), min(math.ceil(bottom * step) + margin, math.ceil(height)))
            for top, bottom in ranges
        ]
        held: list[Patch] = []
        held_top = held_bottom = needs[0][0]
        chunks = _narrowed(path, raster, rule, block, size[0], held_top * block)
        for (top, bottom), (first, last) in zip(ranges, needs, strict=True):
            while held_bottom < last:
                held.append(next(chunks))
                held_bottom += len(held[-1].pixels)
                if held_bottom <= first:  # The ranges may lie far apart.
                    held, held_top = [], held_bottom
            while held_top + len(held[0].pixels) <= first:
                held_top += len(held.pop(0).pixels)
            band, rows = stacked(held), (top * step - held_top, min(bottom * step, height) - held_top)
            if step == 1:
                yield band.part(slice(top - held_top, bottom - held_top))
            else:
                yield band.resized((size[0], bottom - top), (0, rows[0], size[0], rows[1]))


def scroll_note(path: Path, driver: str, rule: PixelRule) -> str | None:
    """What the user should hear about how it will be read."""
    with open_raster(path, driver) as raster:
        values, _ = read_window(raster, bands_of(path, raster, rule.bands), Window(0, 0, 1, 1))
    return stretch_note(path, values, rule)


def _narrowed(
    path: Path, raster: DatasetReader, rule: PixelRule, block: int, width: int, start: int
) -> Iterator[Patch]:
    """Consecutive rows at their final width. Resizing across and then down is how Pillow resizes a whole image."""
    bands, rows = bands_of(path, raster, rule.bands), block * max(_PIXELS_AT_ONCE // raster.width // block, 1)
    for top in range(start, raster.height, rows):
        values, valid = read_window(raster, bands, Window(0, top, raster.width, min(rows, raster.height - top)))
        patch = Patch(as_pixels(path, values, rule), None if valid.all() else valid)
        if block > 1:
            patch = patch.reduced(block)
        across = (0, 0, raster.width / block, len(patch.pixels))
        yield patch if across[2] == width else patch.resized((width, len(patch.pixels)), across)
