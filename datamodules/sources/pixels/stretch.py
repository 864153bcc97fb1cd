"""From a file's values to a network's, by one rule for the whole file."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from datamodules.sources.pixels.decoded import ImageError
from datamodules.sources.pixels.decoding import sample
from datamodules.sources.pixels.rule import ROBUST_PERCENTILES, PixelRule, to_uint8, with_channels


def as_pixels(path: Path, values: np.ndarray, rule: PixelRule) -> np.ndarray:
    """(h, w, C) uint8, from any part of the image at `path`."""
    if values.dtype != np.uint8 and rule.deep_range:
        values = to_uint8(values, rule.deep_range)
    elif values.dtype != np.uint8:
        values = to_uint8(values, _scene_range(path, path.stat().st_mtime_ns, rule.bands), rule.usual_range)
    pixels = with_channels(values, rule.channels)
    if pixels is None:
        raise ImageError(path, f"it has {values.shape[2]} bands, but the model takes {rule.channels}.")
    return pixels


def stretch_note(path: Path, values: np.ndarray, rule: PixelRule) -> str | None:
    """What the user should hear of `as_pixels`."""
    if values.dtype == np.uint8 or rule.deep_range:
        return None
    low, high = _scene_range(path, path.stat().st_mtime_ns, rule.bands)
    return (
        "It is 16-bit or float, but the model was trained on 8-bit images: "
        f"its values from {low:g} to {high:g} were stretched to look like them."
    )


@lru_cache(maxsize=64)
def _scene_range(path: Path, modified: int, bands: tuple[int, ...] | None) -> tuple[float, float]:
    """Robust limits of a whole scene, so that all its windows are stretched alike. `modified` expires the cache."""
    usable = sample(path, bands)
    if not usable.size:
        return 0.0, 1.0
    # Zeros far below all else are a border that nobody declared.
    if usable.min() == 0 and (others := usable[usable > 0]).size and np.percentile(others, 0.1) > others.std() / 4:
        usable = others
    low, high = np.percentile(usable, ROBUST_PERCENTILES).tolist()
    return (low, high) if low < high else (float(usable.min()), float(usable.max()))
