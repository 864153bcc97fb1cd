"""The one detector: every network of boxes that we build is an arrangement of it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout2d

from blocks.detection.parts import Head, Pyramid
from blocks.network import Network, Targets


class Detector(Network):
    """Backbone, neck and head in a row. In training, `dropout` of the backbone's channels are left out."""

    finds_objects = True

    def __init__(self, backbone: Pyramid, neck: Pyramid, head: Head, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.backbone, self.neck, self.head = backbone, neck, head

    def features(self, images: Tensor) -> list[Tensor]:
        features = self.backbone(images)
        if self.training and self.dropout:
            features = [dropout2d(level, self.dropout) for level in features]
        return self.neck(features)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.decode(self.features(images))

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        return self.feature_loss(self.features(images), targets)

    def decode(self, features: list[Tensor]) -> dict[str, Tensor]:
        raw = self._raw(features)
        with torch.autocast(raw[0].device.type, enabled=False):
            boxes, scores = self.head.decode(raw)
        return {"boxes": boxes, "scores": scores}

    def feature_loss(self, features: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        raw = self._raw(features)
        with torch.autocast(raw[0].device.type, enabled=False):
            return self.head.loss(raw, targets)

    def output_layers(self) -> list[nn.Module]:
        return self.head.output_layers()

    def _raw(self, features: list[Tensor]) -> list[Tensor]:
        # Half precision would round coordinates and overflow sums.
        return [level.float() for level in self.head(features)]
