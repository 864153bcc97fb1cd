"""Precision and recall at every threshold, and the choice of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lightning_modules.scoring.matching import RIGHT, UNCOUNTED, Outcome


@dataclass(eq=False)
class Curve:
    """Running counts over the whole set and all classes, as the threshold falls."""

    thresholds: np.ndarray
    right: np.ndarray
    claimed: np.ndarray
    true: int

    @classmethod
    def of_objects(cls, outcomes: Sequence[Outcome]) -> Self:
        scores = np.concatenate([outcome.found.scores for outcome in outcomes])
        verdicts = np.concatenate([outcome.verdicts for outcome in outcomes])
        levels, level_of = np.unique(-scores[verdicts != UNCOUNTED], return_inverse=True)
        right = np.bincount(level_of, verdicts[verdicts != UNCOUNTED] == RIGHT).cumsum()
        true = sum(int((~outcome.truths.ignored).sum()) for outcome in outcomes)
        return cls(-levels, right, np.bincount(level_of).cumsum(), true)

    @classmethod
    def of_pixels(cls, counts: np.ndarray) -> Self:
        """From (2, 256) counts of background and object pixels by level. Level 0 is never claimed."""
        wrong, right = counts[:, :0:-1].cumsum(1)
        return cls(np.arange(255, 0, -1) / 256, right, right + wrong, int(counts[1].sum()))

    @property
    def precision(self) -> np.ndarray:
        return self.right / np.maximum(self.claimed, 1)

    @property
    def recall(self) -> np.ndarray:
        return self.right / max(self.true, 1)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.right / np.maximum(self.claimed + self.true, 1)

    def counts_at(self, threshold: float) -> tuple[int, int]:
        """Right and claimed."""
        passing = int((self.thresholds >= threshold).sum())
        return (int(self.right[passing - 1]), int(self.claimed[passing - 1])) if passing else (0, 0)

    def rates_at(self, threshold: float) -> dict[str, float]:
        right, claimed = self.counts_at(threshold)
        return {
            "precision": right / max(claimed, 1),
            "recall": right / max(self.true, 1),
            "f1": 2 * right / max(claimed + self.true, 1),
        }

    def choose(self, min_recall: float | None = None) -> float:
        """The threshold of the best F1, or the highest that reaches `min_recall` or else the most recall there is."""
        if not self.right.any():
            return 0.5
        if min_recall is None:
            best = int(self.f1.argmax())
            # Midway to the next score gives the same result here, and the most room on other images.
            return float(self.thresholds[best : best + 2].mean())
        best = int((self.recall >= min(min_recall, self.recall[-1])).argmax())
        # A little room, since a score's last digits differ between devices.
        below = self.thresholds[best + 1] if best + 1 < len(self.thresholds) else 0
        return float(self.thresholds[best] - min(1e-4, (self.thresholds[best] - below) / 2))
