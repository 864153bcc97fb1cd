"""A validation as W&B shows it: pictures with boxes and masks to switch, and the precision–recall curve."""

from typing import Any

import numpy as np

from callbacks.report.shots import MOST_MARKS, as_image
from callbacks.tracking.session import import_wandb
from datamodules.batches import Sample
from datamodules.card import Card
from datamodules.geometry.found import Found
from lightning_modules.scoring.evaluation import Evaluation

CURVE_POINTS = 200


def pictures(views: list[Sample], results: list[Found], evaluation: Evaluation) -> list[Any]:
    """The findings are in each view's own pixels, and are cut at the evaluation's thresholds."""
    card, shown = evaluation.card, []
    # W&B lays every picture's boxes out by the size of the first.
    size = max((view.size[0] for view in views), default=0), max((view.size[1] for view in views), default=0)
    for view, found in zip(views, results, strict=True):
        boxes = masks = None
        if evaluation.objects is not None:
            sure, labelled = found.above(card.threshold), view.objects.select(~view.objects.ignored)
            boxes = {
                "labels": _boxes(labelled.boxes, labelled.labels, None, card),
                "findings": _boxes(sure.boxes, sure.labels, sure.scores, card),
            }
        if view.mask is not None and found.mask is not None:
            areas = {"labels": view.mask == 1, "findings": found.mask >= card.mask_level}
            masks = {
                name: {
                    "mask_data": _padded(area.astype(np.uint8), size),
                    "class_labels": {0: "ground", 1: card.classes[0]},
                }
                for name, area in areas.items()
            }
        image = as_image(view.pixels).crop((0, 0, *size))
        shown.append(import_wandb().Image(image, caption=view.record.name, boxes=boxes, masks=masks))
    return shown


def curves(evaluation: Evaluation) -> dict[str, Any]:
    """`pr_curve` is of objects, and `pixel_pr_curve` of a mask's pixels."""
    wandb, charts = import_wandb(), {}
    for name, curve in ("pr_curve", evaluation.objects), ("pixel_pr_curve", evaluation.pixels):
        if curve is None or not len(curve.thresholds):
            continue
        # Evenly along recall: most thresholds lie in the tail of weak findings.
        places = np.unique(np.searchsorted(curve.recall, np.linspace(0, curve.recall[-1], CURVE_POINTS)))
        points = np.column_stack([curve.recall, curve.precision, curve.thresholds])[places]
        table = wandb.Table(["recall", "precision", "threshold"], points.tolist())
        charts[name] = wandb.plot.line(table, "recall", "precision", title="Precision against recall")
    return charts


def _padded(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.pad(mask, ((0, size[1] - mask.shape[0]), (0, size[0] - mask.shape[1])))


def _boxes(boxes: np.ndarray, labels: np.ndarray, scores: np.ndarray | None, card: Card) -> dict[str, Any]:
    entries = []
    for index, (box, label) in enumerate(zip(boxes[:MOST_MARKS].tolist(), labels.tolist(), strict=False)):
        corners = dict(zip(("minX", "minY", "maxX", "maxY"), box, strict=True))
        entry = {"position": corners, "domain": "pixel", "class_id": label, "box_caption": card.classes[label]}
        if scores is not None:
            score = float(scores[index])
            entry |= {"scores": {"score": score}, "box_caption": f"{card.classes[label]} {score:.2f}"}
        entries.append(entry)
    return {"box_data": entries, "class_labels": dict(enumerate(card.classes))}
