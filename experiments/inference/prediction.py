"""What was found in one image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from datamodules.card import Card
from datamodules.geometry.boxes import centres, diameters, rescaled
from datamodules.geometry.found import Found
from datamodules.geometry.patch import Patch
from datamodules.geometry.scene import Scene
from datamodules.sources.georeference import Georeference

_MOST_ROWS = 256


@dataclass(eq=False)
class Prediction:
    """One image's objects, most confident first, in its pixels as a viewer shows it."""

    card: Card
    size: tuple[int, int]
    """The image's width and height."""
    found: Found
    place: Georeference | None = None
    camera: tuple[float, float] | None = None
    """The longitude and latitude of the camera, from a photo's EXIF. It is not where the objects are."""
    notes: list[str] = field(default_factory=list)
    """How the image was scaled and stretched."""
    seen: Patch | Scene | None = None
    """The image as the network saw it. None for a result that was read back from a journal."""

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4): xmin, ymin, xmax, ymax."""
        return self.found.boxes

    @property
    def scores(self) -> np.ndarray:
        return self.found.scores

    @property
    def labels(self) -> list[str]:
        return [self.card.classes[label] for label in self.found.labels.tolist()]

    @property
    def circles(self) -> np.ndarray:
        """(N, 3): x, y and diameter, for craters."""
        return np.column_stack([centres(self.boxes), diameters(self.boxes)])

    @cached_property
    def positions(self) -> np.ndarray | None:
        """(N, 2): the longitude and latitude of each centre, for an image on a map."""
        return self.place.to_lonlat(centres(self.boxes)) if self.place else None

    @cached_property
    def diameters_km(self) -> np.ndarray | None:
        """(N,): of the circles on the ground that the boxes enclose, however the map stretches or shears them."""
        if not self.place:
            return None
        (a, b), (c, d) = self.place.jacobian(centres(self.boxes)).transpose(1, 2, 0)
        # A circle's box is its diameter times the norms of the inverse's rows.
        metres = np.abs(a * d - b * c) / np.sqrt(np.hypot(a, c) * np.hypot(b, d))
        return np.asarray(diameters(self.boxes) * metres / 1000)

    @property
    def has_mask(self) -> bool:
        return self.seen.has_mask if isinstance(self.seen, Scene) else self.found.mask is not None

    @cached_property
    def mask(self) -> np.ndarray | None:
        """(H, W) bool, from a crater model. For a scene that is too large to hold, take `mask_rows`."""
        return np.concatenate(list(self.mask_rows())) if self.has_mask else None

    def mask_rows(self) -> Iterator[np.ndarray]:
        """The mask as consecutive bands of rows."""
        return (levels >= self.card.mask_level for levels in self.probability_rows())

    def probability_rows(self) -> Iterator[np.ndarray]:
        """The same bands before the threshold, in 256ths."""
        bands = self.seen.mask() if isinstance(self.seen, Scene) else iter([np.asarray(self.found.mask)])
        if self.seen is None or self.seen.size == self.size:
            yield from bands
            return
        columns, rows = (
            ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(self.seen.size, self.size, strict=True)
        )
        top = 0
        for band in bands:
            first, last = np.searchsorted(rows, [top, top + len(band)]).tolist()
            for start in range(first, last, _MOST_ROWS):
                yield band[rows[start : min(start + _MOST_ROWS, last)] - top][:, columns]
            top += len(band)

    def view(self, region: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Pixels that show at least a region, `side` across if they can, and the region that they do show."""
        assert self.seen is not None
        if isinstance(self.seen, Patch):
            return self.seen.pixels, np.array([0, 0, *self.size])
        pixels, shown = self.seen.view(rescaled(region, self.size, self.seen.size), side)
        return pixels, rescaled(shown, self.seen.size, self.size)
