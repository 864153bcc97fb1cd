"""Which finding is which labelled object, in one image."""

from dataclasses import dataclass, replace

import numpy as np

from datamodules.batches import Objects, Sample
from datamodules.geometry.boxes import areas, centred_within, centres, diameters, iou, rescaled, shared_areas
from datamodules.geometry.found import Found
from datamodules.sources.record import IGNORE, Record

RIGHT, WRONG, UNCOUNTED = 1, 0, -1
MATCH_IOU = 0.5
FINDINGS_AT_ONCE = 256
"""Bounds the memory for a scene with thousands of objects."""


@dataclass(eq=False)
class Outcome:
    """One image, matched by falling score, so the result at any threshold is a prefix. In the source's pixels."""

    record: Record
    truths: Objects
    found: Found
    """Without its mask."""
    verdicts: np.ndarray
    """For each finding: RIGHT, WRONG, or UNCOUNTED where it lies on an ignored object."""
    matches: np.ndarray
    """For each truth: the index of its finding, or −1."""
    pixel_counts: np.ndarray | None
    """(2, 256): background and object pixels by their predicted level."""

    def missed(self, threshold: float) -> np.ndarray:
        """For each truth: it counts, and was not found with this score."""
        return (np.append(self.found.scores, -1)[self.matches] < threshold) & ~self.truths.ignored


def judge(sample: Sample, found: Found) -> Outcome:
    """A sample with a mask holds craters, which match as circles; other objects match by IoU."""
    truths = sample.objects._replace(boxes=rescaled(sample.objects.boxes, sample.size, sample.source_size))
    pixel_counts = None
    if sample.mask is not None:
        on_tile = centred_within(truths.boxes, (0, 0, *sample.source_size))
        truths = truths.select(on_tile)
        if found.mask is not None:
            pixel_counts = np.stack([np.bincount(found.mask[sample.mask == label], minlength=256) for label in (0, 1)])

    verdicts, matches = np.full(len(found.scores), WRONG), np.full(len(truths.boxes), -1)
    for start in range(0, len(verdicts), FINDINGS_AT_ONCE):
        part = slice(start, start + FINDINGS_AT_ONCE)
        some = found.select(part)
        closeness, excused = (
            _box_closeness(some, truths) if sample.mask is None else _circle_closeness(some, truths, sample.mask)
        )
        verdicts[part][excused] = UNCOUNTED
        closeness[:, truths.ignored] = 0
        for index in np.flatnonzero(closeness.any(1)):
            free = closeness[index] * (matches < 0)
            if free.any():
                verdicts[start + index], matches[free.argmax()] = RIGHT, start + index
    return Outcome(sample.record, truths, replace(found, mask=None), verdicts, matches, pixel_counts)


def _box_closeness(found: Found, truths: Objects) -> tuple[np.ndarray, np.ndarray]:
    """(findings, truths), 0 where they cannot match; and the findings that lie on an ignored box, by COCO's rule."""
    alike = found.labels[:, None] == truths.labels
    overlap = iou(found.boxes[:, None], truths.boxes) * alike
    inside = shared_areas(found.boxes[:, None], truths.boxes[truths.ignored]) >= MATCH_IOU * areas(found.boxes)[:, None]
    return overlap * (overlap >= MATCH_IOU), (inside & alike[:, truths.ignored]).any(1)


def _circle_closeness(found: Found, truths: Objects, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for circles: centres within half the true radius, and sizes within a factor of 1.5."""
    distance = np.linalg.norm(centres(found.boxes)[:, None] - centres(truths.boxes), axis=-1)
    size, true_size = diameters(found.boxes)[:, None], diameters(truths.boxes)
    near = (distance <= true_size / 4) & (size <= 1.5 * true_size) & (true_size <= 1.5 * size)
    columns, rows = centres(found.boxes).astype(int).T
    return near / (1 + distance), near[:, truths.ignored].any(1) | (mask[rows, columns] == IGNORE)
