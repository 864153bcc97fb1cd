"""Fitting a network's anchors to the training boxes."""

import torch
from torch import Tensor, nn

from blocks.detection.heads.anchored import AnchorHead


def fit_anchors(network: nn.Module, sizes: Tensor, seed: int) -> bool:
    """Fits the anchors in place, by the head's own method, and says whether they changed.

    `sizes` (N, 2) holds widths and heights in pixels at the input size. The same seed gives the same anchors on any
    device. Nothing happens without a YOLO head, or without a box at least a pixel wide and high.
    """
    head = next((part for part in network.modules() if isinstance(part, AnchorHead)), None)
    sizes = sizes.detach().float().cpu().reshape(-1, 2)
    sizes = sizes[((sizes >= 1) & sizes.isfinite()).all(1)]
    if head is None or not len(sizes):
        return False
    anchors = head.anchors_for(sizes, torch.Generator().manual_seed(seed))
    if anchors is None:
        return False
    anchors = anchors[anchors.prod(1).argsort()].view_as(head.anchors).to(head.anchors)
    changed = not torch.equal(anchors, head.anchors)
    head.anchors.copy_(anchors)
    return changed
