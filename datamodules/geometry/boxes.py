"""Overlap of `xmin, ymin, xmax, ymax` boxes."""

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4) against (..., 4), broadcast."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4) against (..., 4), broadcast."""
    shared = shared_areas(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-9)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def diameters(boxes: np.ndarray) -> np.ndarray:
    """Of the circle that has the area of a box's inscribed ellipse."""
    return np.sqrt(areas(boxes))


def centred_within(boxes: np.ndarray, region: np.ndarray | tuple[float, ...]) -> np.ndarray:
    region = np.asarray(region)
    return np.asarray(((centres(boxes) >= region[..., :2]) & (centres(boxes) < region[..., 2:])).all(-1))


def clipped(boxes: np.ndarray, region: np.ndarray | tuple[float, ...]) -> np.ndarray:
    region = np.asarray(region, boxes.dtype)
    return boxes.clip(region[..., [0, 1, 0, 1]], region[..., [2, 3, 2, 3]])


def rescaled(boxes: np.ndarray, old_size: tuple[int, int], new_size: tuple[int, int]) -> np.ndarray:
    """The same boxes on the image resized from one (width, height) to another."""
    return boxes * np.tile(np.divide(new_size, old_size), 2).astype(np.float32)
