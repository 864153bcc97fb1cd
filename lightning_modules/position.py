"""Putting a resumed Trainer exactly where its checkpoint was written.

Left alone, Lightning gives the first batches of an epoch again in place of the remaining ones. Its loader workers
prefetch the first epoch's order, and with `max_steps` it trains a spare batch and skips an epoch.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from lightning import Trainer
from torch.utils.data import DistributedSampler


def rewind_to_epoch_start(checkpoint: dict[str, Any]) -> int:
    """Sets the loop's counters to the start of the first unfinished epoch. Gives how many of its batches are done."""
    loop = checkpoint["loops"]["fit_loop"]
    epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
    epoch, done = epochs["current"]["processed"], batches["current"]["processed"]
    if epochs["current"]["started"] <= epoch:
        done = 0
    elif batches["is_last_batch"] and batches["current"]["ready"] == done:
        epoch, done = epoch + 1, 0
    for scope in "total", "current":
        epochs[scope] = dict.fromkeys(epochs[scope], epoch) | {"ready": epoch + 1}
    batches["total"] = dict.fromkeys(batches["total"], batches["total"]["processed"])
    batches["current"], batches["is_last_batch"] = dict.fromkeys(batches["current"], 0), False
    return done


def skip_batches(trainer: Trainer, done: int) -> None:
    """Moves on within the epoch that is about to start, without reading the batches that are left out."""
    # On more devices than before, an epoch has fewer batches.
    done = min(done, int(trainer.num_training_batches) - 1)
    loader: Any = trainer.train_dataloader
    loader.sampler.set_epoch(trainer.current_epoch)
    loader.batch_sampler.sampler = _Remainder(loader.sampler, done * loader.batch_size)
    trainer.fit_loop.epoch_loop.batch_progress.current.increment_by(done)
    iter(trainer.fit_loop._data_fetcher)  # type: ignore[arg-type]


class _Remainder:
    """A sampler without its first keys, in its present epoch only."""

    def __init__(self, sampler: DistributedSampler[Any], skipped: int) -> None:
        self.sampler, self.epoch, self.skipped = sampler, sampler.epoch, skipped

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Any]:
        return islice(self.sampler, self.skipped if self.sampler.epoch == self.epoch else 0, None)
