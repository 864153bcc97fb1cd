"""A trained model, ready to use."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.boxes import centres, diameters
from datamodules.geometry.found import Found
from datamodules.geometry.scanning import LEAST_SCORE, scan
from datamodules.sources.files import THREADS
from datamodules.sources.images import Picture, read_picture


@dataclass(eq=False)
class Prediction:
    """One image's objects, most confident first, in its pixels as a viewer shows it."""

    card: Card
    picture: Picture
    """As the network saw it."""
    found: Found

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4): xmin, ymin, xmax, ymax."""
        return self.found.boxes

    @property
    def scores(self) -> np.ndarray:
        return self.found.scores

    @property
    def labels(self) -> list[str]:
        return [self.card.classes[label] for label in self.found.labels]

    @property
    def circles(self) -> np.ndarray:
        """(N, 3): x, y and diameter, for craters."""
        return np.column_stack([centres(self.boxes), diameters(self.boxes)])

    @property
    def mask(self) -> np.ndarray | None:
        """(H, W) bool, from a crater model."""
        return None if self.found.mask is None else self.found.mask >= self.card.mask_threshold * 256


class Predictor:
    """Reads, frames and scores images exactly as the model's validation did.

    Args:
        weights: A checkpoint.
        threshold: The least score to report. By default, the one chosen on validation.
        mask_threshold: The same for a mask's pixels.
        device: `cpu`, `cuda`, `cuda:N` or `mps`. By default, the best one present.
        batch_size: Images or tiles in one call of the network.
        bands: The bands to read, counted from 1. By default, as in training.
        task: Refuse a model of any other task.
    """

    def __init__(
        self,
        weights: str | os.PathLike[str],
        *,
        threshold: float | None = None,
        mask_threshold: float | None = None,
        device: str | None = None,
        batch_size: int = 8,
        bands: list[int] | None = None,
        task: str | None = None,
    ) -> None:
        from experiments.inference.torch_runtime import load_checkpoint

        for name, value in ("threshold", threshold), ("mask_threshold", mask_threshold):
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"--{name} is {value}; give a score from 0 to 1.")
        if batch_size < 1:
            raise InputError(f"--batch_size is {batch_size}; give 1 or more.")
        self.batch_size = batch_size
        self._run, card = load_checkpoint(Path(weights), device, task)
        self.card = replace(
            card,
            threshold=card.threshold if threshold is None else threshold,
            mask_threshold=card.mask_threshold if mask_threshold is None else mask_threshold,
            pixels=replace(card.pixels, bands=tuple(bands)) if bands else card.pixels,
        )

    def __call__(self, image: str | os.PathLike[str]) -> Prediction:
        return self._predict([self._read(Path(image))])[0]

    def stream(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Prediction | InputError]]:
        """Many files in order, in batches, decoded ahead on threads. An unreadable file gives its error in its turn."""
        # Pictures that keep their resolution may be whole scenes, so few of them are held.
        group = self.batch_size if self.card.framing.long_side else 1
        ahead: deque[tuple[Path, Future[Picture]]] = deque()
        with ThreadPoolExecutor(THREADS) as pool:
            for path in paths:
                ahead.append((path, pool.submit(self._read, path)))
                if len(ahead) == 2 * group:
                    yield from self._finish([ahead.popleft() for _ in range(group)])
            yield from self._finish(list(ahead))

    def _read(self, path: Path) -> Picture:
        return read_picture(path, self.card.pixels, long_side=self.card.framing.long_side)

    def _finish(self, jobs: list[tuple[Path, Future[Picture]]]) -> Iterator[tuple[Path, Prediction | InputError]]:
        predictions = iter(
            self._predict([job.result() for _, job in jobs if not isinstance(job.exception(), InputError)])
        )
        for path, job in jobs:
            yield path, error if isinstance(error := job.exception(), InputError) else next(predictions)

    def _predict(self, pictures: list[Picture]) -> list[Prediction]:
        card = self.card
        # Candidates below the threshold still vote on a box, as they did in validation.
        results = scan(
            self._run, pictures, card.framing, card.suppression_iou, min(card.threshold, LEAST_SCORE), self.batch_size
        )
        return [
            Prediction(card, picture, found.above(card.threshold))
            for picture, found in zip(pictures, results, strict=True)
        ]

    @cached_property
    def finds_objects(self) -> bool:
        """False for a network that gives only a mask."""
        side = min(self.card.framing.image_size, 128)
        return "boxes" in self._run(np.zeros((1, side, side, self.card.pixels.channels), np.uint8))
