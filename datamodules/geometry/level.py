"""One resolution of a scene, searched a row of tiles at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from datamodules.geometry.boxes import rescaled, shared_areas
from datamodules.geometry.found import Found
from datamodules.geometry.patch import Patch, resized_layer, stacked
from datamodules.geometry.search import Search
from datamodules.geometry.tiling import Span, blended, merge, spans_of, tiles_of

LEVEL_FACTOR = 3
"""How many times smaller each level of a scene is than the last."""
Reader = Callable[[list[tuple[int, int]]], Iterable[Patch]]
"""Gives a picture's rows between each top and bottom. The ranges go down the picture, and may overlap."""
_CORE_MARGIN = np.array([-4, -4, 4, 4])
"""Two tiles may each see a small object just beyond their common seam."""


class Shelf(Protocol):
    """Where a row's results wait: a dict, or files for a scene that is too large for memory."""

    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> np.ndarray: ...
    def __setitem__(self, name: str, values: np.ndarray, /) -> None: ...


@dataclass(frozen=True)
class Level:
    """Holds nothing of a row once it is done, and does no row that the shelf already has."""

    search: Search
    size: tuple[int, int]
    shelf: Shelf
    stretch: Sequence[float]
    """How many times too wide things look, at even steps from top to bottom, as on a map far from its equator.

    A tile takes in that many more columns, and is narrowed for the network.
    """
    depth: int = 0

    @cached_property
    def rows(self) -> list[Span]:
        return spans_of(self.size[1], self.search.framing.image_size)

    @cached_property
    def stretches(self) -> list[float]:
        middles = [(row.start + row.stop) / 2 / self.size[1] for row in self.rows]
        return list(np.interp(middles, np.linspace(0, 1, len(self.stretch)), self.stretch).tolist())

    @cached_property
    def columns(self) -> list[list[Span]]:
        """Of each row."""
        return [spans_of(self.size[0], int(self.search.framing.image_size * stretch)) for stretch in self.stretches]

    @cached_property
    def coarser(self) -> "Level | None":
        if sum(map(len, self.columns)) == 1 or "boxes" not in self.search.outputs:
            return None
        size = _reduced_length(self.size[0]), _reduced_length(self.size[1])
        return Level(self.search, size, self.shelf, self.stretch, self.depth + 1)

    def scan(self, read: Reader) -> Iterator[int]:
        """Does the work, and yields the number of tiles in each row as it is done."""
        left = [row for row in range(len(self.rows)) if self._name(row, "objects") not in self.shelf]
        yield sum(map(len, self.columns)) - sum(len(self.columns[row]) for row in left)
        for row, band in zip(left, read([self.rows[row][:2] for row in left]) if left else (), strict=True):
            self._keep_pixels(row, band)
            self._search_row(row, band)
            yield len(self.columns[row])

    def objects(self) -> Found:
        tiles, parts = [], []
        for row, columns in enumerate(self.columns):
            tiles += tiles_of(self.rows[row], columns)
            table = np.array(self.shelf[self._name(row, "objects")])
            for part in np.split(table, np.searchsorted(table[:, 6], range(1, len(columns)))):
                parts.append(Found(part[:, :4], part[:, 4], part[:, 5].astype(np.int64)))
        return merge(tiles, parts, self.search.suppression_iou)

    def mask(self) -> Iterator[np.ndarray]:
        """The network's probabilities, as consecutive bands of rows."""
        return blended((self.shelf[self._name(row, "mask")] for row in range(len(self.rows))), self.rows)

    def pixels(self, top: int, bottom: int, columns: slice = slice(None), step: int = 1) -> np.ndarray:
        """Every `step`th row of those that were searched."""
        parts = []
        for row, part in self._cores(top, bottom):
            first = part.start + (top - self.rows[row].core_start - part.start) % step
            parts.append(np.array(self.shelf[self._name(row, "pixels")][:, first : part.stop : step, columns]))
        return np.moveaxis(np.concatenate(parts, 1), 0, -1)

    def valid(self, top: int, bottom: int) -> np.ndarray | None:
        names = [(self._name(row, "valid"), part) for row, part in self._cores(top, bottom)]
        if not any(name in self.shelf for name, _ in names):
            return None
        return np.concatenate(
            [
                self.shelf[name][part] if name in self.shelf else np.ones((part.stop - part.start, self.size[0]), bool)
                for name, part in names
            ]
        )

    def read_reduced(self, ranges: list[tuple[int, int]]) -> Iterator[Patch]:
        """The next level's reader."""
        step = self.search.framing.image_size // 4
        for top, bottom in ranges:
            edges = [min(row * LEVEL_FACTOR, self.size[1]) for row in (*range(top, bottom, step), bottom)]
            yield stacked(
                [Patch(self.pixels(*rows), self.valid(*rows)).reduced(LEVEL_FACTOR) for rows in pairwise(edges)]
            )

    def _keep_pixels(self, row: int, band: Patch) -> None:
        span = self.rows[row]
        core = band.part(slice(span.core_start - span.start, span.core_stop - span.start))
        self.shelf[self._name(row, "pixels")] = np.moveaxis(core.pixels, -1, 0)  # GDAL's layout: a plain copy
        if core.valid is not None and not core.valid.all():
            self.shelf[self._name(row, "valid")] = core.valid

    def _search_row(self, row: int, band: Patch) -> None:
        columns, tiles = self.columns[row], tiles_of(self.rows[row], self.columns[row])
        patches = [band.part(slice(None), slice(*column[:2])) for column in columns]
        size = patches[0].size
        shown = max(round(size[0] / self.stretches[row]), 1), size[1]
        with_data = [column for column, patch in enumerate(patches) if patch.valid is None or patch.valid.any()]
        results = dict(zip(with_data, self.search.look([patches[at].resized(shown) for at in with_data]), strict=True))
        if self.depth == 0 and "mask" in self.search.outputs:
            empty = Found(mask=np.zeros(size[::-1], np.uint8))
            masks = (resized_layer(np.asarray(results.get(at, empty).mask), size).T for at in range(len(columns)))
            self.shelf[self._name(row, "mask")] = np.hstack([piece.T for piece in blended(masks, columns)])
        tables = [np.zeros((0, 7), np.float32)]
        for column, found in results.items():
            region, core = tiles[column]
            found = replace(found, boxes=rescaled(found.boxes, shown, size) + np.array(region[:2] * 2, np.float32))
            # What lies wholly beyond the core, a neighbour sees with more of its surroundings.
            found = found.select(shared_areas(found.boxes, core + _CORE_MARGIN) > 0)
            tables.append(np.column_stack([found.boxes, found.scores, found.labels, np.full(len(found.boxes), column)]))
        # Last, since it marks the row as done.
        self.shelf[self._name(row, "objects")] = np.concatenate(tables, dtype=np.float32)

    def _cores(self, top: int, bottom: int) -> list[tuple[int, slice]]:
        return [
            (row, slice(max(top, span.core_start) - span.core_start, min(bottom, span.core_stop) - span.core_start))
            for row, span in enumerate(self.rows)
            if span.core_start < bottom and top < span.core_stop
        ]

    def _name(self, row: int, what: str) -> str:
        return f"{self.depth}-{row}-{what}"


def _reduced_length(length: int) -> int:
    return -(-length // LEVEL_FACTOR)
