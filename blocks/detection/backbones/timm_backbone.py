"""Any timm classifier as a backbone."""

from collections.abc import Sequence
from typing import Any

import timm
from timm.layers import DropPath
from torch import Tensor

from blocks.detection.parts import Pyramid
from blocks.errors import NetworkError
from blocks.layers.normalise import Normalise
from blocks.pretrained import fetching, timm_weight_options


class TimmBackbone(Pyramid):
    """Images -> the classifier's last feature map at each of `strides`.

    `weights` is True for the published weights, a file that holds them, or False for none.
    """

    body: Any
    normalise: Any

    def __init__(
        self,
        name: str,
        in_channels: int = 3,
        weights: bool | str = False,
        strides: Sequence[int] = (8, 16, 32),
        **timm_options: Any,
    ) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise NetworkError(f"timm has no backbone named {name!r}. timm.list_models() gives the names.")
        with fetching(name, weights):
            self.body = timm.create_model(
                name, features_only=True, in_chans=in_channels, **timm_weight_options(weights), **timm_options
            )
        _drop_classifier_widening(self.body)
        offered = {stride: tap for tap, stride in enumerate(self.body.feature_info.reduction())}
        if not set(strides) <= set(offered):
            raise NetworkError(f"{name} has feature maps at strides {list(offered)}; {list(strides)} are needed.")
        self.taps = [offered[stride] for stride in strides]
        self.channels = [self.body.feature_info.channels()[tap] for tap in self.taps]
        self.strides, self.published = list(strides), bool(weights)
        self.normalise = Normalise(in_channels, self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"])

    def skip_blocks(self, probability: float) -> None:
        """Stochastic depth, in the residual blocks of timm's mobile networks."""
        for block in list(self.body.modules()):
            if getattr(block, "has_skip", False) and hasattr(block, "drop_path"):
                block.drop_path = DropPath(probability)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.body(self.normalise(images))
        return [features[tap] for tap in self.taps]


def _drop_classifier_widening(body: Any) -> None:
    """MobileNets end in a 1×1 that widens sixfold or more for the classifier. A neck would only narrow it again."""
    stages = getattr(body, "blocks", None)
    if stages is None or type(stages[-1][0]).__name__ != "ConvBnAct" or len(stages[-1]) != 1:
        return
    body.feature_info.info[-1]["num_chs"] = stages[-1][0].conv.in_channels
    del stages[-1][0]
