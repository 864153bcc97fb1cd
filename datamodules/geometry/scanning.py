"""From pictures to what is in them. Validation and prediction both come through here, so their results agree."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from datamodules.geometry.boxes import centres, rescaled
from datamodules.geometry.found import Found, on_picture
from datamodules.geometry.framing import Framing
from datamodules.geometry.outlines import with_outlines
from datamodules.geometry.patch import Patch
from datamodules.geometry.scene import Scene
from datamodules.geometry.search import LEAST_SCORE, Run, Search


class Scannable(Protocol):
    @property
    def pixels(self) -> np.ndarray: ...
    @property
    def valid(self) -> np.ndarray | None: ...
    @property
    def source_size(self) -> tuple[int, int]: ...


def scan(
    run: Run,
    pictures: Sequence[Scannable],
    framing: Framing,
    suppression_iou: float,
    least_score: float = LEAST_SCORE,
    batch_size: int = 8,
) -> list[Found]:
    """`pictures` are already resized to the framing. Boxes come back in the pixels of each one's source."""
    channels = pictures[0].pixels.shape[2] if pictures else 0
    return scan_with(Search(run, framing, suppression_iou, least_score, batch_size, channels), pictures)


def scan_with(search: Search, pictures: Sequence[Scannable]) -> list[Found]:
    patches = [Patch(picture.pixels, picture.valid) for picture in pictures]
    results: dict[int, Found] = {}
    # Only pictures of one shape share a batch: more padding would make a result depend on its companions.
    by_shape = defaultdict(list)
    for index, patch in enumerate(patches):
        if max(patch.size) > search.framing.image_size:
            results[index] = _tiled(search, patch)
        else:
            by_shape[patch.padded_shape].append(index)
    for indices in by_shape.values():
        for index, found in zip(indices, search.look([patches[index] for index in indices]), strict=True):
            results[index] = _whole(search, patches[index], found)
    return [
        replace(results[index], boxes=rescaled(results[index].boxes, patches[index].size, picture.source_size))
        for index, picture in enumerate(pictures)
    ]


def _tiled(search: Search, patch: Patch) -> Found:
    scene = Scene(search, patch.size, {})
    deque(scene.scan(patch.rows), 0)
    return replace(scene.objects(), mask=np.concatenate(list(scene.mask())) if scene.has_mask else None)


def _whole(search: Search, patch: Patch, found: Found) -> Found:
    if search.framing.whole_objects and found.mask is not None and (len(found.scores) or "boxes" in search.outputs):
        found = replace(found, mask=with_outlines(found.mask, found))
    found = on_picture(found, patch.size, search.framing.whole_objects)
    if patch.valid is None:
        return found
    columns, rows = centres(found.boxes).astype(int).T
    return replace(
        found.select(patch.valid[rows, columns]), mask=None if found.mask is None else found.mask * patch.valid
    )
