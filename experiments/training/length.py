"""How long a run is, and when it validates, where the user does not say."""

import logging
import math

from jsonargparse import Namespace

from callbacks.pace import NEVER
from datamodules.base import TaskDataModule
from datamodules.errors import InputError

log = logging.getLogger("overflight")
EPOCHS, LEAST_STEPS, MOST_STEPS = 120, 1500, 30_000
DEMO_STEPS = 600
LIMITS = "max_epochs", "max_steps", "limit_train_batches", "limit_val_batches"


def set_length(trainer: Namespace, data: TaskDataModule, ranks: int) -> None:
    """Gives the Trainer's options a number of epochs, unless they have a limit."""
    for name in *LIMITS, "check_val_every_n_epoch", "val_check_interval":
        if trainer[name] == 0:
            raise InputError(
                f"--trainer.{name} is 0, but `fit` must train and validate. To only score, run `validate`."
            )
    if trainer.accumulate_grad_batches < 1:
        raise InputError(f"--trainer.accumulate_grad_batches is {trainer.accumulate_grad_batches}; give 1 or more.")
    if trainer.overfit_batches:  # Lightning would replace the sampler, which gives each picture its seed.
        raise InputError("--trainer.overfit_batches is not supported. For short epochs, give limit_train_batches.")
    if isinstance(trainer.max_time, str) and not trainer.max_time.strip("0:"):
        raise InputError(f"--trainer.max_time is {trainer.max_time}, so nothing would be trained.")
    if trainer.max_time is not None or any(
        limit not in (None, -1) for limit in (trainer.max_epochs, trainer.max_steps)
    ):
        return
    per_epoch = _batches_per_epoch(data, ranks)
    steps = DEMO_STEPS if data.source.root is None else min(max(EPOCHS * per_epoch, LEAST_STEPS), MOST_STEPS)
    trainer.max_epochs = math.ceil(steps / per_epoch)
    log.info(
        "No limit was given: training for %d epochs, %d steps. --trainer.max_time or --trainer.max_epochs sets one.",
        trainer.max_epochs,
        trainer.max_epochs * per_epoch,
    )


def epochs_between_validations(trainer: Namespace, data: TaskDataModule, ranks: int) -> int | None:
    """NEVER leaves it to `ValidationPace`; None counts `val_check_interval` in steps across epochs."""
    epochs, interval = trainer.check_val_every_n_epoch, trainer.val_check_interval
    if epochs is None:
        return NEVER if interval is None else 1 if isinstance(interval, float) else None
    if isinstance(interval, int) and interval > _batches_per_epoch(data, ranks):
        raise InputError(
            f"--trainer.val_check_interval {interval} is longer than an epoch. Leave out check_val_every_n_epoch."
        )
    return epochs


def _batches_per_epoch(data: TaskDataModule, ranks: int) -> int:
    return math.ceil(len(data.sampler()) / data.batch_size / ranks)
