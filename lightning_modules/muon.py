"""Muon (Jordan and others, 2024) for convolutions, with AdamW for everything else."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

QUINTIC = 3.4445, -4.7750, 2.0315
"""Five rounds of this Newton–Schulz polynomial bring every singular value near 1."""
ADAM_RMS = 0.3
"""Updates are scaled to about the size of Adam's, so that one learning rate serves both."""


class FusedAdamW(torch.optim.AdamW):
    def __init__(self, groups: list[dict[str, Any]], lr: float, betas: tuple[float, float]) -> None:
        super().__init__(groups, lr, betas, fused=True)
        # Mixed precision's scaler must unscale the gradients itself, or Lightning refuses to clip them.
        self._step_supports_amp_scaling = False


class Muon(FusedAdamW):
    """Groups marked `orthogonal` step along their orthogonalised momentum; the others are AdamW's.

    torch's Muon takes only matrices, and works in bfloat16, which most CPUs run ten times slower.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float, momentum: float) -> None:
        super().__init__(groups, lr, (momentum, 0.99))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        loss = None if closure is None else closure()
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            super().step()
        finally:
            self.param_groups = groups
        for group in groups:
            if group["orthogonal"]:
                self._orthogonal_step(group)
        return loss

    @torch.no_grad()
    def _orthogonal_step(self, group: dict[str, Any]) -> None:
        weights = [weight for weight in group["params"] if weight.grad is not None]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients, momenta = [weight.grad for weight in weights], [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - group["betas"][0])
        directions = torch._foreach_lerp(gradients, momenta, group["betas"][0])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])

        by_shape = defaultdict(list)
        for weight, direction in zip(weights, directions, strict=True):
            by_shape[weight.shape].append((weight, direction))
        for shape, pairs in by_shape.items():
            matrices = torch.stack([direction for _, direction in pairs]).flatten(2)
            size = group["lr"] * ADAM_RMS * math.sqrt(max(matrices.shape[1:]))
            for (weight, _), update in zip(pairs, orthogonalised(matrices), strict=True):
                weight.sub_(update.reshape(shape), alpha=size)


def orthogonalised(matrices: Tensor) -> Tensor:
    """(B, M, N) -> the same shape, with the same singular vectors and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = QUINTIC
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
