"""A trained model, ready to use."""

import hashlib
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.boxes import rescaled
from datamodules.geometry.found import Found
from datamodules.geometry.patch import Patch
from datamodules.geometry.scanning import scan_with
from datamodules.geometry.scene import Scene
from datamodules.geometry.search import Search
from datamodules.sources.files import THREADS, find_images
from datamodules.sources.pixels.rule import with_channels
from experiments.inference.journal import stamp_of
from experiments.inference.opening import Opened, open_image
from experiments.inference.planning import LARGEST_SCALE
from experiments.inference.prediction import Prediction
from experiments.inference.runtimes import Runtime, open_model
from experiments.inference.shelf import DiskShelf

CRATER_MODEL = Path(__file__).parents[1] / "models" / "crater.onnx"
Watch = Callable[[Opened, float], None]
"""Told of an image that is being tiled, and the share of it that is done."""


class Predictor:
    """Reads, frames and scores images as the model's validation did, and tiles a scene at the scale of training.

    Args:
        weights: A checkpoint or an exported ONNX file. By default, the crater model in the package.
        threshold: The least score to report. By default, the one chosen on validation.
        mask_threshold: The same for a mask's pixels.
        device: `cpu`, `cuda`, `cuda:N` or `mps`. By default, the best one present.
        runtime: What runs an ONNX file: `onnxruntime`, the default, or `openvino`.
        batch_size: Images or tiles in one call of the network.
        bands: The bands to read, counted from 1. By default, as in training.
        tile: True treats every image as a scene, and False shrinks each whole. By default, each is judged.
        scale: Resize every image by this factor, and tile it.
        task: Refuse a model of any other task.
    """

    def __init__(
        self,
        weights: str | os.PathLike[str] | None = None,
        *,
        threshold: float | None = None,
        mask_threshold: float | None = None,
        device: str | None = None,
        runtime: Runtime | None = None,
        batch_size: int = 8,
        bands: list[int] | None = None,
        tile: bool | None = None,
        scale: float | None = None,
        task: str | None = None,
    ) -> None:
        for name, value in ("threshold", threshold), ("mask_threshold", mask_threshold):
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"--{name} is {value}; give a score from 0 to 1.")
        if batch_size < 1:
            raise InputError(f"--batch_size is {batch_size}; give 1 or more.")
        if bands and min(bands) < 1:
            raise InputError(f"--bands has {min(bands)}; bands are counted from 1.")
        if scale is not None and not 0 < scale <= LARGEST_SCALE:
            raise InputError(f"--scale is {scale}; give a factor above 0 and up to {LARGEST_SCALE:g}, such as 0.5.")
        if scale is not None and tile is False:
            raise InputError("--scale tiles an image, which --tile false forbids. Give only one of them.")
        if weights is None and task not in (None, "crater"):
            raise InputError(f"No {task} model comes in the package. Give --weights, such as a run's best.ckpt.")
        self.weights, self.tile, self.scale = (
            CRATER_MODEL if weights is None else Path(weights).expanduser(),
            tile,
            scale,
        )
        run, card = open_model(self.weights, task=task, device=device, runtime=runtime)
        if bands and with_channels(np.zeros((1, 1, len(bands)), np.uint8), card.pixels.channels) is None:
            raise InputError(f"--bands names {len(bands)} bands, but the model takes {card.pixels.channels}.")
        self.card = card = replace(
            card,
            threshold=card.threshold if threshold is None else threshold,
            mask_threshold=card.mask_threshold if mask_threshold is None else mask_threshold,
            pixels=replace(card.pixels, bands=tuple(bands)) if bands else card.pixels,
        )
        self._search = Search(run, card.framing, card.suppression_iou, card.threshold, batch_size, card.pixels.channels)

    @property
    def finds_objects(self) -> bool:
        """False for a network that gives only a mask."""
        return "boxes" in self._search.outputs

    def __call__(self, image: str | os.PathLike[str]) -> Prediction:
        opened = self._open(image)
        return self._tiled(opened, None, None) if opened.is_tiled else self._whole([opened])[0]

    def stream(
        self, paths: Iterable[Path] | Path | str, *, scratch: Path | None = None, watch: Watch | None = None
    ) -> Iterator[tuple[Path, Prediction | InputError]]:
        """Many files in order, in batches, decoded ahead on threads. An unreadable file gives its error in its turn.

        `paths` may be a folder, which stands for every image below it.

        A large scene's rows wait in a temporary folder. Under `scratch` they stay until the next result is asked for,
        so that after an interruption the same model and options go on from them.
        """
        if isinstance(paths, str | os.PathLike):
            paths = find_images(Path(paths).expanduser())
        ahead: deque[tuple[Path, Future[Opened]]] = deque()
        group, pool = self._search.batch_size, ThreadPoolExecutor(THREADS)
        try:
            for path in paths:
                ahead.append((path, pool.submit(self._open, path)))
                if len(ahead) == 2 * group:
                    yield from self._finish([ahead.popleft() for _ in range(group)], scratch, watch)
            while ahead:
                yield from self._finish([ahead.popleft() for _ in range(min(group, len(ahead)))], scratch, watch)
        finally:
            pool.shutdown(cancel_futures=True)

    def _open(self, image: str | os.PathLike[str]) -> Opened:
        path = Path(image).expanduser()
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            raise InputError(f"{path} is a folder. Give one image, or give the folder to `stream`.")
        return open_image(path, self.card, self.tile, self.scale)

    def _finish(
        self, jobs: list[tuple[Path, Future[Opened]]], scratch: Path | None, watch: Watch | None
    ) -> Iterator[tuple[Path, Prediction | InputError]]:
        wholes = iter(self._whole([job.result() for _, job in jobs if not (job.exception() or job.result().is_tiled)]))
        while jobs:
            path, job = jobs.pop(0)  # or the group would keep each large picture that it has decoded
            folder = scratch / _fingerprint(path) if scratch and not job.exception() and job.result().is_tiled else None
            result: Prediction | InputError
            try:
                result = self._tiled(job.result(), folder, watch) if job.result().is_tiled else next(wholes)
            except InputError as error:
                result = error
            yield path, result
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _whole(self, images: list[Opened]) -> list[Prediction]:
        pictures, predictions = [image.decode() for image in images], []
        for image, picture, found in zip(images, pictures, scan_with(self._search, pictures), strict=True):
            predictions.append(self._prediction(image, found, Patch(picture.pixels, picture.valid)))
        return predictions

    def _tiled(self, image: Opened, folder: Path | None, watch: Watch | None) -> Prediction:
        if not image.scrolls:
            image.decode()  # EXIF after a PNG's pixels may turn it, and change its size.
        scene = Scene(self._search, image.size, DiskShelf(folder) if image.scrolls else {}, image.plan.stretch)
        for share in scene.scan(image.rows):
            if watch:
                watch(image, share)
        found = scene.objects()
        return self._prediction(
            image, replace(found, boxes=rescaled(found.boxes, scene.size, image.source_size)), scene
        )

    def _prediction(self, image: Opened, found: Found, seen: Patch | Scene) -> Prediction:
        camera = None if image.place else (image.picture or image.header).position
        found = found.above(self.card.threshold)
        return Prediction(self.card, image.source_size, found, image.place, camera, image.notes, seen)


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(ascii((str(path), stamp_of(path))).encode()).hexdigest()[:16]
