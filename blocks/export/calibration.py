"""What a graph's tensors hold on real images, and from that, which layers could gain from int8."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from blocks.export.layers import Layer, Layers

COVERED = 90
"""The percentage of images whose extremes a tensor's range takes in: one odd image must not coarsen all the rest."""
LEAST_INTENSITIES = 200, 100, 25, 0
LEAST_CHANNELS = 8


@dataclass
class Seen:
    """One tensor over the calibration images."""

    low: float
    high: float
    means: np.ndarray
    """(C,)"""
    pixels: int


def calibrate(probed: Iterable[dict[str, np.ndarray]]) -> dict[str, Seen]:
    """`probed` gives the outputs of `Layers.probe`, (1, C, H, W) each, an image at a time."""
    notes = defaultdict(list)
    for tensors in probed:
        for name, values in tensors.items():
            maps = values.swapaxes(0, 1).reshape(values.shape[1], -1)
            notes[name].append((maps.min(), maps.max(), maps.mean(1), maps.shape[1]))
    seen = {}
    for name, rows in notes.items():
        lows, highs, means, pixels = zip(*rows, strict=True)
        low, high = np.percentile(lows, 100 - COVERED), np.percentile(highs, COVERED)
        seen[name] = Seen(float(low), float(high), np.mean(means, 0), max(pixels))
    return seen


def plans(layers: Layers, seen: dict[str, Seen]) -> list[list[str]]:
    """Sets of layers that are worth timing in int8, each within the next.

    int8 speeds up arithmetic, but each value that enters or leaves it must be converted. So layers are ranked by their
    multiply-adds per value. Left out are the last layers, whose outputs need more than 256 levels; those that read the
    image's few channels, which are slower in int8; and those that work on one pixel, which take no time.
    """
    intensities = {
        name: _intensity(layer, seen[layer.source], seen[name])
        for name, layer in layers.by_name.items()
        if not layer.is_last and len(seen[layer.source].means) >= LEAST_CHANNELS and seen[name].pixels > 1
    }
    nested = [[name for name, value in intensities.items() if value >= least] for least in LEAST_INTENSITIES]
    return list({len(plan): plan for plan in nested if plan}.values())


def _intensity(layer: Layer, source: Seen, result: Seen) -> float:
    return layer.weight.size * result.pixels / sum(len(tensor.means) * tensor.pixels for tensor in (source, result))
