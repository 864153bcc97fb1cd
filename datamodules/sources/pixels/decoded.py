"""What both decoders give, and the error they share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.sources.record import Window


class ImageError(InputError):
    """An image that cannot be read."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@dataclass
class Decoded:
    """An image's values at the size asked for, before any scaling of intensity."""

    values: np.ndarray
    """(h, w, bands), uint8 or float32."""
    valid: np.ndarray | None
    source_size: tuple[int, int]
    orientation: int = 1
    position: tuple[float, float] | None = None
    map_km: tuple[float, float] | None = None
    """Roughly where its centre is on the map, east and north."""


def plan_reading(
    path: Path, size: tuple[int, int], window: Window | None, long_side: int | None
) -> tuple[Window, tuple[int, int]]:
    """The part of an image to read, and the width and height to give it."""
    window = window or Window(0, 0, *size)
    if min(window) < 0 or window.left + window.width > size[0] or window.top + window.height > size[1]:
        raise ImageError(path, f"it is {size[0]}×{size[1]}, so {window} is not inside it.")
    longest = max(window.width, window.height)
    width, height = (max(1, round(side * (long_side or longest) / longest)) for side in window[2:])
    return window, (width, height)


def check_bands(path: Path, bands: tuple[int, ...], count: int) -> None:
    if max(bands) > count:
        raise ImageError(
            path, f"bands {list(bands)} are wanted (--data.bands; in predict, --bands), but it has only {count}."
        )
