"""The page on which to review what `predict` found."""

import heapq
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from callbacks.report.page import write_page
from callbacks.report.shots import BLUE, MOST_MARKS, Mark, Shot, Tint, shoot
from datamodules.card import Card
from datamodules.geometry.boxes import diameters
from datamodules.geometry.found import Found
from datamodules.sources.images import Picture

PICTURED, LISTED = 200, 20_000
"""How many images get pictures, and how many of the rest a line of text."""
CLOSE_UPS = 12
OVERVIEW_SIDE, CLOSE_UP_SIDE = 640, 256


@dataclass(order=True)
class Entry:
    """One image. The greater comes first on the page."""

    confidence: float
    """0 where nothing was found."""
    earliness: int
    name: str = field(compare=False)
    summary: str = field(compare=False)
    shots: list[Shot] = field(compare=False, default_factory=list)
    """The whole picture, then its close-ups."""
    unshown: int = field(compare=False, default=0)
    """Findings that have no close-up."""


class Gallery:
    """Collects images as they are predicted. Only the most confident are drawn, so its size is bounded."""

    def __init__(self, card: Card, pictured: int = PICTURED) -> None:
        self.card, self.most_pictured = card, pictured
        self.images = self.images_with_findings = self.findings = 0
        self.failures: list[tuple[str, str]] = []
        self._has_masks = False
        self._pictured: list[Entry] = []
        self._listed: list[Entry] = []

    def add(self, name: str, picture: Picture, found: Found) -> None:
        """`found` is already thresholded, with boxes in the pixels of `picture.source_size`."""
        mask = None if found.mask is None else found.mask >= self.card.mask_threshold * 256
        entry = Entry(self._confidence(found, mask), -self.images, name, self._summary(found, mask))
        self.images += 1
        self.images_with_findings += entry.confidence > 0
        self.findings += len(found.scores)
        self._has_masks |= mask is not None
        displaced = _keep_greatest(self._pictured, entry, self.most_pictured)
        if displaced is not entry:
            entry.shots = self._shots(picture, found, mask)
            entry.unshown = max(len(found.scores) - CLOSE_UPS, 0)
        if displaced is not None:
            displaced.shots = []
            _keep_greatest(self._listed, displaced, LISTED)

    def fail(self, name: str, message: str) -> None:
        self.failures.append((name, message))

    def write(self, path: Path) -> None:
        pictured, listed = sorted(self._pictured, reverse=True), sorted(self._listed, reverse=True)
        write_page(
            Path(path),
            Path(__file__).with_name("gallery.html"),
            gallery=self,
            card=self.card,
            has_masks=self._has_masks,
            pictured=[entry for entry in pictured if entry.confidence],
            listed=[(entry.name, entry.confidence, entry.summary) for entry in listed if entry.confidence],
            empty_pictured=[entry for entry in pictured if not entry.confidence],
            empty_listed=[entry.name for entry in listed if not entry.confidence],
            left_out=self.images - len(pictured) - len(listed),
            failures=self.failures[:LISTED],
        )

    @staticmethod
    def _confidence(found: Found, mask: np.ndarray | None) -> float:
        """The best score or, with a mask alone, the mean probability inside it."""
        if len(found.scores):
            return float(found.scores.max())
        if mask is None or found.mask is None or not mask.any():
            return 0.0
        return float(found.mask.mean(where=mask)) / 256

    def _summary(self, found: Found, mask: np.ndarray | None) -> str:
        counts = np.bincount(found.labels)
        parts = [f"{counts[label]} × {self.card.classes[label]}" for label in np.flatnonzero(counts)]
        if mask is not None:
            parts.append(f"the mask covers {np.count_nonzero(mask) / mask.size:.1%}")
        return ", ".join(parts)

    def _shots(self, picture: Picture, found: Found, mask: np.ndarray | None) -> list[Shot]:
        pixels, size, shape = picture.pixels, picture.source_size, "round" * self.card.framing.whole_objects
        found = found.select(np.argsort(-found.scores, kind="stable")[:MOST_MARKS])
        marks = [
            Mark(box, shape, f"{self.card.classes[label]} {score:.2f}", int(label))
            for box, label, score in zip(found.boxes, found.labels, found.scores, strict=True)
        ]
        numbered = [mark._replace(tag=str(number)) for number, mark in enumerate(marks[:CLOSE_UPS], 1)]
        tints = [] if mask is None else [Tint(mask, BLUE)]
        shots = [shoot(pixels, size, numbered + marks[CLOSE_UPS:], tints=tints, side=OVERVIEW_SIDE)]
        for number, (mark, box) in enumerate(zip(marks[:CLOSE_UPS], found.boxes, strict=False), 1):
            note = f"{number}. {mark.title}, {diameters(box):.0f} px"
            shots.append(shoot(pixels, size, [mark], note=note, around=box, side=CLOSE_UP_SIDE))
        return shots


def _keep_greatest(heap: list[Entry], entry: Entry, most: int) -> Entry | None:
    """Adds the entry, and gives back the least one if there is no room for it."""
    if len(heap) < most:
        heapq.heappush(heap, entry)
        return None
    return heapq.heappushpop(heap, entry)
