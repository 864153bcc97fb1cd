"""best.ckpt and last.ckpt."""

import io
import logging
import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from callbacks.files import WriteError, replacing
from callbacks.signals import StopSignals
from lightning_modules.checkpoint import read_checkpoint

log = logging.getLogger("overflight")
SAVING_SHARE = 0.02
"""Of the run's time: a large network, or a slow disk, is saved less often."""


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

    `ModelCheckpoint(monitor=..., save_last=True)` would leave last.ckpt at the best epoch. On Ctrl-C or SIGTERM, to
    any rank, all ranks finish their step, last.ckpt is written, and SystemExit is raised.

    Args:
        folder: Where the two files go.
        config: Plain values to keep in them, from which the command line resumes the run.
        every_seconds: last.ckpt is written once it is this old, and after each validation.
    """

    def __init__(self, folder: Path | str, config: dict[str, Any] | None = None, every_seconds: float = 30.0) -> None:
        self.best_path, self.last_path = Path(folder) / "best.ckpt", Path(folder) / "last.ckpt"
        self.config, self.every_seconds = config or {}, every_seconds
        self.best_score = -math.inf
        self.signals = StopSignals()
        self._due_at, self._validated, self._ever_saved = math.inf, False, False

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._due_at = time.monotonic() + self.every_seconds
        self.signals.defer(speaks=trainer.is_global_zero)
        # A run that goes on in another folder needs a best of its own.
        if not trainer.strategy.broadcast(self.best_path.exists()):
            self.best_score = -math.inf

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not pl_module.is_candidate:
            return
        self._validated = not trainer.sanity_checking
        if (score := pl_module.evaluation.scores[pl_module.monitor]) >= self.best_score:
            self.best_score = score
            _save(trainer, self.best_path, weights_only=True)
        if trainer.sanity_checking:
            log.info("The starting weights score %s %.3f.", pl_module.monitor, score)

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        # Here all that belongs to the batch before is over, its validation too.
        if batch_idx % trainer.accumulate_grad_batches:  # No checkpoint holds gradients that are partly summed.
            return
        stop, due = _most(trainer, self.signals.number, time.monotonic() >= self._due_at)
        if stop or due or self._validated:
            self._save_last(trainer, is_final=bool(stop))
        if stop:
            self.signals.number = stop
            raise SystemExit(128 + stop)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._validated or not self._ever_saved:
            self._save_last(trainer, is_final=trainer.should_stop)

    def _save_last(self, trainer: Trainer, is_final: bool) -> None:
        started = time.monotonic()
        try:
            _save(trainer, self.last_path, weights_only=False)
        except WriteError as error:
            if is_final:
                raise
            if trainer.is_global_zero:
                log.warning("warning: %s\nTraining goes on, and tries again soon.", error)
        now = time.monotonic()
        self._due_at = now + max(self.every_seconds, (now - started) / SAVING_SHARE)
        self._validated, self._ever_saved = False, True

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.signals.end_deferral()

    on_exception = on_train_end

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score, "config": self.config}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]


def _most(trainer: Trainer, *values: int) -> list[int]:
    """The largest of each value over the ranks. A lone rank does not wait for its device."""
    if trainer.world_size == 1:
        return list(values)
    return trainer.strategy.reduce(torch.tensor(values, device=trainer.strategy.root_device), reduce_op="max").tolist()


def _save(trainer: Trainer, path: Path, weights_only: bool) -> None:
    """One rank writes. If it cannot, all raise."""
    failure = None
    try:
        trainer.save_checkpoint(path, weights_only=weights_only)
    except WriteError as error:
        failure = str(error)
        trainer.strategy.barrier()  # The others are waiting at the one that ends `save_checkpoint`.
    if failure := trainer.strategy.broadcast(failure):
        raise WriteError(failure)
