"""The images that an export is calibrated and scored on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import datamodules
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.scanning import Scannable, scan
from datamodules.geometry.search import Run
from datamodules.memory import Memory
from datamodules.sources.images import Picture, find_images
from datamodules.sources.options import SourceOptions
from experiments.inference.opening import open_image
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import Outcome, judge

CALIBRATION_IMAGES = 64
Item = TypeVar("Item")


class LabelledImages:
    """The checkpoint's own set, but for the options in `given`."""

    def __init__(self, card: Card, memory: Memory, given: dict[str, Any]) -> None:
        remembered = {field.name for field in fields(SourceOptions)} | {"demo_images"}
        options = {name: value for name, value in memory["data"].items() if name in remembered} | given
        self.card = card
        # Each image is read once, so none is cached.
        self.data = getattr(datamodules, f"{card.task.title()}DataModule")(cache_gb=0, **options)
        self.data.follow(card, memory, scoring=True)
        self.scored = self.data.samples(self.data.scored_split("val"))

    def pictures(self) -> Iterator[Scannable]:
        """Some of the training split, where there is one, so that the scores are of other images."""
        return map(self.data.load, _some(self.data.records("train") or self.scored.records, CALIBRATION_IMAGES))

    def scores(self, runs: list[Run], finds_objects: bool) -> list[dict[str, float]]:
        """Of each, on the validation split, at the card's thresholds."""
        card, outcomes = self.card, [list[Outcome]() for _ in runs]
        for start in range(0, len(self.scored), self.data.batch_size):
            samples = self.scored.get(range(start, min(start + self.data.batch_size, len(self.scored))))
            for run, so_far in zip(runs, outcomes, strict=True):
                so_far += map(judge, samples, scan(run, samples, card.framing, card.suppression_iou))
        return [evaluate(card, each, finds_objects).scores for each in outcomes]


def unlabelled_pictures(source: Path, card: Card) -> Iterator[Scannable]:
    """Some of the images under `source`, at the scale that `predict` would use. A scene gives a few of its strips."""
    paths, side = _some(find_images(source), CALIBRATION_IMAGES), card.framing.image_size
    for path in paths:
        image = open_image(path, card, None, None)
        height = image.size[1]
        tops = _some(range(0, max(height - side, 0) + 1, side), max(CALIBRATION_IMAGES // 8 // len(paths), 1))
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


def _some(items: Sequence[Item], count: int) -> list[Item]:
    """A seeded choice, in their order."""
    return [items[index] for index in sorted(np.random.default_rng(0).permutation(len(items))[:count])]
