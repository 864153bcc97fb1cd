"""Showing a network pieces that are no larger than its input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datamodules.geometry.found import Found
from datamodules.geometry.framing import FILL, Framing
from datamodules.geometry.outlines import LEAST_OUTLINE_SCORE
from datamodules.geometry.patch import Patch
from datamodules.geometry.suppression import VOTE_SHARE, suppress
from datamodules.geometry.tiling import MENDING_SHARE

LEAST_SCORE = 0.001
MOST_CANDIDATES = 6000
MOST_OBJECTS = 1000
"""On one tile."""

Run = Callable[[np.ndarray], dict[str, np.ndarray]]
"""A network: (B, H, W, C) uint8 -> `boxes` and `scores`, a `mask`, or all three."""


@dataclass(frozen=True)
class Search:
    """A network, and what is wanted of it."""

    run: Run
    framing: Framing
    suppression_iou: float
    least_score: float = LEAST_SCORE
    """Objects of this score or more are the same whatever it is. Some fainter ones come too."""
    batch_size: int = 8
    channels: int = 3

    @cached_property
    def outputs(self) -> set[str]:
        """The names of what the network gives."""
        side = min(self.framing.image_size, 128)
        return set(self.run(np.zeros((1, side, side, self.channels), np.uint8)))

    def look(self, patches: Sequence[Patch]) -> Iterator[Found]:
        """What is on each patch, in its own pixels. They have one padded shape."""
        for start in range(0, len(patches), self.batch_size):
            batch = patches[start : start + self.batch_size]
            # In memory each channel is one plane, as GDAL gives a scene and as the runtimes take it.
            images = np.moveaxis(np.full((len(batch), self.channels, *batch[0].padded_shape), FILL, np.uint8), 1, -1)
            for image, patch in zip(images, batch, strict=True):
                image[: patch.pixels.shape[0], : patch.pixels.shape[1]] = patch.filled()
            outputs = self.run(images)
            for row, patch in enumerate(batch):
                yield self._found({name: values[row] for name, values in outputs.items()}, *patch.pixels.shape[:2])

    def _found(self, outputs: dict[str, np.ndarray], height: int, width: int) -> Found:
        found, least = Found(), self.least_score * MENDING_SHARE
        if "mask" in outputs:
            levels = outputs["mask"][:height, :width] * 256
            found.mask = np.minimum(levels, 255, out=levels).astype(np.uint8)
            least = min(least, LEAST_OUTLINE_SCORE)
        if "boxes" not in outputs:
            return found
        # Suppression is most of the work beside the network's, so it is spared the candidates that cannot matter.
        scores, faintest = outputs["scores"], max(least * VOTE_SHARE, min(self.least_score, LEAST_SCORE), 1e-9)
        points, labels = np.divmod(np.flatnonzero(scores >= faintest), scores.shape[1])
        order = np.argsort(-scores[points, labels], kind="stable")[:MOST_CANDIDATES]
        found = Found(outputs["boxes"][points], scores[points, labels], labels, found.mask).select(order)
        kept, voted = suppress(found.boxes, found.scores, found.labels, self.suppression_iou)
        return replace(found.select(kept), boxes=voted).select(slice(MOST_OBJECTS)).above(least)
