"""The one value that every schedule reads."""

from lightning import Trainer
from lightning.pytorch.callbacks import Timer


def timer_of(trainer: Trainer) -> Timer | None:
    return next((callback for callback in trainer.callbacks if isinstance(callback, Timer)), None)  # type: ignore[attr-defined]


def progress_of(trainer: Trainer, batches_done: int) -> float:
    """From 0 to 1: how near the run is to the nearest of its limits, after so many batches of this epoch.

    The same on all ranks, each of which must call it. With no limit at all it stays 0.
    """
    shares = [0.0]
    if trainer.max_steps > 0:
        shares.append(trainer.global_step / trainer.max_steps)
    if trainer.max_epochs is not None and trainer.max_epochs > 0:
        shares.append((trainer.current_epoch + batches_done / trainer.num_training_batches) / trainer.max_epochs)
    timer = timer_of(trainer)
    if timer is not None and (remaining := timer.time_remaining()) is not None:
        elapsed = timer.time_elapsed()
        shares.append(trainer.strategy.broadcast(elapsed / max(elapsed + remaining, 1e-9)))
    return min(max(shares), 1.0)
