"""Pictures for a page. Boxes, circles and words are laid over them in HTML, so they stay sharp and legible."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from datamodules.geometry.boxes import centres, rescaled, shared_areas

Colour = tuple[int, int, int]
AMBER, BLUE, GREEN, RED = (255, 190, 40), (90, 140, 255), (40, 220, 120), (255, 70, 70)
MOST_MARKS = 400
LEAST_CLOSE_UP = 40
"""In the picture's pixels: less shows only blur."""


class Mark(NamedTuple):
    """An outline on a picture."""

    box: Sequence[float] | np.ndarray
    style: str = ""
    """Any of `round`, `ignored`, `aside`, `label`, `right`, `wrong` and `missed`."""
    title: str = ""
    """Shown under the pointer."""
    label: int | None = None
    """The class whose colour it takes."""
    tag: str = ""
    """A few characters that are always shown."""


class Tint(NamedTuple):
    """An area to colour, with a firm edge and a light fill."""

    area: np.ndarray
    """(H, W) bool, over the whole picture, at any resolution."""
    colour: Colour
    fill: int = 40
    """The opacity inside, of 255."""


@dataclass
class Shot:
    """What the `shot` macro shows."""

    uri: str
    marks: list[tuple[str, Mark]]
    """Each with its CSS inset."""
    name: str
    note: str


def shoot(
    pixels: np.ndarray,
    source_size: tuple[int, int] | None = None,
    marks: Sequence[Mark] = (),
    *,
    name: str = "",
    note: str = "",
    tints: Sequence[Tint] = (),
    around: np.ndarray | None = None,
    side: int = 560,
) -> Shot:
    """`pixels` (H, W, C) uint8, shrunk to at most `side`; with `around`, a square close-up of that box.

    Boxes are in the pixels of an image of `source_size`, by default the picture's own.
    """
    size = pixels.shape[1], pixels.shape[0]
    source_size = source_size or size
    region = np.array([0, 0, *size]) if around is None else _close_up(rescaled(around, source_size, size), size)
    image = as_image(_part(pixels, region, side))
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    for tint in tints:
        _paint(image, tint, rescaled(region, size, tint.area.shape[::-1]))  # type: ignore[arg-type]
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=82)
    uri = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
    return Shot(uri, _placed(marks, rescaled(region, size, source_size)), name, note)


def label_marks(boxes: np.ndarray, labels: np.ndarray, ignored: np.ndarray, classes: Sequence[str]) -> list[Mark]:
    """Coloured by class."""
    return [
        Mark(box, "ignored" if is_ignored else "", classes[label], int(label))
        for box, label, is_ignored in zip(boxes, labels, ignored, strict=True)
    ]


def as_image(pixels: np.ndarray) -> Image.Image:
    """The first three channels as colour; of fewer, the first as grey."""
    return Image.fromarray(pixels[..., :3]) if pixels.shape[2] >= 3 else Image.fromarray(pixels[..., 0]).convert("RGB")


def _part(pixels: np.ndarray, region: np.ndarray, side: int) -> np.ndarray:
    """A huge scene is thinned first, so that it is never copied whole."""
    left, top, right, bottom = region.round().astype(int)
    step = max(max(right - left, bottom - top) // (2 * side), 1)
    return pixels[top : max(bottom, top + 1) : step, left : max(right, left + 1) : step]


def _close_up(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    extent = (box[2:] - box[:2]).max()
    # A small object needs its surroundings to be judged; around a large one they would fill the whole picture.
    sides = np.minimum(int(max(extent + min(1.2 * extent, 0.15 * max(size)), LEAST_CLOSE_UP)), size)
    corner = (centres(box) - sides / 2).round().clip(0, size - sides)
    return np.concatenate([corner, corner + sides])


def _paint(image: Image.Image, tint: Tint, region: np.ndarray) -> None:
    area = Image.fromarray(_part(tint.area, region, max(image.size))).resize(image.size, Image.Resampling.NEAREST)
    on = np.pad(np.asarray(area), 1, "edge")
    inside = on[:-2, 1:-1] & on[2:, 1:-1] & on[1:-1, :-2] & on[1:-1, 2:]
    opacity = np.where(inside, np.uint8(tint.fill), np.uint8(210)) * on[1:-1, 1:-1]
    image.paste(tint.colour, mask=Image.fromarray(opacity))


def _placed(marks: Sequence[Mark], region: np.ndarray) -> list[tuple[str, Mark]]:
    boxes = np.array([mark.box for mark in marks], float).reshape(-1, 4)
    gaps = 100 * np.hstack([boxes[:, :2] - region[:2], region[2:] - boxes[:, 2:]]) / np.tile(region[2:] - region[:2], 2)
    shown = np.flatnonzero(shared_areas(boxes, region) > 0)[:MOST_MARKS]
    return [("{1:.2f}% {2:.2f}% {3:.2f}% {0:.2f}%".format(*gaps[index]), marks[index]) for index in shown]
