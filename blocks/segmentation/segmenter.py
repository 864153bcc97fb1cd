"""What the networks that give only a mask share."""

from abc import abstractmethod

from torch import Tensor

from blocks.network import Network, Targets
from blocks.segmentation.loss import mask_loss


class Segmenter(Network):
    """A subclass supplies the logits."""

    @abstractmethod
    def logits(self, images: Tensor) -> Tensor:
        """(B, C, H, W) from 0 to 255 -> (B, H, W)."""

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"mask": self.logits(images).float().sigmoid()}

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        return mask_loss(self.logits(images), targets)
