"""The labelled set that an export is scored on."""

from collections.abc import Iterator
from typing import Any

from datamodules.card import Card
from datamodules.geometry.scanning import Scannable, scan
from datamodules.geometry.search import Run
from experiments.commands.export_tiles import CALIBRATION_IMAGES, some_of
from experiments.commands.scored_set import scored_set
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import Outcome, judge


class LabelledImages:
    """The checkpoint's own set, but for the options in `given`."""

    def __init__(self, card: Card, checkpoint: dict[str, Any], given: dict[str, Any]) -> None:
        # Each image is read once, so none is cached.
        self.card, self.data = card, scored_set(checkpoint, card, given | {"cache_gb": 0})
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
