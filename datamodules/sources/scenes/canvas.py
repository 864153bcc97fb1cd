"""The brushes that the scenes share. Positions and widths are fractions of the scene's side."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from datamodules.sources.shapes import Box, box_around

_OVERSAMPLING = 2


def clouds(rng: np.random.Generator, size: int, cells: tuple[int, ...]) -> np.ndarray:
    """(size, size) smooth noise of about unit spread, with one layer for each count of cells across."""
    total = np.zeros((size, size), np.float32)
    for octave, count in enumerate(cells):
        grid = Image.fromarray(rng.standard_normal((count, count), np.float32))
        total += np.asarray(grid.resize((size, size), Image.Resampling.BICUBIC)) * 0.55**octave
    return total


def tint(rng: np.random.Generator, colour: ArrayLike, spread: float = 15) -> np.ndarray:
    """A colour made lighter or darker, and a little different in hue."""
    return (np.asarray(colour) + rng.normal(0, spread) + rng.normal(0, spread / 3, 3)).astype(np.float32)


def direction(angle: float | np.ndarray) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


class Canvas:
    """Draws larger than the scene and shrinks at the end, since Pillow's lines have hard edges."""

    def __init__(self, background: np.ndarray, size: int) -> None:
        self._size, self._scale = size, size * _OVERSAMPLING
        image = Image.fromarray(background.clip(0, 255).astype(np.uint8))
        self._image = image.resize((self._scale, self._scale), Image.Resampling.NEAREST)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, colour: ArrayLike, width: float) -> None:
        self._draw.line(self._pixels(points), _ink(colour), max(1, round(width * self._scale)))

    def polygon(self, points: ArrayLike, colour: ArrayLike) -> None:
        self._draw.polygon(self._pixels(points), _ink(colour))

    def ellipse(self, centre: np.ndarray, radii: ArrayLike, colour: ArrayLike) -> None:
        self._draw.ellipse(self._pixels([centre - np.asarray(radii), centre + np.asarray(radii)]), _ink(colour))

    def box(self, points: ArrayLike) -> Box:
        """The box around some points, in the scene's pixels."""
        return box_around((np.reshape(points, (-1, 2)).clip(0, 1) * self._size).round(1).tolist())

    def photograph(self, rng: np.random.Generator) -> Image.Image:
        """The finished scene, with a camera's exposure and grain."""
        pixels = np.asarray(self._image.reduce(_OVERSAMPLING), np.float32) * rng.uniform(0.85, 1.12)
        pixels += rng.standard_normal((self._size, self._size, 1), np.float32) * rng.uniform(1.5, 4)
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    def _pixels(self, points: ArrayLike) -> list[float]:
        return (np.ravel(points) * self._scale).tolist()


def _ink(colour: ArrayLike) -> tuple[int, ...]:
    return tuple(min(max(int(value), 0), 255) for value in np.asarray(colour).tolist())
