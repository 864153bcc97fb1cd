"""Pixels, together with where they hold data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from datamodules.geometry.framing import FILL, padded_side

Box = tuple[float, float, float, float]
_Change = Callable[[np.ndarray], np.ndarray]
SHARP, SHARP_REACH = Image.Resampling.LANCZOS, 3
"""Every picture that a network sees is resized by this filter, which reaches so many pixels each way. A bilinear one
blurs away the little contrast that a small object, or one under haze, has."""
SMOOTH = Image.Resampling.BILINEAR
"""For masks, which a sharp filter would give rings."""


class Patch(NamedTuple):
    """A picture or a part of one."""

    pixels: np.ndarray
    """(h, w, C) uint8."""
    valid: np.ndarray | None
    """(h, w) bool. None when all of it holds data."""

    def part(self, rows: slice, columns: slice = slice(None)) -> "Patch":
        return Patch(self.pixels[rows, columns], None if self.valid is None else self.valid[rows, columns])

    def rows(self, ranges: list[tuple[int, int]]) -> Iterator["Patch"]:
        return (self.part(slice(*rows)) for rows in ranges)

    def valid_rows(self, top: int, bottom: int) -> np.ndarray | None:
        return self.part(slice(top, bottom)).valid

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def padded_shape(self) -> tuple[int, int]:
        return padded_side(self.pixels.shape[0]), padded_side(self.pixels.shape[1])

    def filled(self) -> np.ndarray:
        """The pixels, with their own mean where there is no data: a step to any fixed grey would look like a rim."""
        if self.valid is None:
            return self.pixels
        sample = self.pixels[::4, ::4][self.valid[::4, ::4]]
        fill = sample.mean(0).round().astype(np.uint8) if len(sample) else np.uint8(FILL)
        return np.where(self.valid[..., None], self.pixels, fill)

    def resized(self, size: tuple[int, int], box: Box | None = None) -> "Patch":
        """All of it, or what is within `box`."""
        if size == self.size and not box:
            return self
        return self._changed(*(partial(resized_layer, size=size, box=box, resampling=way) for way in (SHARP, SMOOTH)))

    def reduced(self, factor: int) -> "Patch":
        def averaged(layer: np.ndarray) -> np.ndarray:
            return np.asarray(Image.fromarray(layer).reduce(factor))

        return self._changed(averaged, averaged)

    def _changed(self, of_pixels: _Change, of_valid: _Change) -> "Patch":
        # Each channel stays in one piece of memory, as GDAL gives it and as Pillow takes it without a copy.
        layers = np.stack([of_pixels(layer) for layer in np.moveaxis(self.filled(), -1, 0)])
        return Patch(
            np.moveaxis(layers, 0, -1), None if self.valid is None else of_valid(self.valid * np.uint8(255)) > 127
        )


def resized_layer(
    layer: np.ndarray, size: tuple[int, int], box: Box | None = None, resampling: Image.Resampling = SMOOTH
) -> np.ndarray:
    if size == layer.shape[::-1] and not box:
        return layer
    resized = np.asarray(Image.fromarray(layer).resize(size, resampling, box))
    # Pillow holds the sharp filter's overshoot within range only in 8 bits.
    return resized.clip(layer.min(), layer.max()) if resampling == SHARP and layer.dtype != np.uint8 else resized


def stacked(patches: Sequence[Patch]) -> Patch:
    """One below the other."""
    pixels = np.concatenate([patch.pixels for patch in patches])
    if all(patch.valid is None for patch in patches):
        return Patch(pixels, None)
    parts = [np.ones(patch.pixels.shape[:2], bool) if patch.valid is None else patch.valid for patch in patches]
    return Patch(pixels, np.concatenate(parts))
