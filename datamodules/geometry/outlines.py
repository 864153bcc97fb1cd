"""Craters' outlines as evidence for their mask."""

import numpy as np
from PIL import Image, ImageDraw

from datamodules.geometry.found import Found

OUTLINE_SHARE = 0.6
LEAST_OUTLINE_SCORE = 0.03


def with_outlines(mask: np.ndarray, found: Found, top: int = 0) -> np.ndarray:
    """The (H, W) uint8 probabilities of the rows from `top`, blended with each crater's ellipse filled with its score.

    A mask head sees rims well, but not the flat floor of a large crater, which the crater's box does cover.
    """
    here = (found.boxes[:, 1] < top + len(mask) + 1) & (found.boxes[:, 3] > top - 1)
    likely = found.select(np.flatnonzero(here & (found.scores >= LEAST_OUTLINE_SCORE))[::-1])
    starts = likely.boxes[:, :2]
    corners = np.hstack([starts, np.maximum(starts, likely.boxes[:, 2:] - 1)]).round() - [0, top, 0, top]
    ellipses = Image.new("L", mask.shape[::-1])
    draw = ImageDraw.Draw(ellipses)
    for box, level in zip(corners.tolist(), (255 * likely.scores).astype(int).tolist(), strict=True):
        draw.ellipse(box, level)
    return np.array(Image.blend(Image.fromarray(mask), ellipses, OUTLINE_SHARE))
