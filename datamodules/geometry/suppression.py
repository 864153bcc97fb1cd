"""Many overlapping candidates to one box an object."""

from collections.abc import Iterable, Iterator

import numpy as np

from datamodules.geometry.boxes import iou

VOTE_IOU = 0.6
VOTE_SHARE = 0.2
"""Of a box's score, what a candidate needs to have a say in it."""
USUAL_IOU, HIGHEST_IOU = 0.55, 0.85


def neighbours(boxes: np.ndarray, labels: np.ndarray, reach: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs (lower, higher) of one class in which a box starts within `reach` of the other's width.

    A sweep along x, so that the work follows the overlaps and not the square of the count.
    """
    if not len(boxes):
        return np.zeros(0, int), np.zeros(0, int)
    starts = boxes[:, 0] + labels * (float(np.ptp(boxes[:, ::2])) + 1)
    order = starts.argsort()
    ends = np.searchsorted(starts[order], (starts + reach * (boxes[:, 2] - boxes[:, 0]))[order])
    counts = np.maximum(ends - np.arange(1, len(order) + 1), 0)
    first = np.repeat(np.arange(len(order)), counts)
    second = first + 1 + np.arange(len(first)) - np.repeat(counts.cumsum() - counts, counts)
    tops, bottoms = boxes[order, 1], boxes[order, 3]
    level = (tops[first] < bottoms[second]) & (tops[second] < bottoms[first])
    first, second = order[first[level]], order[second[level]]
    return np.minimum(first, second), np.maximum(first, second)


def neighbours_by_band(boxes: np.ndarray, labels: np.ndarray, height: float) -> Iterator[np.ndarray]:
    """The same pairs, (2, N) at a time. One sweep over a scene would pair each box with all those above and below."""
    first_bands, last_bands = (boxes[:, 1::2] // height).T.copy()
    for band in np.unique(first_bands):
        inside = np.flatnonzero((first_bands <= band) & (band <= last_bands))
        pairs = inside[np.array(neighbours(boxes[inside], labels[inside]))]
        yield pairs[:, (first_bands[pairs] == band).any(0)]


def survivors(count: int, winners: np.ndarray, losers: np.ndarray) -> np.ndarray:
    """Greedy suppression, as a mask: a box stays unless one that stays beats it. No cycle may join the pairs."""
    kept = np.ones(count, bool)
    while True:
        settled = np.ones(count, bool)
        settled[losers[kept[winners]]] = False
        if np.array_equal(settled, kept):
            return kept
        kept = settled


def suppress(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression by class, of candidates sorted by falling score. Gives the kept indices and boxes.

    A kept box is the score-weighted mean of the candidates that agree with it, which is tighter than any one.
    """
    # Two boxes cannot reach an IoU of t unless one starts within 1 − t of the other's width.
    better, worse = neighbours(boxes, labels, 1 - min(limit, VOTE_IOU))
    overlap = iou(boxes[better], boxes[worse])
    kept = np.flatnonzero(survivors(len(boxes), better[overlap > limit], worse[overlap > limit]))
    agrees = (overlap > max(limit, VOTE_IOU)) & (scores[worse] >= VOTE_SHARE * scores[better])
    weights = scores.astype(np.float64) ** 2
    ballots = np.column_stack([boxes * weights[:, None], weights])
    totals = ballots.copy()
    np.add.at(totals, better[agrees], ballots[worse[agrees]])
    return kept, (totals[kept, :4] / totals[kept, 4:]).astype(np.float32)


def limit_for(images: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """A limit that spares objects as close as these images' (boxes, labels) have them, such as parallel bridges."""
    closest = [np.zeros(1)]
    for boxes, labels in images:
        first, second = neighbours(boxes, labels)
        overlap, most = iou(boxes[first], boxes[second]), np.zeros(len(boxes))
        # Nearly equal boxes are one object labelled twice.
        np.maximum.at(most, np.concatenate([first, second]), np.tile(overlap * (overlap < HIGHEST_IOU), 2))
        closest.append(most)
    return float(np.clip(np.quantile(np.concatenate(closest), 0.99) + 0.1, USUAL_IOU, HIGHEST_IOU).round(2))
