"""Mask files: their values, and what those values mean in one set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from datamodules.sources.findings import Findings
from datamodules.sources.orientation import turn_pixels
from datamodules.sources.pixels.photos import open_photo, orientation_of
from datamodules.sources.record import IGNORE, MaskFile

# More values than this, with the top one the commonest, are a blurred edge rather than numbered craters.
_MOST_CRISP_VALUES = 8
_FAINTEST_JPEG_CRATER = 32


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


def interpret(values: np.ndarray, coding: MaskFile) -> np.ndarray:
    """A file's values as 0, 1 and IGNORE."""
    mask = (values > coding.threshold).astype(np.uint8)
    if coding.ignores_255:
        mask[values == 255] = IGNORE
    if values.dtype.kind == "f":
        mask[np.isnan(values)] = IGNORE
    return mask


def survey_mask(path: Path) -> MaskSurvey:
    values, lossy = read_values(path)
    if values.dtype == np.uint8:
        counts = np.array(Image.fromarray(values).histogram())
        present, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        present, counts = np.unique(values, return_counts=True)
    return MaskSurvey(path, (values.shape[1], values.shape[0]), lossy, present, counts)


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
