"""Batch norm over all ranks."""

from lightning.pytorch.plugins import TorchSyncBatchNorm
from timm.layers import convert_sync_batchnorm
from torch import nn


class SyncNorm(TorchSyncBatchNorm):
    """Lightning's own plugin silently drops the activations that timm keeps inside its batch norms."""

    def apply(self, model: nn.Module) -> nn.Module:
        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        """The layers can stay, since in eval mode they exchange nothing."""
        return model
