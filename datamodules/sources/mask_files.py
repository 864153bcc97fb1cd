"""Mask files: their values, and what those values mean in one set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from datamodules.sources.findings import Findings
from datamodules.sources.orientation import turn_pixels
from datamodules.sources.pixels.decoding import image_size, raster_driver
from datamodules.sources.pixels.photos import open_photo, orientation_of
from datamodules.sources.record import IGNORE, MaskFile, Window

# More values than this, with the top one the commonest, are a blurred edge rather than numbered craters.
_MOST_CRISP_VALUES = 8
_FAINTEST_JPEG_CRATER = 32
_PIXELS_AT_ONCE = 2**24


@dataclass(eq=False, slots=True)
class MaskSurvey:
    path: Path
    size: tuple[int, int]
    lossy: bool
    values: np.ndarray
    counts: np.ndarray

    def count_craters(self, coding: MaskFile) -> int:
        return int(self.counts[interpret(self.values, coding) == 1].sum())


def read_values(path: Path) -> tuple[np.ndarray, bool]:
    """A mask's (H, W) values, and whether lossy compression has blurred them."""
    with open_photo(path) as image:
        lossy = image.format in ("JPEG", "MPO")
        return turn_pixels(_values(image), orientation_of(image)), lossy


def is_read_by_window(path: Path) -> bool:
    """True for a TIFF of plain values, which may then be of any size."""
    if raster_driver(path) != "GTiff":
        return False
    from datamodules.sources.pixels.rasters import open_raster

    with open_raster(path, "GTiff") as raster:
        return [colour.name for colour in raster.colorinterp] == ["gray"]


def read_part(coding: MaskFile, window: Window) -> np.ndarray:
    """A window of a mask, as 0, 1 and IGNORE."""
    if coding.orientation == 1 and is_read_by_window(coding.path):
        return interpret(_read_window(coding.path, window), coding)
    return interpret(turn_pixels(read_values(coding.path)[0], coding.orientation)[window.slices], coding)


def _read_window(path: Path, window: Window) -> np.ndarray:
    from datamodules.sources.pixels.rasters import open_raster

    with open_raster(path, "GTiff") as raster:
        return np.asarray(raster.read(1, window=tuple((part.start, part.stop) for part in window.slices)))


def interpret(values: np.ndarray, coding: MaskFile) -> np.ndarray:
    """A file's values as 0, 1 and IGNORE."""
    mask = (values > coding.threshold).astype(np.uint8)
    if coding.ignores_255:
        mask[values == 255] = IGNORE
    if values.dtype.kind == "f":
        mask[np.isnan(values)] = IGNORE
    return mask


def survey_mask(path: Path) -> MaskSurvey:
    if is_read_by_window(path):
        (width, height), lossy = image_size(path), False
        rows = max(_PIXELS_AT_ONCE // width, 1)
        tallies = [
            _tally(_read_window(path, Window(0, top, width, min(rows, height - top)))) for top in range(0, height, rows)
        ]
    else:
        values, lossy = read_values(path)
        (height, width), tallies = values.shape, [_tally(values)]
    found, counts = map(np.concatenate, zip(*tallies, strict=True))
    present, which = np.unique(found, return_inverse=True)
    return MaskSurvey(path, (width, height), lossy, present, np.bincount(which, counts).astype(np.int64))


def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != np.uint8:
        return np.unique(values, return_counts=True)
    counts = np.array(Image.fromarray(values).histogram())
    return np.flatnonzero(counts), counts[counts > 0]


def choose_codings(surveys: list[MaskSurvey], findings: Findings) -> list[MaskFile]:
    """Decide once for the set, since one mask alone cannot tell whether its 255 is a crater or "ignore"."""
    exact = [survey for survey in surveys if not survey.lossy]
    totals: dict[float, int] = {}
    for survey in exact:
        for value, count in zip(survey.values.tolist(), survey.counts.tolist(), strict=True):
            if value > 0:
                totals[value] = totals.get(value, 0) + count
    top = max(totals, default=0)
    blurred = len(totals) > _MOST_CRISP_VALUES and top in (1, 255, 65535) and totals[top] == max(totals.values())
    ignores_255 = not blurred and top == 255 and any(1 in s.values and 255 in s.values for s in exact)
    ignores_255 = ignores_255 and 254 not in totals  # Craters numbered that high have simply reached 255.
    if ignores_255:
        findings.say('The masks hold 0, 1 and 255, so 255 means "ignore": neither crater nor background.')
    elif blurred:
        findings.say(f"The masks have soft edges: values above {top / 2:g} are craters.")
    elif len(totals) > 1:
        findings.say(f"The masks hold {len(totals)} values above 0, up to {top:g}; all of them are craters.")
    lossy_top = max([_FAINTEST_JPEG_CRATER, *(int(survey.values.max()) for survey in surveys if survey.lossy)])
    return [
        MaskFile(survey.path, lossy_top / 2) if survey.lossy else MaskFile(survey.path, top / 2 * blurred, ignores_255)
        for survey in surveys
    ]


def _values(image: Image.Image) -> np.ndarray:
    if image.mode == "P":
        # Indices are class numbers, unless the palette only packs greys and does not start with black.
        palette = np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))
        packs_greys = palette[0].any() and not np.ptp(palette, axis=1).any()
        return np.asarray(Image.fromarray(palette[:, 0].astype(np.uint8)[np.asarray(image)]) if packs_greys else image)
    if len(image.getbands()) == 1:
        return np.asarray(image).astype(np.uint8) if image.mode == "1" else np.asarray(image)
    red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
    brightest = np.maximum(np.maximum(red, green), blue)
    # Craters painted in black on a clear layer show only in its alpha.
    return alpha if not brightest.any() and not alpha.all() else brightest * (alpha > 0)
