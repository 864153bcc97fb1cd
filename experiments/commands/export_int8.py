"""Choosing which layers go to int8, by measuring time and error on the user's images."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import numpy as np
import onnx

from blocks.export.calibration import calibrate, plans
from blocks.export.layers import Layers
from blocks.export.quantising import quantised
from datamodules.geometry.boxes import iou
from datamodules.geometry.search import Run
from experiments.inference.runtimes.onnxruntime_runtime import load_onnxruntime

Outputs = dict[str, np.ndarray]

LEAST_STORED = 4096
"""A layer with fewer weights than this is not worth rounding for the file's size alone."""
LEAST_GAIN = 0.03
"""Of the time, for which more layers are rounded."""
TRIAL_IMAGES, RANKING_IMAGES = 32, 6
STRONGEST = 100
ROUNDS, LEAST_SECONDS = 7, 0.05


@dataclass
class Int8:
    model: onnx.ModelProto
    layers: int
    computed: set[str]
    stored: set[str]
    drift: float


def to_int8(model: onnx.ModelProto, images: Sequence[np.ndarray], most_drift: float) -> Int8:
    """`images` are (1, H, W, C) uint8 each.

    A few sets of layers are timed in int8, with the other large layers stored in it. If the fastest makes the findings
    drift by more than `most_drift`, its most harmful layers return to float32. The fastest within the limit wins.
    """
    trials = _Trials(model, images)
    tried = [trials.of(plan, trials.large) for plan in plans(trials.layers, trials.seen) or [[]]]
    fastest = _fastest(tried, images[0])
    if fastest.drift <= most_drift:
        return fastest
    allowed = [each for each in tried if each.drift <= most_drift] + [trials.mended(fastest, most_drift)]
    return _fastest(sorted(allowed, key=lambda each: len(each.computed)), images[0])


class _Trials:
    def __init__(self, model: onnx.ModelProto, images: Sequence[np.ndarray]) -> None:
        self.layers, self.images = Layers(model), images[:TRIAL_IMAGES]
        self.seen = calibrate(map(_on_cpu(self.layers.probe()), images))
        self.wanted = list(map(_on_cpu(model), self.images))
        inner = {name: layer for name, layer in self.layers.by_name.items() if not layer.is_last}
        self.large = {name for name, layer in inner.items() if layer.weight.size >= LEAST_STORED}

    def of(self, computed: Collection[str], stored: Collection[str], count: int = TRIAL_IMAGES) -> Int8:
        computed, stored = set(computed), set(stored) - set(computed)
        model = quantised(self.layers, self.seen, computed, stored)
        moved = drift(self.wanted[:count], list(map(_on_cpu(model), self.images[:count])))
        return Int8(model, len(self.layers.by_name), computed, stored, moved)

    def mended(self, whole: Int8, most_drift: float) -> Int8:
        """Ranks the layers by the drift that each causes alone, and spares as few of the worst as will do."""

        def only(names: Collection[str], count: int = TRIAL_IMAGES) -> Int8:
            return self.of(whole.computed.intersection(names), whole.stored.intersection(names), count)

        worst_first = sorted(
            sorted(whole.computed | whole.stored), key=lambda name: -only([name], RANKING_IMAGES).drift
        )
        spared = bisect_left(range(len(worst_first)), True, key=lambda n: only(worst_first[n:]).drift <= most_drift)
        return only(worst_first[spared:])


def drift(wanted: Sequence[Outputs], given: Sequence[Outputs]) -> float:
    """The share of one network's findings that the other lacks: of its boxes or its mask, whichever is larger."""
    shares = []
    if "mask" in wanted[0]:
        masks = [(ours["mask"], theirs["mask"]) for ours, theirs in zip(wanted, given, strict=True)]
        shares.append(np.sum([(np.minimum(*pair).sum(), np.maximum(*pair).sum()) for pair in masks], 0))
    if "boxes" in wanted[0]:
        pairs = zip([*wanted, *given], [*given, *wanted], strict=True)
        shares.append(np.sum([_found_again(*pair) for pair in pairs], 0))
    return max(float(1 - kept / total) if total else 0.0 for kept, total in shares)


def milliseconds(runs: Sequence[Run], image: np.ndarray) -> list[float]:
    """Each one's time for a call. They take turns, and the quietest round counts, so that other work matters little."""
    best = [np.inf] * len(runs)
    for _ in range(ROUNDS):
        for index, run in enumerate(runs):
            times: list[float] = []
            while sum(times) < LEAST_SECONDS:
                start = perf_counter()
                run(image)
                times.append(perf_counter() - start)
            best[index] = min(best[index], 1000 * median(times))
    return best


def _fastest(choices: list[Int8], image: np.ndarray) -> Int8:
    """The first of those that are about as fast as any."""
    times = milliseconds([_on_cpu(choice.model) for choice in choices], image) if len(choices) > 1 else [0.0]
    return next(choice for choice, time in zip(choices, times, strict=True) if time <= min(times) * (1 + LEAST_GAIN))


def _found_again(first: Outputs, second: Outputs) -> tuple[float, float]:
    """Of the strongest candidates' scores in `first`, how much `second` gives to like boxes, and their sum.

    Candidates are matched by overlap, since some networks reorder them; the strong ones count most, as they do in use.
    """
    (boxes,), (scores,), (other_boxes,), (other_scores,) = (o[n] for o in (first, second) for n in ("boxes", "scores"))
    rows, others = (np.argsort(-s.max(1))[:count] for s, count in ((scores, STRONGEST), (other_scores, 5 * STRONGEST)))
    own = scores[rows].max(1)
    theirs = other_scores[others][:, scores[rows].argmax(1)].T
    kept = (iou(boxes[rows, None], other_boxes[others]) * np.minimum(own[:, None], theirs)).max(1)
    return float(kept @ own), float(own @ own)


def _on_cpu(model: onnx.ModelProto) -> Run:
    return load_onnxruntime(model.SerializeToString(), "cpu")
