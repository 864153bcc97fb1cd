"""The pictures of a run's report that need no network: an augmented batch, mistakes and doubtful labels."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from callbacks.report.marks import outcome_marks
from callbacks.report.mistakes import Case, Mistakes
from callbacks.report.shots import AMBER, Shot, Tint, label_marks, shoot
from datamodules.augment.corruptions import seeded
from datamodules.base import TaskDataModule
from datamodules.batches import Stack
from datamodules.cache import SampleCache
from datamodules.card import Card
from datamodules.loading import TrainingSet
from lightning_modules.scoring.evaluation import Evaluation

BATCH = 8
WORST = 12
DOUBTS_SHOWN, DOUBTS_LISTED = 6, 100


class Doubts(NamedTuple):
    """One kind of doubt about the labels."""

    title: str
    total: int
    shots: list[Shot]
    rest: list[tuple[str, str]]
    """The file and the note of those that have no picture."""


def augmented_batch(data: TaskDataModule, card: Card) -> list[Shot]:
    cache = data.samples("train")
    keys = [(int(index), seed) for seed, index in enumerate(np.linspace(0, len(cache) - 1, BATCH))]
    with seeded(0):
        batch = data.augmenter(Stack(TrainingSet(cache, data.image_size, data.augment.focus_p).__getitems__(keys)))
    shots = []
    for row, image in enumerate(batch.images):
        real = batch.present[row] | batch.ignored[row]
        boxes, labels, ignored = (column[row][real].numpy() for column in (batch.boxes, batch.labels, batch.ignored))
        pixels = image.permute(1, 2, 0).byte().numpy()
        if batch.masks is None:
            shots.append(shoot(pixels, marks=label_marks(boxes, labels, ignored, card.classes)))
        else:
            shots.append(shoot(pixels, tints=[Tint(batch.masks[row].numpy() > 0, AMBER)]))
    return shots


def varied(cases: list[Case]) -> list[Case]:
    """Each image's worst, then each one's second worst, and so on: one crowded image must not fill the page."""
    turns: defaultdict[int, Iterator[int]] = defaultdict(count)
    return sorted(cases, key=lambda case: next(turns[case.image]))


def close_ups(cases: list[Case], samples: SampleCache, evaluation: Evaluation) -> list[Shot]:
    shots = []
    for case in cases:
        [sample] = samples.get([case.image])
        marks = outcome_marks(evaluation.outcomes[case.image], evaluation.card)
        marks.sort(key=lambda mark: not np.array_equal(mark.box, case.box))
        marks[1:] = [mark._replace(style=f"{mark.style} aside") for mark in marks[1:]]
        name = sample.record.name
        shots.append(
            shoot(sample.pixels, sample.source_size, marks, name=name, note=case.note, around=case.box, side=256)
        )
    return shots


def label_doubts(mistakes: Mistakes, samples: SampleCache, evaluation: Evaluation) -> list[Doubts]:
    kinds = {
        "Perhaps a missing label": mistakes.unlabelled,
        "Perhaps the wrong class": mistakes.other_class,
        "Perhaps a loose or misplaced outline": mistakes.loose,
        "Perhaps a label on nothing": mistakes.unseen,
    }
    doubts = []
    for title, cases in kinds.items():
        listed = [_with_place(case) for case in varied(cases)[:DOUBTS_LISTED]]
        rest = [(evaluation.outcomes[case.image].record.name, case.note) for case in listed[DOUBTS_SHOWN:]]
        doubts.append(Doubts(title, len(cases), close_ups(listed[:DOUBTS_SHOWN], samples, evaluation), rest))
    return [each for each in doubts if each.total]


def _with_place(case: Case) -> Case:
    left, top, right, bottom = case.box
    return case._replace(note=f"{case.note}. At x {(left + right) / 2:.0f}, y {(top + bottom) / 2:.0f}.")
