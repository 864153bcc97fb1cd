"""When to validate."""

from bisect import bisect
from typing import Any

from lightning import Callback, Trainer

MARKS = 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.94
"""Shares of the run: closer together near the end, where the best weights are likely to be."""
NEVER = 2**31


class ValidationPace(Callback):
    """Validates nine times a run. A small set's epoch takes seconds, and validating each would halve the steps."""

    def __init__(self) -> None:
        self._passed = 0

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        reached = bisect(MARKS, pl_module.progress)
        self._passed = min(self._passed, reached)  # A run that was lengthened has marks ahead of it again.
        trainer.check_val_every_n_epoch = 1 if reached > self._passed else NEVER

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        trainer.check_val_every_n_epoch = NEVER

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._passed = bisect(MARKS, pl_module.progress)

    def state_dict(self) -> dict[str, Any]:
        return {"passed": self._passed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._passed = state_dict["passed"]
