"""Multi-scale dilated attention, from DilateFormer."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

DILATIONS = (1, 2, 3)
HEAD_WIDTH = 8


class MSDA(nn.Module):
    """Each pixel attends to a 3×3 window: a third of the heads at each dilation. There is no residual.

    (B, channels, H, W) -> the same shape. The inner width is `channels` rounded up to whole heads in every third.
    Positions outside the map are not masked: as published, they have logit 0 and value 0.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        unit = len(DILATIONS) * HEAD_WIDTH
        inner = math.ceil(channels / unit) * unit
        self.qkv = nn.Conv2d(channels, 3 * inner, 1)
        self.project = nn.Conv2d(inner, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        # (B, q k v, dilation, head, HEAD_WIDTH, H, W)
        qkv = self.qkv(features).contiguous().unflatten(1, (3, len(DILATIONS), -1, HEAD_WIDTH))
        groups = [_attend(group, dilation) for group, dilation in zip(qkv.unbind(2), DILATIONS, strict=True)]
        return self.project(torch.cat(groups, 1).flatten(1, 2))


def _attend(qkv: Tensor, dilation: int) -> Tensor:
    """(B, 3, heads, d, H, W) -> (B, heads, d, H, W). Shifted views avoid `unfold`'s ninefold copy."""
    queries, keys, values = qkv.unbind(1)
    queries = queries * queries.shape[2] ** -0.5
    logits = torch.stack([(queries * key).sum(2, keepdim=True) for key in _shifted(keys, dilation)])
    shares, neighbours = logits.softmax(0).unbind(), _shifted(values, dilation)
    attended = shares[0] * neighbours[0]
    for share, neighbour in zip(shares[1:], neighbours[1:], strict=True):
        attended = torch.addcmul(attended, share, neighbour)
    return attended


def _shifted(maps: Tensor, dilation: int) -> list[Tensor]:
    """(..., H, W) -> its nine neighbours at `dilation`, each (..., H, W), with zeros beyond the edge."""
    height, width = maps.shape[-2:]
    padded = F.pad(maps, [dilation] * 4)
    starts = (0, dilation, 2 * dilation)
    return [padded[..., top : top + height, left : left + width] for top in starts for left in starts]
