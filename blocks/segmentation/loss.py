"""The loss of every mask: binary cross-entropy plus Dice."""

import torch
from torch import Tensor
from torch.nn import functional as F

from blocks.errors import NetworkError
from blocks.network import Targets

SMOOTHING = 1.0
"""Added above and below Dice's fraction, so that false pixels still cost something where the mask is empty."""


def mask_loss(logits: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Logits (B, H, W) -> `bce` and `dice`, both over the valid pixels of the whole batch."""
    if targets.masks is None:
        raise NetworkError("A segmenter learns from masks, but this batch has none.")
    # In half precision, a sum over one 512² image is already infinite.
    with torch.autocast(logits.device.type, enabled=False):
        logits, truth = logits.float(), targets.masks.float()
        counted = torch.ones_like(truth) if targets.valid is None else targets.valid.float()
        entropy = F.binary_cross_entropy_with_logits(logits, truth, counted, reduction="sum")
        chances, truth = logits.sigmoid() * counted, truth * counted
        overlap = (2 * (chances * truth).sum() + SMOOTHING) / (chances.sum() + truth.sum() + SMOOTHING)
        return {"bce": entropy / counted.sum().clamp(min=1), "dice": 1 - overlap}
