"""The run's losses and scores over time."""

import csv
import logging
import time
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer

from callbacks.files import WriteError, replacing

log = logging.getLogger("overflight")
ROWS = 200
"""About this many rows of losses, however long the run."""


class History(Callback):
    """Keeps the rows, in the checkpoint too, so that a resumed run has one history; writes them to `path`."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.rows: list[dict[str, float]] = []
        self.seconds = 0.0
        self._started = self._noted_at = 0.0
        self._noted_losses: dict[str, float] = {}

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._started = time.monotonic() - self.seconds

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        self.seconds = time.monotonic() - self._started
        if (
            pl_module.losses
            and pl_module.losses is not self._noted_losses
            and abs(pl_module.progress - self._noted_at) >= 1 / ROWS
        ):
            self._note(trainer, pl_module, {})

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not pl_module.is_candidate:
            return
        has_trained = not trainer.sanity_checking
        if has_trained:
            self.seconds = time.monotonic() - self._started
        self._note(trainer, pl_module, {f"val_{name}": score for name, score in pl_module.evaluation.scores.items()})
        if has_trained and trainer.is_global_zero:
            self._write()

    def _write(self) -> None:
        try:
            with replacing(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                table = csv.DictWriter(file, list({name: None for row in self.rows for name in row}))
                table.writeheader()
                table.writerows(self.rows)
        except WriteError as error:  # Open in Excel, perhaps. The rows are safe in last.ckpt and the report.
            log.warning("%s\nTraining goes on, and tries again at the next validation.", error)

    def _note(self, trainer: Trainer, module: Any, scores: dict[str, float]) -> None:
        self._noted_at, self._noted_losses = module.progress, module.losses
        row = {"step": trainer.global_step, "epoch": trainer.current_epoch, "seconds": round(self.seconds, 2)}
        self.rows.append(row | {"lr": module.rate} | module.losses | scores)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.seconds = state_dict["rows"], state_dict["seconds"]
