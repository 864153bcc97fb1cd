"""Finding images that are flipped, turned, brightened or resized copies of each other."""

import numpy as np
from scipy import fft, ndimage

from datamodules.sources.orientation import ORIENTATIONS, turn_pixels

_FREQUENCIES = 12
_CANDIDATES = 3
_ROWS_AT_ONCE = 512
_LEAST_RESEMBLANCE = 0.6
_LEAST_CORRELATION = 0.8
_NOISE_LEVELS = 0.3
_LEAST_DETAIL = 0.2


def similar_pairs(thumbnails: list[np.ndarray]) -> list[tuple[int, int]]:
    """Enough pairs of indices to connect each set of copies.

    A short signature that flips and turns leave alone proposes a few earlier images for each; pixels then decide.
    """
    if len(thumbnails) < 2:
        return []
    details = np.concatenate(
        [_details(thumbnails[start : start + _ROWS_AT_ONCE]) for start in range(0, len(thumbnails), _ROWS_AT_ONCE)]
    )
    signatures = _signatures(details)
    pairs: list[tuple[int, int]] = []
    for start in range(0, len(details), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(details)))
        resemblance = signatures[rows] @ signatures[: rows[-1] + 1].T
        resemblance[:, start:][np.triu_indices(len(rows))] = -1
        for _ in range(_CANDIDATES):
            best = resemblance.argmax(axis=1)
            likely = resemblance[rows - start, best] > _LEAST_RESEMBLANCE
            resemblance[rows - start, best] = -1
            earlier, later = best[likely], rows[likely]
            same = _best_correlation(details[earlier], details[later]) > _LEAST_CORRELATION
            pairs += zip(earlier[same].tolist(), later[same].tolist(), strict=True)
    return pairs


def _details(thumbnails: list[np.ndarray]) -> np.ndarray:
    """(N, S, S) fine structure of unit length, or zero for a picture too plain to recognise."""
    pictures = np.array(thumbnails, np.float32)
    details = pictures - ndimage.gaussian_filter(pictures, (0, 1.5, 1.5))
    # Without a limit, one strong edge (a horizon, a black border) would make unrelated pictures alike.
    typical = np.median(np.abs(details), axis=(1, 2), keepdims=True)
    details = np.tanh(details / (2 * np.maximum(typical, _NOISE_LEVELS)))
    # What is the same along a whole row or column is a frame or a stripe of the sensor.
    details -= details.mean(axis=1, keepdims=True)
    details -= details.mean(axis=2, keepdims=True)
    strength = details.std(axis=(1, 2), keepdims=True)
    return np.where(strength > _LEAST_DETAIL, details / np.maximum(strength * details.shape[1], 1e-6), 0)


def _signatures(details: np.ndarray) -> np.ndarray:
    """A flip changes only the signs of cosine coefficients, and a quarter turn also transposes them."""
    basis = fft.dct(np.eye(details.shape[1], dtype=np.float32), axis=0, norm="ortho")[1 : _FREQUENCIES + 1]
    sizes = np.abs(basis @ details @ basis.T)
    rows, columns = np.triu_indices(_FREQUENCIES)
    signatures = (sizes + sizes.swapaxes(1, 2))[:, rows, columns]
    signatures -= signatures.mean(axis=1, keepdims=True)
    return signatures / np.maximum(np.linalg.norm(signatures, axis=1, keepdims=True), 1e-6)


def _best_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (np.ascontiguousarray(np.moveaxis(stack, 0, -1)) for stack in (first, second))
    return np.max([np.einsum("yxn,yxn->n", turn_pixels(first, way), second) for way in ORIENTATIONS], axis=0)
