"""The page on which to review what `predict` found."""

import heapq
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from callbacks.report.page import write_page
from callbacks.report.shots import BLUE, MOST_MARKS, Mark, Shot, Tint, shoot
from datamodules.card import Card
from datamodules.geometry.boxes import centres, diameters
from datamodules.geometry.found import Found
from experiments.inference.prediction import Prediction

PICTURED, LISTED = 200, 20_000
"""How many images get pictures, and how many of the rest a line of text."""
CLOSE_UPS = 12
OVERVIEW_SIDE, CLOSE_UP_SIDE = 640, 256
LEAST_SURROUNDINGS = 64


@dataclass(order=True)
class Entry:
    """One image. The greater comes first on the page."""

    confidence: float
    """0 where nothing was found."""
    earliness: int
    name: str = field(compare=False)
    summary: str = field(compare=False)
    objects: int = field(compare=False)
    has_mask: bool = field(compare=False)
    shots: list[Shot] = field(compare=False, default_factory=list)
    """The whole picture, then its close-ups."""

    @property
    def unshown(self) -> int:
        """Findings that have no close-up."""
        return max(self.objects - CLOSE_UPS, 0)


class Gallery:
    """Collects images as they are predicted. Only the most confident are drawn, so its size is bounded."""

    def __init__(self, card: Card, pictured: int = PICTURED) -> None:
        self.card, self.most_pictured = card, pictured
        self.images = self.images_with_findings = self.findings = 0
        self.failures: list[tuple[str, str]] = []
        self._has_masks = False
        self._pictured: list[Entry] = []
        self._listed: list[Entry] = []

    def add(self, name: str, prediction: Prediction, sketch: np.ndarray | None = None) -> Entry:
        """`sketch` is the mask's probabilities, at any resolution."""
        found, mask = prediction.found, None if sketch is None else sketch >= self.card.mask_level
        confidence, summary = self._confidence(found, sketch, mask), self._summary(found, mask)
        entry = Entry(confidence, -self.images, name, summary, len(found.scores), mask is not None)
        if len(self._pictured) < self.most_pictured or entry > self._pictured[0]:
            entry.shots = self._shots(prediction, mask)
        self._keep(entry)
        return entry

    def restore(self, plain: dict[str, Any]) -> None:
        """Takes back an entry that went through JSON."""
        shots = [
            Shot(**shot | {"marks": [(inset, Mark(*mark)) for inset, mark in shot["marks"]]}) for shot in plain["shots"]
        ]
        self._keep(replace(Entry(**plain), shots=shots, earliness=-self.images))

    def _keep(self, entry: Entry) -> None:
        self.images += 1
        self.images_with_findings += entry.confidence > 0
        self.findings += entry.objects
        self._has_masks |= entry.has_mask
        if displaced := _keep_greatest(self._pictured, entry, self.most_pictured) if entry.shots else entry:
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
    def _confidence(found: Found, sketch: np.ndarray | None, mask: np.ndarray | None) -> float:
        """The best score or, with a mask alone, the mean probability inside it."""
        if len(found.scores):
            return float(found.scores.max())
        if mask is None or sketch is None or not mask.any():
            return 0.0
        return float(sketch.mean(where=mask)) / 256

    def _summary(self, found: Found, mask: np.ndarray | None) -> str:
        counts = np.bincount(found.labels)
        parts = [f"{counts[label]} × {self.card.classes[label]}" for label in np.flatnonzero(counts)]
        if mask is not None:
            parts.append(f"the mask covers {np.count_nonzero(mask) / mask.size:.1%}")
        return ", ".join(parts)

    def _shots(self, prediction: Prediction, mask: np.ndarray | None) -> list[Shot]:
        found, shape = prediction.found, "round" * self.card.framing.whole_objects
        found = found.select(np.argsort(-found.scores, kind="stable")[:MOST_MARKS])
        marks = [
            Mark(box, shape, f"{self.card.classes[label]} {score:.2f}", label)
            for box, label, score in zip(found.boxes.tolist(), found.labels.tolist(), found.scores, strict=True)
        ]
        numbered = [mark._replace(tag=str(number)) for number, mark in enumerate(marks[:CLOSE_UPS], 1)]
        tints = [] if mask is None else [Tint(mask, BLUE)]
        pixels, _ = prediction.view(np.array([0, 0, *prediction.size]), OVERVIEW_SIDE)
        shots = [shoot(pixels, prediction.size, numbered + marks[CLOSE_UPS:], tints=tints, side=OVERVIEW_SIDE)]
        for index, (mark, box) in enumerate(zip(marks[:CLOSE_UPS], found.boxes, strict=False)):
            reach = max(2 * (box[2:] - box[:2]).max(), LEAST_SURROUNDINGS)
            pixels, shown = prediction.view(
                np.concatenate([centres(box) - reach, centres(box) + reach]), 2 * CLOSE_UP_SIDE
            )
            moved, (width, height) = box - np.tile(shown[:2], 2), shown[2:] - shown[:2]
            note = f"{index + 1}. {mark.title}, {diameters(box):.0f} px{_whereabouts(prediction, index)}"
            shots.append(
                shoot(
                    pixels,
                    (width, height),
                    [mark._replace(box=moved.tolist())],
                    note=note,
                    around=moved,
                    side=CLOSE_UP_SIDE,
                )
            )
        return shots


def _whereabouts(prediction: Prediction, index: int) -> str:
    if prediction.positions is None:
        return ""
    lon, lat = prediction.positions[index]
    return f", at {abs(lon):.5f}°{'W' if lon < 0 else 'E'} {abs(lat):.5f}°{'S' if lat < 0 else 'N'}"


def _keep_greatest(heap: list[Entry], entry: Entry, most: int) -> Entry | None:
    """Adds the entry, and gives back the least one if there is no room for it."""
    if len(heap) < most:
        heapq.heappush(heap, entry)
        return None
    return heapq.heappushpop(heap, entry)
