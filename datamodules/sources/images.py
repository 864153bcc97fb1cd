"""Reading any image as the uint8 picture that a network sees."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.sources.files import find_images
from datamodules.sources.pixels.decoding import decode, image_size
from datamodules.sources.pixels.rule import PixelRule
from datamodules.sources.pixels.stretch import as_pixels, stretch_note
from datamodules.sources.record import Record, Window

__all__ = ["Picture", "PixelRule", "find_images", "image_size", "read_picture", "read_record"]


@dataclass(eq=False)
class Picture:
    """An image, or a window of it, as a viewer shows it."""

    pixels: np.ndarray
    """(h, w, C) uint8; 0 where not valid."""
    valid: np.ndarray | None
    """(h, w) bool, false where the image has no data. None when all of it is valid."""
    source_size: tuple[int, int]
    """The width and height of the whole image, also when a window was read."""
    position: tuple[float, float] | None = None
    """Longitude and latitude, from EXIF."""
    note: str | None = None
    """What the user should hear about how it was read."""


def read_picture(
    path: Path | str, rule: PixelRule, *, long_side: int | None = None, window: Window | None = None
) -> Picture:
    """Read an image, or a window of it, resized so that its longer side is `long_side`. Safe across threads."""
    path = Path(path)
    decoded = decode(path, rule.bands, window, long_side)
    pixels, note = as_pixels(path, decoded.values, rule), stretch_note(path, decoded.values, rule)
    if decoded.valid is not None:
        pixels = pixels * decoded.valid[..., None]
    return Picture(np.ascontiguousarray(pixels), decoded.valid, decoded.source_size, decoded.position, note)


def read_record(record: Record, rule: PixelRule, long_side: int | None = None) -> Picture:
    """A record's picture. Labels drawn on a photo's stored pixels were turned on reading, so they fit it."""
    return read_picture(record.path, rule, long_side=long_side, window=record.window)
