"""best.ckpt and last.ckpt."""

import io
import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from callbacks.files import replacing
from lightning_modules.checkpoint import read_checkpoint

LONG_EPOCH = 300
BATCHES_PER_LOOK = 100
"""Asking all ranks for the time makes them wait, so it is not done at every step."""


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning's writer is not atomic across file systems and can swallow an error; its reader can run code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # Through memory, since torch reports a full disk as a RuntimeError about stream positions.
        content = io.BytesIO()
        torch.save(checkpoint, content)
        with replacing(Path(path)) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


class RunCheckpoints(Checkpoint):
    """Keeps the weights of the best validation, and the latest state to resume from.

    `ModelCheckpoint(monitor=..., save_last=True)` would leave last.ckpt at the best epoch.

    Args:
        folder: Where the two files go.
        config: Plain values to keep in them, from which the command line resumes the run.
        every_seconds: last.ckpt is written at the end of an epoch that validated, or once it is this old; and
            within an epoch once it is five minutes old.
    """

    def __init__(self, folder: Path | str, config: dict[str, Any] | None = None, every_seconds: float = 30.0) -> None:
        self.best_path, self.last_path = Path(folder) / "best.ckpt", Path(folder) / "last.ckpt"
        self.config, self.every_seconds = config or {}, every_seconds
        self.best_score = -math.inf
        self._saved_at, self._wanted = 0.0, True

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._saved_at = time.monotonic()
        # A run that goes on in another folder needs a best of its own.
        if not trainer.strategy.broadcast(self.best_path.exists()):
            self.best_score = -math.inf

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        self._wanted = True
        if (score := pl_module.evaluation.scores[pl_module.monitor]) >= self.best_score:
            self.best_score = score
            trainer.save_checkpoint(self.best_path, weights_only=True)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Only in a long epoch, since a run resumed from the middle of one does not repeat exactly.
        if (batch_idx + 1) % BATCHES_PER_LOOK == 0 and not trainer.is_last_batch:
            self._save_last(trainer, LONG_EPOCH)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._save_last(trainer, 0 if self._wanted else self.every_seconds)

    def _save_last(self, trainer: Trainer, least_age: float) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self._saved_at >= least_age):
            trainer.save_checkpoint(self.last_path, weights_only=False)
            self._saved_at, self._wanted = time.monotonic(), False

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score, "config": self.config}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]
