"""A picture that is larger than the network's input, searched in tiles at several levels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from datamodules.geometry.boxes import centres
from datamodules.geometry.found import Found, on_picture
from datamodules.geometry.large import with_large
from datamodules.geometry.level import LEVEL_FACTOR, Level, Reader, Shelf
from datamodules.geometry.outlines import with_outlines
from datamodules.geometry.search import Search


class Scene:
    """Run `scan` to its end, then take the results. Memory follows the picture's width, and not its area."""

    def __init__(self, search: Search, size: tuple[int, int], shelf: Shelf, stretch: Sequence[float] = (1.0,)) -> None:
        self.search, self.size, self.levels = search, size, [Level(search, size, shelf, stretch)]
        while coarser := self.levels[-1].coarser:
            self.levels.append(coarser)

    def scan(self, read: Reader) -> Iterator[float]:
        """Yields the share that is done, after each row of tiles."""
        done, total = 0, sum(len(row) for level in self.levels for row in level.columns)
        for level in self.levels:
            for tiles in level.scan(read):
                done += tiles
                yield done / total
            read = level.read_reduced

    def objects(self) -> Found:
        """Those whose centres lie on the picture's data."""
        found = on_picture(self._candidates, self.size, self.search.framing.whole_objects)
        columns, rows = centres(found.boxes).astype(int).T
        on_data = np.ones(len(rows), bool)
        for _, _, top, bottom in self.levels[0].rows:
            if (valid := self.valid_rows(top, bottom)) is not None:
                here = (top <= rows) & (rows < bottom)
                on_data[here] = valid[rows[here] - top, columns[here]]
        return found.select(on_data)

    @property
    def has_mask(self) -> bool:
        return "mask" in self.search.outputs

    def mask(self) -> Iterator[np.ndarray]:
        """Probabilities in 256ths, as consecutive bands of rows."""
        top = 0
        for band in self.levels[0].mask():
            if self.search.framing.whole_objects and "boxes" in self.search.outputs:
                band = with_outlines(band, self._candidates, top)
            if (valid := self.valid_rows(top, top + len(band))) is not None:
                band *= valid
            top += len(band)
            yield band

    def valid_rows(self, top: int, bottom: int) -> np.ndarray | None:
        return self.levels[0].valid(top, bottom)

    def view(self, region: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """A region's pixels, thinned to no less than `side` across, and the exact region that they show."""
        extent = (region[2:] - region[:2]).max()
        level = next(each for each in self.levels[::-1] if extent >= side * LEVEL_FACTOR**each.depth or not each.depth)
        factor = LEVEL_FACTOR**level.depth
        first = np.floor(region[:2] / factor).astype(int).clip(0, np.subtract(level.size, 1))
        last = np.ceil(region[2:] / factor).astype(int).clip(first + 1, level.size)
        step = max(int(extent / factor) // (LEVEL_FACTOR * side), 1)
        pixels = level.pixels(first[1], last[1], slice(first[0], last[0], step), step)
        return pixels, np.concatenate([first, last]) * factor

    @cached_property
    def _candidates(self) -> Found:
        found = Found()
        for level in reversed(self.levels):
            coarse = replace(found, boxes=found.boxes * LEVEL_FACTOR)
            found = with_large(level.objects(), coarse, self.search.framing, self.search.suppression_iou)
        return found
