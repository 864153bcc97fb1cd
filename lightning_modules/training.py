"""The training step and its schedule, for any network."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from blocks.freezing import costly_layers
from blocks.network import Network, Targets
from datamodules.batches import Batch
from datamodules.errors import InputError
from lightning_modules.progress import progress_of
from lightning_modules.recipe import Plateau, Recipe

STEPS_PER_READING = 20
"""Losses stay on the device for this long, since reading one makes the host wait for a GPU."""


class DivergedError(InputError):
    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss turned NaN or infinite by step {step}, so training stopped. Earlier checkpoints are good.\n"
            "Lower --model.lr, or set --trainer.precision 32."
        )


class TrainingModule(LightningModule):
    """Minimises a network's loss by a recipe, and ends every fit with a validation."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.progress = 0.0
        """From 0 to 1 over the run, whichever of its limits is the nearest."""
        self.rate = 0.0
        self.losses: dict[str, float] = {}
        """The mean of each loss over the latest few steps."""
        self.seed = torch.initial_seed()
        self.plateau = Plateau()
        self._unread: list[dict[str, Tensor]] = []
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

    def on_train_epoch_start(self) -> None:
        # Lightning saves no random state and seeds all ranks alike.
        torch.manual_seed(
            np.random.SeedSequence([self.seed, self.global_rank, self.current_epoch]).generate_state(1)[0]
        )
        if self.recipe.summed_batch:
            batches = self.recipe.summed_batch / (self.trainer.train_dataloader.batch_size * self.trainer.world_size)  # type: ignore[union-attr]
            wanted = round(1 + (batches - 1) * self.recipe.warmth(self.global_step, self.progress))
            self.trainer.accumulate_grad_batches = max(wanted, 1)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.rate = self.recipe.set_rates(
            self.trainer.optimizers[0], self.global_step, self.progress, self.plateau.stalls
        )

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
        self.progress = progress_of(self.trainer, batch_idx + 1)
        ending = self.progress >= 1 or self.trainer.should_stop
        if ending or len(self._unread) >= STEPS_PER_READING or not self.losses or self.trainer.is_last_batch:
            self._read_losses()
        if ending:
            # Lightning validates on a stop, but only in an epoch that it would have validated anyway.
            self.trainer.should_stop, self.trainer.check_val_every_n_epoch = True, 1

    def _read_losses(self) -> None:
        means = torch.stack([torch.stack(list(step.values())) for step in self._unread]).mean(0).cpu()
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
        return {"progress": self.progress, "seed": self.seed, "plateau": asdict(self.plateau)}

    def load_schedule_state(self, state: dict[str, Any]) -> None:
        self.progress, self.seed, self.plateau = state["progress"], state["seed"], Plateau(**state["plateau"])

    def on_train_start(self) -> None:
        self.train()
        # The limits may have changed since the checkpoint, or this may be the module's second fit.
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.completed
        self.progress = progress_of(self.trainer, int(done % self.trainer.num_training_batches))
