"""torchvision's feature pyramid, and the backbones of SSD and SSDlite."""

from collections import OrderedDict
from typing import Any

import timm
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.models import mobilenet_v3_large, vgg
from torchvision.models.detection.ssd import SSDFeatureExtractorVGG
from torchvision.models.detection.ssdlite import SSDLiteFeatureExtractorMobileNet
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelP6P7

from blocks.detection.parts import Pyramid
from blocks.layers.batch_norm import CoarseBatchNorm
from blocks.layers.normalise import Normalise
from blocks.pretrained import fetching, timm_weight_options

LAST_STRIDED_MOBILENET_BLOCK = 13


class FPN(Pyramid):
    """A top-down path of sums. Every level leaves with `width` channels; `extended` adds two coarser ones."""

    def __init__(self, source: Pyramid, width: int = 256, extended: bool = False) -> None:
        super().__init__()
        self.strides = [*source.strides, *(factor * source.strides[-1] for factor in (2, 4) if extended)]
        self.channels = [width] * len(self.strides)
        self.body = FeaturePyramidNetwork(source.channels, width, LastLevelP6P7(width, width) if extended else None)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return list(self.body(OrderedDict((str(index), level) for index, level in enumerate(features))).values())


class SsdBackbone(Pyramid):
    """VGG-16, or MobileNetV3-large if `lite`, and SSD's extra layers. Images -> six maps, each half the last.

    `weights` is True for timm's ImageNet classifier, a file that holds it, or False for none.
    """

    def __init__(self, in_channels: int = 3, weights: bool | str = False, lite: bool = False) -> None:
        super().__init__()
        self.channels = [672, 960, 512, 256, 256, 128] if lite else [512, 1024, 512, 256, 256, 256]
        self.strides = [(16 if lite else 8) * 2**level for level in range(6)]
        self.normalise = Normalise(in_channels, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        self.published = bool(weights)
        self.body = (_mobilenet if lite else _vgg)(in_channels, weights)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(self.normalise(images)).values())


def _vgg(in_channels: int, weights: bool | str) -> nn.Module:
    layers = vgg.make_layers(vgg.cfgs["D"])
    layers[0] = nn.Conv2d(in_channels, 64, 3, padding=1)
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            # Thirteen layers without batch norm do not learn from torch's default.
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    _take_weights(layers, "vgg16.tv_in1k", in_channels, weights)
    body: Any = SSDFeatureExtractorVGG(layers, highres=False)
    for block in body.extra[-2:]:
        # Unpadded, these two need an input of about 300 px.
        block[2].stride, block[2].padding = (2, 2), (1, 1)
    return body


def _mobilenet(in_channels: int, weights: bool | str) -> nn.Module:
    # Always the full tail. torchvision halves it when there are no weights, and a checkpoint must load either way.
    layers = mobilenet_v3_large(norm_layer=nn.BatchNorm2d).features
    layers[0][0] = nn.Conv2d(in_channels, 16, 3, 2, 1, bias=False)
    _take_weights(layers, "mobilenetv3_large_100.ra_in1k", in_channels, weights)
    return SSDLiteFeatureExtractorMobileNet(layers, LAST_STRIDED_MOBILENET_BLOCK, CoarseBatchNorm)


def _take_weights(layers: nn.Module, name: str, in_channels: int, weights: bool | str) -> None:
    """timm's classifier has the same tensors in the same order, under other names, and then those of its own head."""
    if weights:
        with fetching(name, weights):
            theirs = timm.create_model(name, in_chans=in_channels, **timm_weight_options(weights)).state_dict()
            layers.load_state_dict(dict(zip(layers.state_dict(), theirs.values(), strict=False)))
