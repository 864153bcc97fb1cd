"""The two published ways of finding anchors for a set of box sizes."""

from collections.abc import Callable

import torch
from torch import Tensor

ANCHOR_COUNT = 9
SIDE_RATIO_LIMIT = 4.0
"""YOLOv5 lets an anchor learn a box only if both sides are within this factor."""
ENOUGH_COVERED = 0.98
MUTATIONS = 1000
MOST_SAMPLES = 1500
"""More boxes than this would cost time and hardly move nine means."""


def side_fit(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(..., 2) against (K, 2) -> (..., K): the worse of the two side ratios, 1 for the same shape."""
    ratios = sizes[..., None, :] / anchors
    return ratios.minimum(1 / ratios).amin(-1)


def shape_iou(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(..., 2) against (K, 2) -> (..., K): the IoU of boxes that share a centre."""
    shared = sizes[..., None, :].minimum(anchors).prod(-1)
    return shared / (sizes.prod(-1, keepdim=True) + anchors.prod(-1) - shared)


def iou_anchors(sizes: Tensor, generator: torch.Generator) -> Tensor:
    """YOLOv3's and YOLOv4's: k-means with 1 − IoU as the distance. (N, 2) -> (9, 2)"""
    return _k_means(_sample(sizes, generator), lambda points, means: 1 - shape_iou(points, means), generator)


def autoanchor(sizes: Tensor, current: Tensor, generator: torch.Generator) -> Tensor | None:
    """YOLOv5's: k-means and then mutation, (N, 2) -> (9, 2). None if `current` covers the boxes as well, or enough."""
    before = _share_covered(sizes, current)
    if before > ENOUGH_COVERED:
        return None
    sample = _sample(sizes, generator)
    spread = sample.std(0).clamp(min=1e-3)
    means = _k_means(sample, lambda points, means: torch.cdist(points / spread, means / spread), generator)
    anchors = _mutated(means, sample, generator)
    return anchors if _share_covered(sizes, anchors) > before else None


def _share_covered(sizes: Tensor, anchors: Tensor) -> float:
    return float((side_fit(sizes, anchors).amax(1) > 1 / SIDE_RATIO_LIMIT).float().mean())


def _sample(sizes: Tensor, generator: torch.Generator) -> Tensor:
    """At most MOST_SAMPLES sizes. Too few distinct ones for nine means are joined by copies at other scales."""
    sample = sizes[torch.randperm(len(sizes), generator=generator)[:MOST_SAMPLES]]
    if len(sample.unique(dim=0)) >= ANCHOR_COUNT:
        return sample
    return (sample.unique(dim=0) * torch.logspace(-0.5, 0.5, ANCHOR_COUNT, base=2)[:, None, None]).flatten(0, 1)


def _k_means(points: Tensor, distance: Callable[[Tensor, Tensor], Tensor], generator: torch.Generator) -> Tensor:
    means = points[:1]
    # k-means++: a plain random start often puts two means in one cluster and none in another.
    while len(means) < ANCHOR_COUNT:
        odds = distance(points, means).amin(1).square() + 1e-12
        means = torch.cat([means, points[torch.multinomial(odds, 1, generator=generator)]])
    for _ in range(100):
        nearest = distance(points, means).argmin(1, keepdim=True).expand(-1, 2)
        before, means = means, means.scatter_reduce(0, nearest, points, "mean", include_self=False)
        if torch.equal(before, means):
            break
    return means


def _mutated(anchors: Tensor, sizes: Tensor, generator: torch.Generator) -> Tensor:
    # In logarithms, the worse side ratio is a Chebyshev distance: two subtractions for each of the many trials.
    widths, heights = sizes.log().T.contiguous()

    def fitness(candidate: Tensor) -> float:
        logs = candidate.log()
        fit = (-(widths - logs[:, :1]).abs_().maximum((heights - logs[:, 1:]).abs_()).amin(0)).exp()
        return float((fit * (fit > 1 / SIDE_RATIO_LIMIT)).mean())

    shape = (MUTATIONS, *anchors.shape)
    factors = 1 + 0.1 * torch.randn(shape, generator=generator) * (torch.rand(shape, generator=generator) < 0.9)
    best = fitness(anchors)
    for factor in factors:
        if (trial := fitness(anchors * factor)) > best:
            anchors, best = anchors * factor, trial
    return anchors
