"""YOLOv4's backbone."""

from typing import Any

import timm
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from blocks.detection.parts import Pyramid
from blocks.errors import NetworkError
from blocks.layers.conv import Activation, Conv
from blocks.layers.csp import Bottleneck, CrossStage
from blocks.layers.normalise import Normalise
from blocks.pretrained import fetching, timm_weight_options

CLASSIFIER = "cspdarknet53.ra_in1k"
PUBLISHED_STEM = 32
DEPTHS = (1, 2, 8, 8, 4)


class CspDarknet(Pyramid):
    """CSPDarknet53 with Mish. Images -> 8, 16 and 32 × `stem` channels at strides 8, 16 and 32.

    `weights` is True for timm's ImageNet classifier, a file that holds it, or False for none. That classifier was
    trained with LeakyReLU, so it is only a start. At another `stem` nothing is published, and True starts from scratch.
    """

    def __init__(
        self,
        in_channels: int = 3,
        weights: bool | str = False,
        stem: int = PUBLISHED_STEM,
        activation: Activation = nn.Mish,
    ) -> None:
        super().__init__()
        self.channels, self.strides = [8 * stem, 16 * stem, 32 * stem], [8, 16, 32]
        self.normalise = Normalise(in_channels, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        self.stem = Conv(in_channels, stem, 3, 1, activation)
        self.stages = nn.ModuleList(
            _stage(stem * 2 ** (index + 1), depth, index == 0, activation) for index, depth in enumerate(DEPTHS)
        )
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eps = 1e-5  # The classifier's. A state dict does not carry it, so it cannot vary with `weights`.
        if stem != PUBLISHED_STEM and isinstance(weights, str):
            raise NetworkError(f"{weights} cannot start a CSPDarknet53 of another width. Leave out width, or the file.")
        self.published = stem == PUBLISHED_STEM and bool(weights)
        if self.published:
            with fetching(CLASSIFIER, weights):
                self._take_weights(timm.create_model(CLASSIFIER, in_chans=in_channels, **timm_weight_options(weights)))

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [self.stem(self.normalise(images))]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[-3:]

    def _take_weights(self, classifier: Any) -> None:
        _copy(classifier.stem.conv1, self.stem)
        stages: Any = self.stages
        for theirs, (shrink, cross) in zip(classifier.stages, stages, strict=True):
            # timm has one 1×1 for both branches, with the bypass first.
            half = theirs.expand_chs // 2
            _copy(theirs.conv_down, shrink)
            _copy(theirs.conv_exp, cross.bypass, slice(half))
            _copy(theirs.conv_exp, cross.enter, slice(half, None))
            for their_unit, unit in zip(theirs.blocks, cross.body[:-1], strict=True):
                _copy(their_unit.conv1, unit.reduce)
                _copy(their_unit.conv2, unit.mix)
            _copy(theirs.conv_transition_b, cross.body[-1])
            _copy(theirs.conv_transition, cross.join)


def _stage(width: int, depth: int, first: bool, activation: Activation) -> nn.Sequential:
    half = width // 2
    branch = width if first else half
    body: list[nn.Module] = [Bottleneck(branch, half, activation=activation) for _ in range(depth)]
    body.append(Conv(branch, branch, activation=activation))
    return nn.Sequential(Conv(half, width, 3, 2, activation), CrossStage(width, width, branch, body, activation))


def _copy(theirs: Any, ours: Conv, channels: slice = slice(None)) -> None:
    for source, target in ((theirs.conv, ours[0]), (theirs.bn, ours[1])):
        state = source.state_dict()
        target.load_state_dict({name: value[channels] if value.ndim else value for name, value in state.items()})
