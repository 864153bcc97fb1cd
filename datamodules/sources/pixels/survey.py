"""One quick look at each image of a set: is it whole, how large, how deep, and what does it show?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from datamodules.sources.findings import Findings
from datamodules.sources.pixels.decoding import decode
from datamodules.sources.pixels.rule import ROBUST_PERCENTILES, PixelRule

THUMBNAIL_SIDE = 32
_GLANCE_SIDE = 96
_DEEP_GLANCE_SIDE = 512
_SAMPLES = 256
# JPEG leaves a little colour in a grey picture.
_GREY_TOLERANCE = 2


@dataclass(eq=False, slots=True)
class Survey:
    size: tuple[int, int]
    orientation: int
    grey: bool
    deep_range: tuple[float, float] | None
    """Nearly the lowest and highest values of a 16-bit or float image."""
    samples: np.ndarray
    """A few of an 8-bit image's valid values."""
    thumbnail: np.ndarray
    """(32, 32) grey, from 0 to 255. Whole numbers would round away the faint relief of a dark tile."""
    map_km: tuple[float, float] | None


def survey_image(path: Path, bands: tuple[int, ...] | None) -> Survey:
    decoded = decode(path, bands, None, _GLANCE_SIDE)
    deep = decoded.values.dtype != np.uint8
    if deep:  # Shrinking averages away the extremes, which the set's range must hold.
        decoded = decode(path, bands, None, min(_DEEP_GLANCE_SIDE, max(decoded.source_size)))
    values = decoded.values
    usable = values.reshape(-1, values.shape[2]) if decoded.valid is None else values[decoded.valid]
    layers = usable.T.astype(np.float32, order="C")
    grey = np.abs(layers - layers[0]).max(initial=0) <= (0 if deep else _GREY_TOLERANCE)
    brightness = values @ np.full(values.shape[2], 1 / values.shape[2], np.float32)
    small = np.asarray(Image.fromarray(brightness).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR))
    deep_range = None
    if deep and usable.size:
        low, high = np.percentile(usable, (0.1, 99.9)).tolist()
        deep_range, small = (low, high), (small - low) * (255 / ((high - low) or 1))
    samples = np.zeros(0, np.uint8) if deep else usable.ravel()[:: usable.size // _SAMPLES | 1].copy()
    thumbnail = np.clip(small, 0, 255).astype(np.float16)
    return Survey(decoded.source_size, decoded.orientation, bool(grey), deep_range, samples, thumbnail, decoded.map_km)


def choose_rule(surveys: list[Survey], bands: tuple[int, ...] | None, findings: Findings) -> PixelRule:
    """The channels and the intensity scaling that suit all of these images."""
    channels = len(bands) if bands else 1 if surveys and all(survey.grey for survey in surveys) else 3
    if ranges := [survey.deep_range for survey in surveys if survey.deep_range]:
        lows, highs = np.transpose(ranges)
        low, high = float(np.percentile(lows, 1, method="lower")), float(np.percentile(highs, 99, method="higher"))
        findings.say(f"16-bit or float images: {len(ranges)}. In each, {low:g} becomes black and {high:g} white.")
        if flattened := int((highs - lows < (high - low) / 50).sum()):
            findings.say(
                f"{flattened} of them span under 2% of that range and will look flat. Are their units the same?"
            )
        return PixelRule(channels, bands, deep_range=(low, high))
    samples = np.concatenate([np.zeros(0, np.uint8), *(survey.samples for survey in surveys)])
    low, high = np.percentile(samples, ROBUST_PERCENTILES).tolist() if samples.size else (0, 0)
    return PixelRule(channels, bands, usual_range=(low, high)) if low < high else PixelRule(channels, bands)
