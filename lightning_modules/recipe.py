"""The optimiser and its schedule."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import torch
from timm.optim import param_groups_weight_decay
from torch import nn

from blocks.freezing import backbone_of
from blocks.network import Network
from datamodules.errors import InputError
from lightning_modules.muon import FusedAdamW, Muon

Schedule = Literal["cosine", "linear", "steps", "plateau"]
FROM_SCRATCH: dict[str, Any] = {"backbone_lr": 1.0, "freeze": False}
LONGEST_WARMUP = 0.2
"""As a share of the run: a short run must not spend itself warming up."""


@dataclass(frozen=True)
class Recipe:
    """How weights are updated. Every schedule is a function of the run's progress, from 0 to 1.

    Args:
        optimizer: `muon` orthogonalises the convolutions' updates and leaves the rest to AdamW. `sgd` is Nesterov's.
        lr: The peak learning rate.
        backbone_lr: The backbone's rate as a share of that. By default 1, or the task's own for a pretrained one.
        freeze: Leave the backbone's early and depthwise layers as they are, which makes a CPU's step much cheaper.
            By default only where the backbone is pretrained and the task gains from it.
        momentum: SGD's and Muon's momentum, and Adam's first beta.
        weight_decay: On weights, not on biases or norms.
        schedule: `steps` divides the rate by ten at 80% and at 90%; `plateau` whenever the monitored score stalls.
        final_lr: Where `cosine` and `linear` end, as a share of the peak.
        plateau_epochs: How long a stall lasts.
        warmup_steps: The least length of the warm-up in steps. It never takes more than a fifth of the run.
        warmup_share: Its least length as a share of the run.
        warmup_power: 1 is linear; Darknet uses 4.
        warmup_bias_lr: Biases start at this rate and move to the common one, as in YOLOv5.
        warmup_momentum: SGD's momentum starts here.
        summed_batch: Sum gradients over about this many images for a step, as YOLOv5 does.
        clip_norm: The gradient's largest norm, unless the Trainer is given one.
    """

    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    lr: float = 0.003
    backbone_lr: float | None = None
    freeze: bool | None = None
    momentum: float = 0.9
    weight_decay: float = 0.1
    schedule: Schedule = "cosine"
    final_lr: float = 0.02
    plateau_epochs: int = 20
    warmup_steps: int = 50
    warmup_share: float = 0.0
    warmup_power: float = 1.0
    warmup_bias_lr: float | None = None
    warmup_momentum: float | None = None
    summed_batch: int | None = None
    clip_norm: float | None = 10.0

    def __post_init__(self) -> None:
        if not self.lr > 0:
            raise InputError(f"--model.lr is {self.lr}; give a rate above 0, such as 0.003.")
        if not 0 < self.momentum < 1:
            raise InputError(f"--model.momentum is {self.momentum}; give a value between 0 and 1, such as 0.9.")
        for name in (
            "backbone_lr",
            "weight_decay",
            "final_lr",
            "warmup_steps",
            "warmup_share",
            "summed_batch",
            "clip_norm",
        ):
            if (getattr(self, name) or 0) < 0:
                raise InputError(f"--model.{name} is {getattr(self, name)}; give 0 or more.")

    def settled(self, usual: dict[str, Any]) -> Self:
        """With the options that were left open taken from `usual`."""
        return replace(self, **{name: value for name, value in usual.items() if getattr(self, name) is None})

    def optimizer_for(self, network: Network) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = param_groups_weight_decay(network, self.weight_decay)
        groups = _divided(groups, set(backbone_of(network).parameters()), "backbone")
        biases = {parameter for name, parameter in network.named_parameters() if name.endswith("bias")}
        groups = _divided(groups, biases, "biases")
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, self.lr, self.momentum, nesterov=True)
        if self.optimizer == "adamw":
            return FusedAdamW(groups, self.lr, (self.momentum, 0.999))
        dense = {layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.groups == 1}
        dense -= {parameter for layer in network.output_layers() for parameter in layer.parameters()}
        return Muon(_divided(groups, dense, "orthogonal"), self.lr, self.momentum)

    def warmth(self, step: int, progress: float) -> float:
        """From 0 to 1 over the warm-up."""
        by_share = progress / self.warmup_share if self.warmup_share else 1.0
        return min(max(min((step + 1) / max(self.warmup_steps, 1), by_share), progress / LONGEST_WARMUP), 1.0)

    def decay(self, progress: float, stalls: int) -> float:
        if self.schedule == "steps":
            return 0.1 ** ((progress >= 0.8) + (progress >= 0.9))
        if self.schedule == "plateau":
            return 0.1**stalls
        left = 1 - progress if self.schedule == "linear" else (1 + math.cos(math.pi * progress)) / 2
        return self.final_lr + (1 - self.final_lr) * left

    def set_rates(self, optimizer: torch.optim.Optimizer, step: int, progress: float, stalls: int) -> float:
        """Gives the weights' rate."""
        rate, warmth = self.lr * self.decay(progress, stalls), self.warmth(step, progress) ** self.warmup_power
        for group in optimizer.param_groups:
            start = (self.warmup_bias_lr or 0.0) if group["biases"] else 0.0
            share = self.backbone_lr if group["backbone"] and self.backbone_lr is not None else 1.0
            group["lr"] = share * (start + (rate - start) * warmth)
            if self.warmup_momentum is not None and self.optimizer == "sgd":
                group["momentum"] = self.warmup_momentum + (self.momentum - self.warmup_momentum) * warmth
        return rate * warmth


def _divided(groups: list[dict[str, Any]], members: set[Any], mark: str) -> list[dict[str, Any]]:
    halves = (
        group | {"params": [each for each in group["params"] if (each in members) == inside], mark: inside}
        for group in groups
        for inside in (False, True)
    )
    return [half for half in halves if half["params"]]


@dataclass
class Plateau:
    """Counts the times that a score has not improved for a while. Torch's own needs a validation every epoch."""

    best: float = -1.0
    since: int = 0
    stalls: int = 0

    def observe(self, score: float, epoch: int, patience: int) -> None:
        if score > self.best:
            self.best, self.since = score, epoch
        elif epoch - self.since >= patience:
            self.stalls, self.since = self.stalls + 1, epoch
