"""Batch norm for maps so coarse that a batch of one leaves a single value."""

from torch import Tensor, nn
from torch.nn import functional as F


class CoarseBatchNorm(nn.BatchNorm2d):
    """Uses its running statistics on a (1, C, 1, 1) input, which has no variance and which torch would refuse."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training and features.numel() == features.shape[1]:
            # Copies: the backward pass keeps them, and the next batch updates the originals in place.
            mean, variance = (self.get_buffer(name).clone() for name in ("running_mean", "running_var"))
            return F.batch_norm(features, mean, variance, self.weight, self.bias, eps=self.eps)
        return super().forward(features)
