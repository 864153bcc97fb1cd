"""The backbones of the default and the large network."""

import torch
from torch import Tensor, nn

from blocks.detection.backbones.timm_backbone import TimmBackbone

MOBILENET = "mobilenetv3_small_100.lamb_in1k"
SHORTENED = {"short_mobilenet": MOBILENET, "short_mobilenet_large": "mobilenetv3_large_100.ra_in1k"}


class ShortMobileNet(TimmBackbone):
    """A MobileNetV3 without its last two blocks, which hold over half of its weights and find no more objects.

    Its first layers do the input's scaling too, which saves a pass over the largest map. They cannot do the centring:
    padding would turn from grey to black.
    """

    def __init__(self, name: str, in_channels: int, weights: bool | str, strides: tuple[int, ...]) -> None:
        super().__init__(SHORTENED[name], in_channels, weights, strides)
        del self.body.blocks[-2][1:]  # The stage after, the classifier's widening, is already empty.
        _absorb(self.normalise.gain, self.body.conv_stem, self.body.bn1)
        self.normalise = _Centre(-self.normalise.offset / self.normalise.gain)


class _Centre(nn.Module):
    mean: Tensor

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)

    def forward(self, images: Tensor) -> Tensor:
        return images - self.mean


@torch.no_grad()
def _absorb(gains: Tensor, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """Makes the pair act as if each input channel had been multiplied by its gain.

    The batch norm takes the common part, so that the weights keep their size and a learning rate means what it did.
    """
    assert norm.running_mean is not None and norm.running_var is not None
    common = gains.mean()
    convolution.weight.mul_(gains / common)
    norm.running_mean.div_(common)
    norm.running_var.add_(norm.eps).div_(common**2).sub_(norm.eps)
