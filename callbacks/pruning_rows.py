"""The rows of a P sweep, and the choice among them."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from blocks.compression.cost import cost_of, latency_ms
from datamodules.errors import InputError
from lightning_modules.checkpoint import load_network

TOLERANCE = 0.01


@dataclass
class Row:
    """One trained network."""

    p: float
    depthwise: bool
    parameters: int
    megabytes: float
    gflops: float
    score: float
    checkpoint: Path | None = None
    latency_ms: float = math.nan
    """The sweep measures it from `checkpoint`. A row without one may bring its own."""

    @classmethod
    def of_checkpoint(cls, p: float, depthwise: bool, checkpoint: str | os.PathLike[str], score: float) -> Self:
        """Works out the costs."""
        network, card = load_network(checkpoint)
        cost = cost_of(network, card.pixels.channels, card.framing.image_size)
        return cls(p, depthwise, cost.parameters, cost.megabytes, cost.gflops, float(score), Path(checkpoint))

    def measure_latency(self) -> None:
        if self.checkpoint is not None:
            network, card = load_network(self.checkpoint)
            self.latency_ms = latency_ms(network, card.pixels.channels, card.framing.image_size)


def row_name(p: float, depthwise: bool) -> str:
    """As in the paper: P4, DS_P4."""
    return f"{'DS_' if depthwise else ''}P{p:g}"


@dataclass(frozen=True)
class Goal:
    """Which row to choose: the smallest whose score is near the best, among those within the budgets.

    Args:
        tolerance: How much score, on its scale of 0 to 1, a smaller network may lose. By default 0.01, or with a
            budget 0, which chooses the best that fits.
        max_latency_ms: A budget for one image's time on this machine's CPU.
        max_megabytes: A budget for the weights in float32.
    """

    tolerance: float | None = None
    max_latency_ms: float | None = None
    max_megabytes: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance <= 1:
            raise InputError(f"--tolerance is {self.tolerance:g}; give a loss of score from 0 to 1, such as 0.01.")
        for name, budget in ("max_latency_ms", self.max_latency_ms), ("max_megabytes", self.max_megabytes):
            if budget is not None and not budget > 0:
                raise InputError(f"--{name} is {budget:g}; give a value above 0.")

    def choose(self, rows: list[Row]) -> Row | None:
        """None if no row fits the budgets."""
        fitting = [row for row in rows if self._fits(row)]
        if not fitting:
            return None
        budgeted = self.max_latency_ms is not None or self.max_megabytes is not None
        tolerance = (0.0 if budgeted else TOLERANCE) if self.tolerance is None else self.tolerance
        best = max(row.score for row in fitting)
        # Rounded, because in floating point 0.80 − 0.79 is more than 0.01.
        near = [row for row in fitting if round(best - row.score, 9) <= tolerance]
        return min(near, key=lambda row: (row.parameters, -row.score))

    def _fits(self, row: Row) -> bool:
        costs = (row.latency_ms, self.max_latency_ms), (row.megabytes, self.max_megabytes)
        return all(budget is None or cost <= budget for cost, budget in costs)
