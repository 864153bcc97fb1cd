"""The labelled set that an export is scored on."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import datamodules
from datamodules.card import Card
from datamodules.geometry.scanning import Scannable, scan
from datamodules.geometry.search import Run
from datamodules.memory import Memory
from datamodules.sources.options import SourceOptions
from experiments.commands.export_tiles import CALIBRATION_IMAGES, some_of
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import Outcome, judge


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
        return map(self.data.load, some_of(self.data.records("train") or self.scored.records, CALIBRATION_IMAGES))

    def scores(self, runs: list[Run], finds_objects: bool) -> list[dict[str, float]]:
        """Of each, on the validation split, at the card's thresholds."""
        card, outcomes = self.card, [list[Outcome]() for _ in runs]
        for start in range(0, len(self.scored), self.data.batch_size):
            samples = self.scored.get(range(start, min(start + self.data.batch_size, len(self.scored))))
            for run, so_far in zip(runs, outcomes, strict=True):
                so_far += map(judge, samples, scan(run, samples, card.framing, card.suppression_iou))
        return [evaluate(card, each, finds_objects).scores for each in outcomes]
