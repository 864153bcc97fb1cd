"""An image's labels and findings, as outlines coloured by how they were judged."""

import numpy as np

from callbacks.report.shots import AMBER, GREEN, RED, Mark, Tint
from datamodules.card import Card
from lightning_modules.scoring.matching import RIGHT, UNCOUNTED, WRONG, Outcome

VERDICT_STYLES = {RIGHT: "right", WRONG: "wrong", UNCOUNTED: "right ignored"}


def outcome_marks(outcome: Outcome, card: Card, matched_labels: bool = True) -> list[Mark]:
    """Mistakes come first, since a crowded picture shows only so many marks."""
    shape, found = " round" * card.framing.whole_objects, outcome.found.above(card.threshold)
    marks = [
        Mark(
            box, ("missed" if missed else "label" + " ignored" * int(ignored)) + shape, f"Label: {card.classes[label]}"
        )
        for box, label, ignored, missed in zip(*outcome.truths, outcome.missed(card.threshold), strict=True)
        if missed or matched_labels
    ]
    marks += [
        Mark(box, VERDICT_STYLES[verdict] + shape, f"{card.classes[label]} {score:.2f}")
        for box, label, score, verdict in zip(found.boxes, found.labels, found.scores, outcome.verdicts, strict=False)
    ]
    return sorted(marks, key=lambda mark: not mark.style.startswith(("missed", "wrong")))


def mask_tints(labelled: np.ndarray, predicted: np.ndarray, card: Card) -> list[Tint]:
    """`labelled` holds 0, 1 and IGNORE; `predicted`, probabilities in 256ths."""
    claimed = predicted >= card.mask_level
    return [
        Tint(claimed & (labelled == 1), GREEN, 60),
        Tint(claimed & (labelled == 0), RED, 120),
        Tint(~claimed & (labelled == 1), AMBER, 120),
    ]
