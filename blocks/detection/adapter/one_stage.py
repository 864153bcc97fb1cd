"""The heads of RetinaNet, SSD and SSDlite."""

from abc import abstractmethod
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection import RetinaNet, ssd, ssdlite
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.ops import box_iou

from blocks.detection.adapter.head import TorchvisionHead, absent_backbone, centred_on_background, listed_objects, moved
from blocks.detection.parts import Pyramid
from blocks.layers.batch_norm import CoarseBatchNorm
from blocks.network import Targets

CERTAIN = 50.0
"""A logit whose loss, when it is right, is zero in float32."""


class OneStageHead(TorchvisionHead):
    """Feature maps -> logits (B, A, K), deltas (B, A, 4), anchors (A, 4), and an empty tensor of the image's shape."""

    first_label: int
    """1 where column 0 of the logits stands for background."""

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        outputs = self.model.head(features)
        anchors = self.anchors(self.model.anchor_generator, features)
        return [
            outputs["cls_logits"],
            outputs["bbox_regression"],
            anchors,
            anchors.new_zeros(0, *self.image_shape(features)),
        ]

    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits, deltas, anchors, _ = raw
        scores = logits.softmax(2)[..., 1:] if self.first_label else logits.sigmoid()
        return moved(self.model.box_coder, anchors, deltas), scores

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        logits, deltas, shared_anchors, image = raw
        objects, anchors = listed_objects(targets, self.first_label), [shared_anchors] * len(logits)
        matches = [self._match(found["boxes"], shared_anchors) for found in objects]
        free = centred_on_background(anchors, targets, (image.shape[1], image.shape[2]))
        counted = torch.stack(free) | (torch.stack(matches) >= 0)
        # SSD's loss cannot skip an anchor, so one that must not count is made a perfect background.
        background = logits.new_full(logits.shape[2:], -CERTAIN)
        background[: self.first_label] = CERTAIN
        outputs = {"cls_logits": torch.where(counted[..., None], logits, background), "bbox_regression": deltas}
        losses = self._loss_owner().compute_loss(objects, outputs, anchors, matches)
        return {"box": losses["bbox_regression"], "class": losses["classification"]}

    def _match(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """(A,): each anchor's box, or a negative number."""
        if not len(boxes):
            return torch.full((len(anchors),), -1, device=anchors.device)
        return self.model.proposal_matcher(box_iou(boxes, anchors))

    @abstractmethod
    def _loss_owner(self) -> Any:
        """The module whose `compute_loss` takes the matches."""


class RetinaHead(OneStageHead):
    """Two towers shared by all levels, nine anchors a cell from four strides wide, and the focal loss."""

    first_label = 0

    def __init__(self, source: Pyramid, classes: int) -> None:
        super().__init__(source)
        sizes = tuple(tuple(int(4 * stride * 2 ** (third / 3)) for third in range(3)) for stride in source.strides)
        anchors = AnchorGenerator(sizes, ((0.5, 1.0, 2.0),) * len(sizes))
        self.model = RetinaNet(absent_backbone(source.channels[0]), classes, anchor_generator=anchors)

    def output_layers(self) -> list[nn.Module]:
        return [self.model.head.classification_head.cls_logits, self.model.head.regression_head.bbox_reg]

    def _loss_owner(self) -> Any:
        return self.model.head


class SsdHead(OneStageHead):
    """One 3×3 on each of six levels, separable if `lite`; a softmax with hard negative mining.

    Default boxes are fractions of the image, so they suit any input size.
    """

    first_label = 1

    def __init__(self, source: Pyramid, classes: int, lite: bool = False) -> None:
        super().__init__(source)
        if lite:
            anchors = DefaultBoxGenerator([[2, 3]] * 6, min_ratio=0.2, max_ratio=0.95)
            head = partial(ssdlite.SSDLiteHead, norm_layer=CoarseBatchNorm)
        else:
            ratios = [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
            anchors = DefaultBoxGenerator(ratios, scales=[0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05])
            head = ssd.SSDHead
        layers = head(source.channels, anchors.num_anchors_per_location(), classes + 1)
        unused_size = (300, 300)
        self.model = ssd.SSD(absent_backbone(source.channels), anchors, unused_size, classes + 1, head=layers)

    def anchors(self, generator: nn.Module, features: list[Tensor]) -> Tensor:
        """Scaled here, since the generator would write the image's size into an exported graph."""
        height, width = self.image_shape(features)
        xmin, ymin, xmax, ymax = self._anchors_on((1, 1), generator, features).unbind(1)
        return torch.stack([xmin * width, ymin * height, xmax * width, ymax * height], 1)

    def output_layers(self) -> list[nn.Module]:
        levels = [*self.model.head.classification_head.module_list, *self.model.head.regression_head.module_list]
        return [level[-1] if isinstance(level, nn.Sequential) else level for level in levels]

    def _loss_owner(self) -> Any:
        return self.model
