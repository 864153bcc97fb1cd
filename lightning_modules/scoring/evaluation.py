"""A split's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from datamodules.card import Card
from lightning_modules.scoring.average_precision import average_precision
from lightning_modules.scoring.curves import Curve
from lightning_modules.scoring.matching import RIGHT, Outcome

BOX_SCORES = "ap50", "ap75", "ap", "precision", "recall", "f1", "ada"
PIXEL_SCORES = "pixel_accuracy", "pixel_precision", "pixel_recall", "pixel_f1", "pixel_iou"
CRATER_SCORES = "crater_precision", "crater_recall", "crater_f1"


@dataclass(eq=False)
class Evaluation:
    """Scores at the thresholds on `card`, and the outcomes that they came from."""

    card: Card
    outcomes: Sequence[Outcome]
    objects: Curve | None
    """None for a network that gives only a mask."""
    pixels: Curve | None
    scores: dict[str, float] = field(default_factory=dict)
    breakdown: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    """Scores apart, under `classes`, `sizes` and `groups`."""


def with_chosen_thresholds(card: Card, outcomes: Sequence[Outcome], min_recall: float | None) -> Card:
    card = replace(card, threshold=Curve.of_objects(outcomes).choose(min_recall))
    counts = _pixel_counts(outcomes)
    if counts is None:
        return card
    # A mask has 256 levels, and a threshold between two acts as the upper one.
    return replace(card, mask_threshold=float(np.ceil(Curve.of_pixels(counts).choose() * 256) / 256))


def evaluate(
    card: Card, outcomes: Sequence[Outcome], finds_objects: bool = True, groups: dict[str, set[str]] | None = None
) -> Evaluation:
    """`groups` names sets of images, by their records' names, to be scored apart as well."""
    counts = _pixel_counts(outcomes)
    objects = Curve.of_objects(outcomes) if finds_objects else None
    result = Evaluation(card, outcomes, objects, None if counts is None else Curve.of_pixels(counts))
    if counts is not None and result.pixels is not None:
        result.scores |= _pixel_scores(result.pixels, int(counts.sum()), card.mask_threshold)
        if objects is not None:
            result.scores |= {f"crater_{name}": rate for name, rate in objects.rates_at(card.threshold).items()}
    elif objects is not None:
        precision = average_precision(outcomes)
        result.scores = precision.overall | objects.rates_at(card.threshold) | {"ada": _ada(outcomes, card.threshold)}
        result.breakdown["classes"] = {card.classes[label]: scores for label, scores in precision.by_class.items()}
        result.breakdown["sizes"] = precision.by_size
    for name, members in (groups or {}).items():
        if inside := [outcome for outcome in outcomes if outcome.record.name in members]:
            scores = evaluate(card, inside, finds_objects).scores
            result.breakdown.setdefault("groups", {})[name] = scores | {"images": len(inside)}
    return result


def _pixel_counts(outcomes: Sequence[Outcome]) -> np.ndarray | None:
    counts = [outcome.pixel_counts for outcome in outcomes if outcome.pixel_counts is not None]
    return np.sum(counts, axis=0) if counts else None


def _pixel_scores(curve: Curve, pixels: int, threshold: float) -> dict[str, float]:
    right, claimed = curve.counts_at(threshold)
    either = claimed + curve.true - right
    scores = {
        "accuracy": 1 - (either - right) / max(pixels, 1),
        **curve.rates_at(threshold),
        "iou": right / max(either, 1),
    }
    return {f"pixel_{name}": score for name, score in scores.items()}


def _ada(outcomes: Sequence[Outcome], threshold: float) -> float:
    """The bridge paper's mean confidence of correct detections. It ignores misses."""
    scores = np.concatenate([outcome.found.scores[outcome.verdicts == RIGHT] for outcome in outcomes])
    return float(scores[scores >= threshold].mean()) if (scores >= threshold).any() else 0.0
