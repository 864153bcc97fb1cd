"""Single craters from a mask in which they touch."""

import numpy as np
from scipy import ndimage

LEAST_RADIUS = 2.0
LEAST_NEW_SHARE = 0.3
"""A disc counts as a further crater if this share of it lies outside those already taken."""


def split_into_boxes(mask: np.ndarray) -> np.ndarray:
    """(H, W) bool -> (N, 4). A crater that lies wholly inside another leaves no trace in a mask, and is not found."""
    regions, _ = ndimage.label(mask)
    boxes = [np.zeros((0, 4))]
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions), start=1):
        region = regions[rows, columns] == number
        height, width = region.shape
        if min(height, width) >= 2 * LEAST_RADIUS:
            found = np.array([[0, 0, width, height]]) if _is_one_ellipse(region) else _inscribed_discs(region)
            boxes.append(found + np.tile([columns.start, rows.start], 2))
    return np.concatenate(boxes).astype(np.float32)


def _is_one_ellipse(region: np.ndarray) -> bool:
    y, x = ((np.arange(side) + 0.5) * 2 / side - 1 for side in region.shape)
    ellipse = y[:, None] ** 2 + x**2 <= 1
    return bool((ellipse & region).sum() > 0.85 * (ellipse | region).sum())


def _inscribed_discs(region: np.ndarray) -> np.ndarray:
    """Boxes of the largest discs that fit, taken greedily from the peaks of the distance to the outline."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    peaks = np.argwhere((depth == ndimage.maximum_filter(depth, 3)) & (depth >= LEAST_RADIUS))
    covered, boxes = np.zeros_like(region), []
    for row, column in peaks[np.argsort(-depth[tuple(peaks.T)], kind="stable")]:
        radius = depth[row, column]
        top, left = max(int(row - radius), 0), max(int(column - radius), 0)
        nearby = covered[top : int(row + radius) + 1, left : int(column + radius) + 1]
        y, x = np.ogrid[top : top + nearby.shape[0], left : left + nearby.shape[1]]
        disc = (y - row) ** 2 + (x - column) ** 2 < radius**2
        if not covered[row, column] and (disc & ~nearby).sum() >= LEAST_NEW_SHARE * disc.sum():
            nearby |= disc
            boxes.append(np.array([column, row, column, row]) + 0.5 + radius * np.array([-1, -1, 1, 1]))
    return np.reshape(boxes, (-1, 4))
