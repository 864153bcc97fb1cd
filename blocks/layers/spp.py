"""Spatial pyramid pooling: a wide view at no cost in weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class PyramidPooling(nn.Module):
    """The input beside its 5×5, 9×9 and 13×13 maxima. (B, C, H, W) -> (B, 4C, H, W)

    Chained 5×5 pools give exactly the wider ones, sooner, so this serves as YOLOv4's SPP and YOLOv5's SPPF.
    """

    def forward(self, features: Tensor) -> Tensor:
        pooled = [features]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return torch.cat(pooled, 1)
