"""How a file's values become the uint8 channels that a network sees."""

from dataclasses import dataclass

import numpy as np

ROBUST_PERCENTILES = (2, 98)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class PixelRule:
    """One rule for a whole set, kept in its checkpoints."""

    channels: int
    bands: tuple[int, ...] | None = None
    """The bands to read, counted from 1. None means red, green and blue, or grey."""
    deep_range: tuple[float, float] | None = None
    """The 16-bit or float values that become 0 and 255. None if the training images were 8-bit."""
    usual_range: tuple[float, float] = (10.0, 245.0)
    """The 2nd and 98th percentiles of 8-bit training images, to which a deep scene's are stretched."""

    def __post_init__(self) -> None:
        # JSON and YAML give lists back; the rule must stay hashable and equal to itself.
        for name in ("bands", "deep_range", "usual_range"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, tuple(getattr(self, name)))


def to_uint8(values: np.ndarray, source: tuple[float, float], target: tuple[float, float] = (0, 255)) -> np.ndarray:
    """Map the range `source` onto `target`, and clip."""
    gain = (target[1] - target[0]) / ((source[1] - source[0]) or 1.0)
    return np.clip((values - source[0]) * gain + (target[0] + 0.5), 0, 255).astype(np.uint8)


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray | None:
    """Colour as grey or grey as colour, as needed; None if the counts cannot be reconciled."""
    if pixels.shape[2] == channels:
        return pixels
    if pixels.shape[2] == 1:
        return np.repeat(pixels, channels, axis=2)
    if (pixels.shape[2], channels) == (3, 1):
        return (pixels @ _LUMA + 0.5).astype(np.uint8)[..., None]
    return None
