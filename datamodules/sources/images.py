"""Reading any image as the uint8 picture that a network sees."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from datamodules.sources.files import find_images
from datamodules.sources.pixels.decoded import ImageError
from datamodules.sources.pixels.decoding import decode, image_size
from datamodules.sources.pixels.rule import ROBUST_PERCENTILES, PixelRule, to_uint8, with_channels
from datamodules.sources.record import Record, Window

__all__ = ["Picture", "PixelRule", "find_images", "image_size", "read_picture", "read_record"]

_STATISTICS_SIDE = 1024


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
    values, note = decoded.values, None
    if values.dtype != np.uint8 and rule.deep_range:
        values = to_uint8(values, rule.deep_range)
    elif values.dtype != np.uint8:
        low, high = _scene_range(path, path.stat().st_mtime_ns, rule.bands)
        values = to_uint8(values, (low, high), rule.usual_range)
        note = (
            f"{path.name} is 16-bit or float, but the model was trained on 8-bit images: "
            f"its values from {low:g} to {high:g} were stretched to look like them."
        )
    pixels = with_channels(values, rule.channels)
    if pixels is None:
        raise ImageError(path, f"it has {values.shape[2]} bands, but the model takes {rule.channels}.")
    if decoded.valid is not None:
        pixels = pixels * decoded.valid[..., None]
    return Picture(np.ascontiguousarray(pixels), decoded.valid, decoded.source_size, decoded.position, note)


def read_record(record: Record, rule: PixelRule, long_side: int | None = None) -> Picture:
    """A record's picture. Labels drawn on a photo's stored pixels were turned on reading, so they fit it."""
    return read_picture(record.path, rule, long_side=long_side, window=record.window)


@lru_cache(maxsize=64)
def _scene_range(path: Path, modified: int, bands: tuple[int, ...] | None) -> tuple[float, float]:
    """Robust limits of a whole scene, so that all its windows are stretched alike. `modified` expires the cache."""
    decoded = decode(path, bands, None, min(_STATISTICS_SIDE, max(image_size(path))))
    usable = decoded.values if decoded.valid is None else decoded.values[decoded.valid]
    if not usable.size:
        return 0.0, 1.0
    low, high = np.percentile(usable, ROBUST_PERCENTILES).tolist()
    return (low, high) if low < high else (float(usable.min()), float(usable.max()))
