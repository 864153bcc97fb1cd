"""Plans mosaic, crops, zoom, flips and turns, and moves the boxes. A few numbers a picture, so it runs on the host."""

from typing import NamedTuple

import numpy as np

from datamodules.augment.options import Augment
from datamodules.batches import Objects
from datamodules.geometry.boxes import areas, centred_within, centres, clipped

LEAST_SHOWN = 0.1
"""A box that keeps less than this share of its area is dropped."""
CORNERS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])


class Layout(NamedTuple):
    """Each picture has four pieces, in reading order, which meet at its seam. Without mosaic the first fills it."""

    side: int
    seams: np.ndarray
    """(B, 2): x and y, in whole pixels."""
    sources: np.ndarray
    """(B, 4): the image that each piece shows."""
    linear: np.ndarray
    """(B, 4, 2, 2): picture point = linear @ image point + offset."""
    offsets: np.ndarray
    """(B, 4, 2)."""

    @property
    def regions(self) -> np.ndarray:
        """(B, 4, 4): the pieces, as boxes."""
        seams = self.seams[:, None]
        return np.concatenate([np.where(CORNERS < 0, 0, seams), np.where(CORNERS < 0, seams, self.side)], -1)


def plan(
    sizes: np.ndarray, objects: list[Objects], side: int, mosaic_p: float, augment: Augment, random: np.random.Generator
) -> Layout:
    """`sizes` (B, 2) are the images' widths and heights. Each image is the first piece of one picture."""
    count = len(sizes)
    mosaic = random.random(count) < mosaic_p
    sources = np.column_stack([np.arange(count), *(random.permutation(count) for _ in range(3))])
    by_corners = augment.mosaic_layout == "corners"
    zooms = np.where(
        random.random((count, 4)) < augment.zoom_p, 1 + augment.zoom * random.uniform(-1, 1, (count, 4)), 1
    )
    if by_corners:
        zooms = zooms[:, :1].repeat(4, 1)
    linear = _orientations(count, augment, random) * zooms[..., None, None]
    slack = augment.shift * side
    spread = zooms[:, :1] / 2 if by_corners else 0.25
    seams = side * (0.5 + spread * random.uniform(-1, 1, (count, 2))) + by_corners * slack * random.uniform(
        -1, 1, (count, 2)
    )
    seams = np.where(mosaic[:, None], seams.round().clip(0, side), side)
    layout = Layout(side, seams, sources, linear, np.zeros((count, 4, 2)))

    # Places are chosen in the turned and zoomed image, measured from its middle.
    middles = sizes[sources] / 2
    reach = _apply(np.abs(linear), middles)
    half_piece = (layout.regions[..., 2:] - layout.regions[..., :2]) / 2
    freedom = np.abs(reach - half_piece) + slack
    looked_at = freedom * random.uniform(-1, 1, (count, 4, 2))
    for row, piece in np.argwhere(random.random((count, 4)) < augment.focus_p):
        boxes = objects[sources[row, piece]].boxes
        shown = boxes[centred_within(boxes, (0, 0, *sizes[sources[row, piece]]))]
        if len(shown):
            target = linear[row, piece] @ (centres(shown[random.integers(len(shown))]) - middles[row, piece])
            target += 0.6 * half_piece[row, piece] * random.uniform(-1, 1, 2)
            looked_at[row, piece] = target.clip(-freedom[row, piece], freedom[row, piece])
    placed = centres(layout.regions) - looked_at
    if by_corners:
        placed = np.where(mosaic[:, None, None], seams[:, None] + CORNERS * reach, placed)
    # Whole-pixel offsets leave an unzoomed piece as sharp as its image.
    return layout._replace(offsets=(placed - _apply(linear, middles)).round())


def _apply(linear: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (linear @ points[..., None])[..., 0]


def _orientations(count: int, augment: Augment, random: np.random.Generator) -> np.ndarray:
    def chance(probability: float) -> np.ndarray:
        return random.random((count, 4)) < probability

    stretch = (1 + augment.stretch) ** random.uniform(-0.5, 0.5, (count, 4))
    linear = np.zeros((count, 4, 2, 2))
    linear[..., 0, 0] = np.where(chance(augment.flip_p), -1, 1) * stretch
    linear[..., 1, 1] = np.where(chance(augment.vertical_flip_p), -1, 1) / stretch
    linear = np.where(chance(augment.transpose_p)[..., None, None], linear[..., ::-1, :], linear)
    angles = np.radians(augment.rotate_degrees) * random.uniform(-1, 1, (count, 4)) * chance(augment.rotate_p)
    turns = np.stack([np.cos(angles), -np.sin(angles), np.sin(angles), np.cos(angles)], -1)
    return turns.reshape(count, 4, 2, 2) @ linear


def moved_boxes(boxes: np.ndarray, linear: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The boxes around the moved inscribed ellipses: exact for flips and zoom, and tight for a turn."""
    middles = _apply(linear, centres(boxes)) + offsets
    halves = np.sqrt(_apply(linear**2, ((boxes[..., 2:] - boxes[..., :2]) / 2) ** 2))
    return np.concatenate([middles - halves, middles + halves], -1)


def place_objects(
    layout: Layout, sizes: np.ndarray, objects: list[Objects], whole: bool, augment: Augment
) -> list[Objects]:
    """Each picture's labels. `whole` boxes are not clipped, and are learnt where their centre shows."""
    sources = layout.sources.ravel()
    boxes, labels, ignored = (np.concatenate(column) for column in zip(*(objects[s] for s in sources), strict=True))
    pieces = np.repeat(np.arange(len(sources)), [len(objects[source].boxes) for source in sources])
    linear, offsets = layout.linear.reshape(-1, 2, 2)[pieces], layout.offsets.reshape(-1, 2)[pieces]
    regions = layout.regions.reshape(-1, 4)[pieces]
    frames = np.pad(sizes[sources[pieces]], ((0, 0), (2, 0)))

    moved = moved_boxes(boxes, linear, offsets)
    shown = clipped(moved_boxes(clipped(boxes, frames), linear, offsets), regions)
    share = areas(shown) / np.maximum(areas(moved), 1e-9)
    if whole:
        learnt = centred_within(moved, regions) & centred_within(boxes, frames)
        shown = np.where(learnt[:, None], moved, shown)
        kept = learnt | ignored & (share > LEAST_SHOWN)
    else:
        room = ((regions[:, 2:] - regions[:, :2]) / np.maximum(moved[:, 2:] - moved[:, :2], 1e-9)).clip(max=1).prod(1)
        least = np.maximum(augment.least_visible, augment.least_of_possible * room)
        learnt = (share >= least - 1e-6) & (shown[:, 2:] - shown[:, :2] > 2).all(1)
        kept = learnt | (share > LEAST_SHOWN)
    rows = (kept & (pieces // 4 == row) for row in range(len(layout.seams)))
    return [Objects(shown[row], labels[row], (ignored | ~learnt)[row]) for row in rows]
