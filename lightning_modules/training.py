"""The training step and its schedule, for any network."""

from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from blocks.freezing import costly_layers
from blocks.network import Network, Targets
from datamodules.batches import Batch
from datamodules.errors import InputError
from lightning_modules.position import rewind_to_epoch_start, skip_batches
from lightning_modules.progress import progress_of
from lightning_modules.recipe import Plateau, Recipe

STEPS_PER_READING = 20
"""Losses stay on the device for this long, since reading one makes the host wait for a GPU."""
MOST_SCALED_RANKS = 8
"""The rate grows no further: too high a rate costs the run, and too low a one only time."""


class DivergedError(InputError):
    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss turned NaN or infinite by step {step}, so training stopped. Earlier checkpoints are good.\n"
            "Lower --model.lr, or set --trainer.precision 32."
        )


class TrainingModule(LightningModule):
    """Minimises a network's loss by a recipe, and ends every fit with a validation."""

    def __init__(self, network: Network, recipe: Recipe, scale_lr: bool = True) -> None:
        super().__init__()
        self.network, self.recipe, self.scale_lr = network, recipe, scale_lr
        self.progress = 0.0
        """From 0 to 1 over the run, whichever of its limits is the nearest."""
        self.rate = 0.0
        self.losses: dict[str, float] = {}
        """The mean of each loss over the latest few steps."""
        self.seed = torch.initial_seed()
        self.plateau = Plateau()
        self._unread: list[dict[str, Tensor]] = []
        self._resumed_batches: int | None = None
        self._summed_batches = 1
        self._frozen: list[str] = []
        """By name, since synchronised batch norm replaces the layers."""

    def apply_freeze(self, channels: int) -> None:
        for name in self._frozen:
            self.network.get_submodule(name).requires_grad_(True)
        layers = costly_layers(self.network, channels) if self.recipe.freeze else []
        self._frozen = [name for name, layer in self.network.named_modules() if layer in layers]
        for layer in layers:
            layer.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self._frozen:
            self.network.get_submodule(name).eval()  # or its batch norm would go on changing
        return self

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """(B, C, H, W) from 0 to 255 -> decoded outputs, before suppression."""
        return self.network(images)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.recipe.optimizer_for(self.network)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val is not None:
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)
        elif self.recipe.clip_norm:
            self.clip_gradients(optimizer, self.recipe.clip_norm, "norm")

    def lr_factor(self, ranks: int) -> float:
        """What the rate is multiplied by when each of so many ranks adds a batch of its own to a step."""
        if not self.scale_lr or self.recipe.summed_batch:
            return 1.0
        return min(ranks, MOST_SCALED_RANKS) ** (1.0 if self.recipe.optimizer == "sgd" else 0.5)

    def on_train_epoch_start(self) -> None:
        self._reseed(self._batches_done)
        if not self.recipe.summed_batch:
            return
        if not self._batches_done:  # or it is a resumed epoch, which keeps the count that it began with
            batches = self.recipe.summed_batch / (self.trainer.train_dataloader.batch_size * self.trainer.world_size)  # type: ignore[union-attr]
            self._summed_batches = round(1 + (batches - 1) * self.recipe.warmth(self.global_step, self.progress))
        self.trainer.accumulate_grad_batches = max(self._summed_batches, 1)

    def _reseed(self, batch_idx: int) -> None:
        """Lightning saves no random state and seeds all ranks alike. Augmentation and dropout follow this."""
        place = self.seed, self.global_rank, self.current_epoch, batch_idx
        torch.manual_seed(np.random.SeedSequence(place).generate_state(1)[0])

    @property
    def _batches_done(self) -> int:
        """Of this epoch. Lightning clears its count only after `on_train_epoch_start`."""
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.completed
        return int(done % self.trainer.num_training_batches)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        recipe = replace(self.recipe, lr=self.recipe.lr * self.lr_factor(self.trainer.world_size))
        self.rate = recipe.set_rates(self.trainer.optimizers[0], self.global_step, self.progress, self.plateau.stalls)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        targets = Targets(batch.boxes, batch.labels, batch.present, batch.ignored, batch.valid, batch.masks)
        losses = self.network.loss(batch.images, targets)
        total = torch.stack(list(losses.values())).sum()
        self._unread.append({"loss": total.detach()} | {f"{name}_loss": loss.detach() for name, loss in losses.items()})
        if self.recipe.summed_batch:
            # Lightning averages over accumulated batches, and DDP over ranks.
            return total * (self.trainer.accumulate_grad_batches * self.trainer.world_size)
        return total

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self._reseed(batch_idx + 1)
        self.progress = progress_of(self.trainer, batch_idx + 1)
        ending = self.progress >= 1 or self.trainer.should_stop
        if ending or len(self._unread) >= STEPS_PER_READING or not self.losses or self.trainer.is_last_batch:
            self._read_losses()
        if ending:
            # Lightning validates on a stop, but only in an epoch that it would have validated anyway.
            self.trainer.should_stop, self.trainer.check_val_every_n_epoch = True, 1

    def _read_losses(self) -> None:
        means = torch.stack([torch.stack(list(step.values())) for step in self._unread]).mean(0)
        # Over all ranks, so that they stop together.
        means = self.trainer.strategy.reduce(means).cpu()
        if not means.isfinite().all():
            raise DivergedError(self.global_step)
        self.losses = dict(zip(self._unread[0], means.tolist(), strict=True))
        self._unread.clear()
        if self.trainer.is_global_zero:
            for logger in self.loggers:
                values = {f"train/{name}": loss for name, loss in self.losses.items()}
                logger.log_metrics(values | {"lr": self.rate}, self.global_step)

    def refuse_if_diverged(self) -> None:
        """A step can spoil the weights before any loss shows it."""
        weights = [tensor.detach() for tensor in self.network.state_dict().values() if tensor.is_floating_point()]
        if not torch.nn.utils.get_total_norm(weights).isfinite():
            raise DivergedError(self.global_step)

    def schedule_state(self) -> dict[str, Any]:
        state = {"progress": self.progress, "seed": self.seed, "plateau": asdict(self.plateau)}
        return state | {"summed_batches": self._summed_batches}

    def load_schedule_state(self, state: dict[str, Any]) -> None:
        self.progress, self.seed, self.plateau = state["progress"], state["seed"], Plateau(**state["plateau"])
        self._summed_batches = state.get("summed_batches", 1)

    def resume_from(self, checkpoint: dict[str, Any]) -> None:
        """For a checkpoint that the Trainer is about to go on from."""
        self._resumed_batches = rewind_to_epoch_start(checkpoint)

    def on_train_start(self) -> None:
        self.train()
        if self._resumed_batches is not None:
            skip_batches(self.trainer, self._resumed_batches)
            self._resumed_batches = None
        # The limits may have changed since the checkpoint, or this may be the module's second fit.
        self.progress = progress_of(self.trainer, self._batches_done)
