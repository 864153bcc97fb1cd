"""How long a run is when the user does not say."""

import logging
import math

from jsonargparse import Namespace

from datamodules.base import TaskDataModule
from datamodules.errors import InputError

log = logging.getLogger("overflight")
EPOCHS, LEAST_STEPS, MOST_STEPS = 120, 1500, 30_000
DEMO_STEPS = 600


def set_length(trainer: Namespace, data: TaskDataModule, ranks: int) -> None:
    """Gives the Trainer's options a number of epochs, unless they have a limit."""
    limits = {"max_epochs": trainer.max_epochs, "max_steps": trainer.max_steps}
    for name, limit in limits.items():
        if limit == 0:
            raise InputError(f"--trainer.{name} is 0, so nothing would be trained. To score a model, run `validate`.")
    if trainer.max_time is not None or any(limit not in (None, -1) for limit in limits.values()):
        return
    per_epoch = math.ceil(len(data.sampler()) / data.batch_size / ranks)
    steps = DEMO_STEPS if data.source.root is None else min(max(EPOCHS * per_epoch, LEAST_STEPS), MOST_STEPS)
    trainer.max_epochs = math.ceil(steps / per_epoch)
    log.info(
        "No limit was given: training for %d epochs, %d steps. --trainer.max_time or --trainer.max_epochs sets one.",
        trainer.max_epochs,
        trainer.max_epochs * per_epoch,
    )
