"""The inputs that int8 is calibrated on."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.scanning import Scannable, scan
from datamodules.geometry.search import Run
from datamodules.sources.images import Picture, find_images
from experiments.inference.opening import open_image

CALIBRATION_IMAGES = 64
Item = TypeVar("Item")


def unlabelled_pictures(source: Path, card: Card) -> Iterator[Scannable]:
    """Some of the images under `source`, at the scale that `predict` would use. A scene gives a few of its strips."""
    paths, side = some_of(find_images(source), CALIBRATION_IMAGES), card.framing.image_size
    for path in paths:
        image = open_image(path, card, None, None)
        height = image.size[1]
        tops = some_of(range(0, max(height - side, 0) + 1, side), max(CALIBRATION_IMAGES // 8 // len(paths), 1))
        for strip in image.rows([(top, min(top + side, height)) for top in tops]):
            yield Picture(strip.pixels, strip.valid, (strip.pixels.shape[1], strip.pixels.shape[0]))


def calibration_tiles(run: Run, card: Card, pictures: Iterable[Scannable]) -> list[np.ndarray]:
    """A seeded few of the inputs, (1, H, W, C) each, that the network gets when it scans `pictures`."""
    random, kept = np.random.default_rng(0), list[tuple[float, np.ndarray]]()

    def noting(images: np.ndarray) -> dict[str, np.ndarray]:
        kept.extend((random.random(), image[None].copy()) for image in images if image.min() < image.max())
        kept[:] = sorted(kept, key=lambda pair: pair[0])[:CALIBRATION_IMAGES]
        return run(images)

    for picture in pictures:
        scan(noting, [picture], card.framing, card.suppression_iou, least_score=1.0)
    if not kept:
        raise InputError("There is no image, or only blank ones, to calibrate int8 on. Give others with --source.")
    return [image for _, image in kept]


def some_of(items: Sequence[Item], count: int) -> list[Item]:
    """A seeded choice, in their order."""
    return [items[index] for index in sorted(np.random.default_rng(0).permutation(len(items))[:count])]
