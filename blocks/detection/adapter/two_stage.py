"""Faster R-CNN's head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import MultiScaleRoIAlign

from blocks.detection.adapter.head import TorchvisionHead, absent_backbone, centred_on_background, listed_objects, moved
from blocks.detection.parts import Pyramid
from blocks.network import Targets

POOLED_SIDE = 7
PROPOSALS = 1000
"""How many boxes an image gives, padded with zero scores."""


class Proposed(NamedTuple):
    boxes: list[Tensor]
    """For each image, (P, 4), after the proposal network's own suppression."""
    anchors: Tensor
    """(A, 4)"""
    objectness: Tensor
    """(B × A, 1)"""
    deltas: Tensor
    """(B × A, 4)"""


class RcnnHead(TorchvisionHead):
    """A proposal network, and two dense layers four times the neck's width on each pooled proposal.

    The second stage depends on the labels in training, so `forward` only hands the features on, and both stages run
    in `decode` and `loss`, in float32.
    """

    def __init__(self, source: Pyramid, classes: int) -> None:
        super().__init__(source)
        width, strides = source.channels[0], [*source.strides, 2 * source.strides[-1]]
        self.model = FasterRCNN(
            absent_backbone(width),
            rpn_anchor_generator=AnchorGenerator([(8 * s,) for s in strides], ((0.5, 1.0, 2.0),) * len(strides)),
            rpn_post_nms_top_n_test=PROPOSALS,
            box_roi_pool=MultiScaleRoIAlign([str(level) for level in range(len(source.strides))], POOLED_SIDE, 2),
            box_head=TwoMLPHead(width * POOLED_SIDE**2, 4 * width),
            box_predictor=FastRCNNPredictor(4 * width, classes + 1),
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return features

    def output_layers(self) -> list[nn.Module]:
        first, second = self.model.rpn.head, self.model.roi_heads.box_predictor
        return [first.cls_logits, first.bbox_pred, second.cls_score, second.bbox_pred]

    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each proposal gives one box: that of its likeliest class."""
        images = [
            self._second_stage([level[index : index + 1] for level in raw], proposals[:PROPOSALS])
            for index, proposals in enumerate(self._propose(raw).boxes)
        ]
        boxes, scores = zip(*images, strict=True)
        return torch.stack(boxes), torch.stack(scores)

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        rpn, shape = self.model.rpn, self.image_shape(raw)
        proposed, objects = self._propose(raw), listed_objects(targets, first_label=1)
        anchors = [proposed.anchors] * len(objects)
        anchor_labels, truths = rpn.assign_targets_to_anchors(anchors, objects)
        for label, free in zip(anchor_labels, centred_on_background(anchors, targets, shape), strict=True):
            label.masked_fill_((label == 0) & ~free, -1)
        first = rpn.compute_loss(
            proposed.objectness, proposed.deltas, anchor_labels, rpn.box_coder.encode(truths, anchors)
        )

        free_proposals = centred_on_background(proposed.boxes, targets, shape)
        kept = [boxes[free] for boxes, free in zip(proposed.boxes, free_proposals, strict=True)]
        sampled, _, labels, wanted = self.model.roi_heads.select_training_samples(kept, objects)
        logits, deltas = self._classify(raw, sampled)
        second = fastrcnn_loss(logits, deltas, labels, wanted)
        # When nothing may be sampled, torchvision's means are 0 / 0. An empty sum keeps the layers in the graph.
        if not any((label >= 0).any() for label in anchor_labels):
            first = proposed.objectness[:0].sum(), proposed.deltas[:0].sum()
        if not len(logits):
            second = logits.sum(), deltas.sum()
        return dict(zip(("proposal_objectness", "proposal_box", "class", "box"), (*first, *second), strict=True))

    def _propose(self, features: list[Tensor]) -> Proposed:
        rpn, images = self.model.rpn, len(features[0])
        levels = [*features, F.max_pool2d(features[-1], 1, stride=2)]
        maps = rpn.head(levels)
        objectness, deltas = concat_box_prediction_layers(*maps)
        anchors = self.anchors(rpn.anchor_generator, levels)
        boxes = moved(rpn.box_coder, anchors, deltas.detach().view(images, -1, 4))
        per_level = [level.shape[1] * level.shape[2] * level.shape[3] for level in maps[0]]
        kept, _ = rpn.filter_proposals(boxes, objectness, [self.image_shape(features)] * images, per_level)
        return Proposed(kept, anchors, objectness, deltas)

    def _second_stage(self, features: list[Tensor], proposals: Tensor) -> tuple[Tensor, Tensor]:
        """One image's boxes and scores, padded. Counts come from `shape`, since an export would fix those of `len`."""
        logits, deltas = self._classify(features, [proposals])
        scores = logits.softmax(1)[:, 1:]
        columns = 4 * (1 + scores.argmax(1, keepdim=True)) + torch.arange(4, device=scores.device)
        boxes = self.model.roi_heads.box_coder.decode_single(deltas.gather(1, columns), proposals)
        padding = (0, 0, 0, PROPOSALS - proposals.shape[0])
        return F.pad(boxes, padding), F.pad(scores, padding)

    def _classify(self, features: list[Tensor], proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits (P, 1 + classes) and deltas (P, 4 × (1 + classes)) for all images' proposals in a row."""
        heads = self.model.roi_heads
        named = {str(index): level for index, level in enumerate(features)}
        pooled = heads.box_roi_pool(named, proposals, [self.image_shape(features)] * len(proposals))
        return heads.box_predictor(heads.box_head(pooled))
