"""Craters' outlines as evidence for their mask."""

import numpy as np
from PIL import Image, ImageDraw

from datamodules.geometry.found import Found

OUTLINE_SHARE = 0.6
LEAST_SCORE = 0.03


def with_outlines(mask: np.ndarray, found: Found) -> np.ndarray:
    """The (H, W) uint8 probabilities, blended with each crater's ellipse filled with its score.

    A mask head sees rims well, but not the flat floor of a large crater, which the crater's box does cover.
    """
    ellipses, likely = Image.new("L", mask.shape[::-1]), found.above(LEAST_SCORE)
    draw = ImageDraw.Draw(ellipses)
    for (left, top, right, bottom), score in zip(
        likely.boxes[::-1].tolist(), likely.scores[::-1].tolist(), strict=True
    ):
        draw.ellipse(
            [round(left), round(top), round(max(left, right - 1)), round(max(top, bottom - 1))], int(255 * score)
        )
    return np.array(Image.blend(Image.fromarray(mask), ellipses, OUTLINE_SHARE))
