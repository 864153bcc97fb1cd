"""An exponential moving average of the weights."""

import math
from functools import partial
from typing import Any, Literal

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from datamodules.errors import InputError


class EMA(Callback):
    """Validation, checkpoints and the module after `fit` have the averaged weights.

    The average starts when training does, after pruning and anchors, and its decay ramps up, so that the initial
    weights are soon forgotten however short the run.

    Args:
        decay: The most that an update keeps of the average. 0 turns averaging off.
        ramp: `quick` is min(decay, n / (n + 12)) after n updates; `yolo` is decay × (1 − exp(−n / 2000)).
    """

    def __init__(self, decay: float = 0.998, ramp: Literal["quick", "yolo"] = "quick") -> None:
        if not 0 <= decay < 1:
            raise InputError(f"--ema.decay is {decay}; give a value from 0 to below 1.")
        self.decay, self.ramp = decay, ramp
        self._live: dict[str, Tensor] = {}
        self._spare: dict[str, Tensor] = {}
        """The average, or the trained weights while the average is in the module."""
        self._swapped = False
        self._resumed: dict[str, Tensor] | None = None
        self._step = 0

    def decay_after(self, updates: int) -> float:
        if self.ramp == "yolo":
            return self.decay * (1 - math.exp(-updates / 2000))
        return min(self.decay, updates / (updates + 12))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.decay:
            return
        self._live = {name: tensor for name, tensor in pl_module.state_dict().items() if tensor.is_floating_point()}
        self._spare = {name: tensor.clone() for name, tensor in self._live.items()}
        self._step, self._swapped = trainer.global_step, False
        # Lightning has loaded the average into the module; training goes on from the weights kept here.
        for name, trained in (self._resumed or {}).items():
            self._live[name].copy_(trained)
        self._resumed = None
        # Not `on_save_checkpoint`, which Lightning skips when it saves weights only.
        # torch sets an attribute on the hook, which a bound method would refuse.
        self._hook = pl_module.register_state_dict_post_hook(partial(self._give_average))

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if self._live and trainer.global_step > self._step:
            self._step = trainer.global_step
            torch._foreach_lerp_(
                list(self._spare.values()), list(self._live.values()), 1 - self.decay_after(self._step)
            )

    def on_validation_start(self, *_: Any, **__: Any) -> None:
        self._swap()

    def on_validation_end(self, *_: Any, **__: Any) -> None:
        self._swap()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._live:
            self._swap()
            self._hook.remove()
        self._live = {}

    def on_exception(self, *_: Any, **__: Any) -> None:
        if self._swapped:
            self._swap()
        self.on_train_end()

    def _swap(self) -> None:
        self._swapped = not self._swapped
        for name, live in self._live.items():
            held = live.clone()
            live.copy_(self._spare[name])
            self._spare[name].copy_(held)

    def state_dict(self) -> dict[str, Any]:
        return {"trained": self._spare if self._swapped or not self._live else self._live} if self._spare else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed = state_dict["trained"]

    def _give_average(self, module: Any, state: dict[str, Tensor], prefix: str, metadata: Any) -> None:
        if not self._swapped:
            state.update({prefix + name: average for name, average in self._spare.items()})
