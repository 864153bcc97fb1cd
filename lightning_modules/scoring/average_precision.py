"""COCO's average precision, by torchmetrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision

from datamodules.geometry.found import Found
from lightning_modules.scoring.matching import Outcome

SIZES = "small", "medium", "large"
"""COCO's: under 32², up to 96², and over, in the source's pixels."""
MOST_FINDINGS, MOST_FOR_EACH_LABEL = 250_000, 20
"""The evaluator holds 1.3 kB for each finding, and a barely trained network gives a thousand an image. So past both of
these counts the faintest are left out, where precision is under 5%."""


@dataclass
class AveragePrecision:
    """A class or a size with no labelled object has no entry."""

    overall: dict[str, float]
    by_class: dict[int, dict[str, float]]
    by_size: dict[str, dict[str, float]]


def average_precision(outcomes: Sequence[Outcome]) -> AveragePrecision:
    findings = _most_confident(outcomes)
    most = max(len(found.scores) for found in findings)
    if not most or not any(len(outcome.truths.boxes) for outcome in outcomes):
        return AveragePrecision(_means(np.zeros((10, 1))), {}, {})
    # The default cap of 100 findings would count a crowded image's objects as missed, and only this backend is right
    # above it. Outcomes are already gathered from all ranks.
    metric = MeanAveragePrecision(
        # Its own are rounded to float32, so a recall of exactly 0.2 would fall short of the threshold 0.2.
        iou_thresholds=np.linspace(0.5, 0.95, 10).tolist(),
        rec_thresholds=np.linspace(0, 1, 101).tolist(),
        max_detection_thresholds=[1, 10, max(most, 100)],
        backend="faster_coco_eval",
        extended_summary=True,
        sync_on_compute=False,
    )
    metric.warn_on_many_detections = False
    metric.update(
        [_tensors(boxes=found.boxes, scores=found.scores, labels=found.labels) for found in findings],
        [
            _tensors(boxes=each.truths.boxes, labels=each.truths.labels, iscrowd=each.truths.ignored.astype(np.int64))
            for each in outcomes
        ],
    )
    result = metric.compute()
    # (IoU, recall, class, size), −1 where nothing is labelled.
    precision = result["precision"][..., -1].numpy()
    classes = enumerate(result["classes"].reshape(-1).tolist())
    by_class = {label: precision[:, :, index, 0] for index, label in classes}
    by_size = {size: precision[..., index] for index, size in enumerate(SIZES, start=1)}
    return AveragePrecision(
        _means(precision[..., 0]),
        {label: _means(values) for label, values in by_class.items() if values.max() >= 0},
        {size: _means(values) for size, values in by_size.items() if values.max() >= 0},
    )


def _most_confident(outcomes: Sequence[Outcome]) -> list[Found]:
    room = max(MOST_FINDINGS, MOST_FOR_EACH_LABEL * sum(len(each.truths.boxes) for each in outcomes))
    scores = np.concatenate([each.found.scores for each in outcomes])
    kept = np.zeros(len(scores), bool)
    kept[np.argsort(-scores, kind="stable")[:room]] = True
    shares = np.split(kept, np.cumsum([len(each.found.scores) for each in outcomes])[:-1])
    return [each.found.select(share) for each, share in zip(outcomes, shares, strict=True)]


def _tensors(**arrays: np.ndarray) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _means(precision: np.ndarray) -> dict[str, float]:
    parts = {"ap50": precision[0], "ap75": precision[5], "ap": precision}
    return {name: float(values[values >= 0].mean()) if values.max() >= 0 else 0.0 for name, values in parts.items()}
