"""From pictures to what is in them. Validation and prediction both come through here, so their results agree."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from datamodules.geometry.boxes import areas, centred_within, centres, clipped, rescaled
from datamodules.geometry.found import Found
from datamodules.geometry.outlines import with_outlines
from datamodules.geometry.suppression import suppress
from datamodules.geometry.tiling import Tile, merge, tiles_of

FILL = 114
"""The grey of padding, in training as in use."""
STRIDE = 32
LEAST_SCORE = 0.001
MOST_CANDIDATES = 6000
MOST_OBJECTS = 1000
"""On one tile."""

Run = Callable[[np.ndarray], dict[str, np.ndarray]]
"""A network: (B, H, W, C) uint8 -> `boxes` and `scores`, a `mask`, or all three."""


class Scannable(Protocol):
    @property
    def pixels(self) -> np.ndarray: ...
    @property
    def valid(self) -> np.ndarray | None: ...
    @property
    def source_size(self) -> tuple[int, int]: ...


@dataclass(frozen=True)
class Framing:
    """How an image meets the network. A checkpoint stores it."""

    image_size: int
    """The side of the largest piece that the network is given. A larger picture is tiled."""
    long_side: int | None
    """What an image's longer side is resized to first. None keeps its resolution."""
    whole_objects: bool = False
    """A box may reach past the image's edge, as a crater's outline does, but its centre may not."""


def padded_side(side: int) -> int:
    return -(-side // STRIDE) * STRIDE


def scan(
    run: Run,
    pictures: Sequence[Scannable],
    framing: Framing,
    suppression_iou: float,
    least_score: float = LEAST_SCORE,
    batch_size: int = 8,
) -> list[Found]:
    """`pictures` are already resized to the framing. Boxes come back in the pixels of each one's source."""
    layouts = [tiles_of(picture.pixels.shape[1], picture.pixels.shape[0], framing.image_size) for picture in pictures]
    # Only tiles of one shape share a batch: more padding would make a result depend on its companions.
    by_shape = defaultdict(list)
    for index, tiles in enumerate(layouts):
        for tile in tiles:
            left, top, right, bottom = tile.region
            by_shape[padded_side(bottom - top), padded_side(right - left)].append((index, tile))

    parts: list[list[Found]] = [[] for _ in pictures]
    masks: dict[int, np.ndarray] = {}
    for shape, queue in by_shape.items():
        for start in range(0, len(queue), batch_size):
            jobs = queue[start : start + batch_size]
            outputs = run(np.stack([_cut(pictures[index], tile, shape) for index, tile in jobs]))
            for row, (index, tile) in enumerate(jobs):
                if "boxes" in outputs:
                    boxes = outputs["boxes"][row] + np.tile(tile.region[:2], 2).astype(np.float32)
                    parts[index].append(_objects(boxes, outputs["scores"][row], suppression_iou, least_score))
                if "mask" in outputs:
                    if index not in masks:
                        masks[index] = np.empty(pictures[index].pixels.shape[:2], np.uint8)
                    _paste(outputs["mask"][row], tile, masks[index])
    merged = [
        merge(tiles, found, suppression_iou) if found else Found() for tiles, found in zip(layouts, parts, strict=True)
    ]
    return [
        _on_source(replace(found, mask=masks.get(index)), picture, framing, bool(parts[index]))
        for index, (found, picture) in enumerate(zip(merged, pictures, strict=True))
    ]


def _cut(picture: Scannable, tile: Tile, shape: tuple[int, int]) -> np.ndarray:
    left, top, right, bottom = tile.region
    canvas = np.full((*shape, picture.pixels.shape[2]), FILL, np.uint8)
    canvas[: bottom - top, : right - left] = picture.pixels[top:bottom, left:right]
    if picture.valid is not None:
        canvas[: bottom - top, : right - left][~picture.valid[top:bottom, left:right]] = FILL
    return canvas


def _objects(boxes: np.ndarray, scores: np.ndarray, suppression_iou: float, least_score: float) -> Found:
    points, labels = np.nonzero(scores >= max(least_score, 1e-9))
    order = np.argsort(-scores[points, labels], kind="stable")[:MOST_CANDIDATES]
    found = Found(boxes[points], scores[points, labels], labels).select(order)
    kept, voted = suppress(found.boxes, found.scores, found.labels, suppression_iou)
    return replace(found.select(kept), boxes=voted).select(slice(MOST_OBJECTS))


def _paste(probabilities: np.ndarray, tile: Tile, mask: np.ndarray) -> None:
    (x, y), (left, top, right, bottom) = tile.region[:2], tile.core
    mask[top:bottom, left:right] = np.minimum(probabilities[top - y : bottom - y, left - x : right - x] * 256, 255)


def _on_source(found: Found, picture: Scannable, framing: Framing, has_objects: bool) -> Found:
    height, width = picture.pixels.shape[:2]
    frame = (0, 0, width, height)
    if framing.whole_objects and found.mask is not None and has_objects:
        found = replace(found, mask=with_outlines(found.mask, found))
    if not framing.whole_objects:
        found = replace(found, boxes=clipped(found.boxes, frame))
    found = found.select(centred_within(found.boxes, frame) & (areas(found.boxes) > 0))
    if picture.valid is not None:
        columns, rows = centres(found.boxes).astype(int).T
        found = found.select(picture.valid[rows, columns])
        if found.mask is not None:
            found.mask[~picture.valid] = 0
    return replace(found, boxes=rescaled(found.boxes, (width, height), picture.source_size))
