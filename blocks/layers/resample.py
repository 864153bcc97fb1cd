"""Bringing one feature map to the size of another."""

import torch
from torch import Tensor
from torch.nn import functional as F


def resized_like(features: Tensor, other: Tensor) -> Tensor:
    """(B, C, h, w) -> (B, C, H, W), the size of `other`, by nearest neighbour."""
    return F.interpolate(features, size=other.shape[-2:], mode="nearest")


def joined(coarse: Tensor, fine: Tensor) -> Tensor:
    """(B, C, h, w) and (B, D, H, W) -> (B, C + D, H, W)."""
    return torch.cat([resized_like(coarse, fine), fine], 1)
