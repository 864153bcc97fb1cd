"""A split's misses and false alarms, and those of them that more likely are mistakes in the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from datamodules.card import Card
from datamodules.geometry.boxes import diameters, iou
from lightning_modules.scoring.matching import MATCH_IOU, WRONG, Outcome

TOUCHING_IOU = 0.1
FAINTEST = 0.05
"""A finding with a lower score is no sign that anything is there."""


class Case(NamedTuple):
    """One object in one image. The greater `weight`, the worse."""

    weight: tuple[float, ...]
    image: int
    box: np.ndarray
    note: str


@dataclass
class Mistakes:
    """Each list is sorted, worst first. The last four are doubts about the labels."""

    misses: list[Case] = field(default_factory=list)
    false_alarms: list[Case] = field(default_factory=list)
    unlabelled: list[Case] = field(default_factory=list)
    other_class: list[Case] = field(default_factory=list)
    loose: list[Case] = field(default_factory=list)
    unseen: list[Case] = field(default_factory=list)


def find_mistakes(outcomes: Sequence[Outcome], card: Card) -> Mistakes:
    mistakes = Mistakes()
    for image, outcome in enumerate(outcomes):
        missed = outcome.missed(card.threshold)
        _add_misses(mistakes, image, outcome, missed, card)
        _add_false_alarms(mistakes, image, outcome, missed, card)
    for cases in vars(mistakes).values():
        cases.sort(key=lambda case: case.weight, reverse=True)
    return mistakes


def _add_misses(mistakes: Mistakes, image: int, outcome: Outcome, missed: np.ndarray, card: Card) -> None:
    if not missed.any():
        return
    boxes, labels, found = outcome.truths.boxes[missed], outcome.truths.labels[missed], outcome.found
    scores = np.append(found.scores, 0)[outcome.matches[missed]]
    seen = iou(boxes[:, None], found.above(min(FAINTEST, card.threshold)).boxes).max(1, initial=0) >= TOUCHING_IOU
    columns = labels, scores, diameters(boxes), seen
    for box, label, score, size, is_seen in zip(boxes, *(each.tolist() for each in columns), strict=True):
        name = f"{card.classes[label]}, {size:.0f} px"
        note = f"{name}: scored only {score:.2f}" if score >= 0.005 else f"{name}: not found"
        # Of those that were hardly noticed, the largest is the most surprising.
        mistakes.misses.append(Case((-round(score, 2), size), image, box, note))
        if not is_seen:
            mistakes.unseen.append(Case((size,), image, box, f"Labelled {name}; the model sees nothing there"))


def _add_false_alarms(mistakes: Mistakes, image: int, outcome: Outcome, missed: np.ndarray, card: Card) -> None:
    alarming = (outcome.verdicts == WRONG) & (outcome.found.scores >= card.threshold)
    if not alarming.any():
        return
    alarms, truths = outcome.found.select(alarming), outcome.truths
    overlaps = iou(alarms.boxes[:, None], truths.boxes)
    for box, label, score, overlap in zip(alarms.boxes, alarms.labels, alarms.scores.tolist(), overlaps, strict=True):
        claim = f"{card.classes[label]} {score:.2f}"
        case = Case((score,), image, box, claim)
        mistakes.false_alarms.append(case)
        if overlap.max(initial=0) < TOUCHING_IOU:
            mistakes.unlabelled.append(case._replace(note=f"Found {claim}, with no label"))
            continue
        # Beside a label that was found anyway, it is the model's own duplicate.
        nearest = (overlap * missed).argmax()
        shared, own = overlap[nearest] * missed[nearest], truths.labels[nearest]
        if own != label and shared >= MATCH_IOU:
            mistakes.other_class.append(case._replace(note=f"Labelled {card.classes[own]}; found {claim}"))
        elif own == label and shared >= TOUCHING_IOU:
            mistakes.loose.append(case._replace(note=f"Found {claim}; its IoU with the label is {shared:.2f}"))
