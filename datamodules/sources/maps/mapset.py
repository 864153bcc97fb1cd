"""The part of a set that is cut into blocks, from the whole rasters to the finished split."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from datamodules.geometry.boxes import shared_areas
from datamodules.geometry.framing import Framing
from datamodules.sources.findings import Findings
from datamodules.sources.groups import map_block
from datamodules.sources.maps.blocks import Block, Scene, cut, survey_of
from datamodules.sources.maps.grid import apart_from, block_side, grid, labelled_extent, side_for_model
from datamodules.sources.maps.leaks import find_overlaps, group_views, seal
from datamodules.sources.options import SourceOptions
from datamodules.sources.pixels.decoded import ImageError
from datamodules.sources.pixels.survey import Survey
from datamodules.sources.record import Record, Window, read_block_name

_EMPTY_PER_FILLED = 3


class MapSet:
    """Cuts rasters into blocks, and groups the blocks for the split.

    Args:
        scenes: The rasters.
        known: The names that a checkpoint remembers. Their blocks stay as they were, whatever has changed since.
        listed: The names in `split_file`, which are then a raster's only blocks.
        framing: Of the model that is to be scored, if any.
    """

    def __init__(
        self,
        scenes: list[Scene],
        known: Iterable[str],
        listed: Iterable[str],
        options: SourceOptions,
        craters: bool,
        framing: Framing | None,
        findings: Findings,
    ) -> None:
        self._options, self._findings = options, findings
        self._known, self._listed = _windows_by_file(known), _windows_by_file(listed)
        self.blocks: list[Block] = []
        self.surveys: list[Survey] = []
        if scenes:
            side = block_side([scene.record for scene in scenes], craters)
            for scene in scenes:
                own = None if scene.record.name in self._known else side_for_model(framing, scene.place)
                self._cut(scene, options.block_px or own or side, craters)
        if windows := [max(block.window[2:]) for block in self.blocks if block.record.window]:
            findings.say(
                f"Rasters are cut into {len(windows)} blocks of up to {max(windows)} px, each used as an image."
            )
        self._overlaps = find_overlaps(self.blocks)
        if not options.group_by:
            group_views(self.blocks, self._overlaps)

    def finish(self, split_by_user: set[str], fixed: set[str]) -> list[Record]:
        """The records, once they have their sides. `split_by_user` names rasters; `fixed`, blocks that must stay."""
        theirs = {block for block in self.blocks if block.scene.record.name in split_by_user}
        seal(self.blocks, self._overlaps, theirs, self._findings)
        spare = self._spare_background(fixed)
        return [block.record for block in self.blocks if block.record not in spare]

    def _cut(self, scene: Scene, side: int, craters: bool) -> None:
        whole, options = scene.record, self._options
        all_of_it = Window(0, 0, whole.width, whole.height)
        kept = [window or all_of_it for window in self._known.get(whole.name) or self._listed.get(whole.name, [])]
        new = [] if whole.name in self._listed else self._labelled(whole, apart_from(grid(whole, side), kept))
        try:
            blocks = list(cut(scene, kept + new, tuple(options.bands or ()) or None, craters, self._findings))
        except ImageError as error:
            self._findings.broken(whole.name, error.cause)
            return
        for block in blocks:
            record = block.record
            if record.window and options.group_by == "map" and scene.place:
                record.group = map_block(scene.place, block.window, options.block_km)
            elif record.window and not options.group_by:
                record.group = record.name
        self.blocks += blocks
        self.surveys += [survey_of(scene, blocks)] if blocks else []

    def _labelled(self, whole: Record, windows: list[Window]) -> list[Window]:
        """A catalogue of one region says nothing of the rest of a global mosaic."""
        if self._options.unlabelled == "background" or whole.mask_file:
            return windows
        extent = labelled_extent(whole)
        inside = [window for window in windows if shared_areas(np.array(window.box), extent) > 0]
        topic = "Blocks far outside the labelled area, left out (--data.unlabelled background keeps them)"
        self._findings.count(topic, whole.name, len(windows) - len(inside))
        return inside

    def _spare_background(self, fixed: set[str]) -> set[Record]:
        """A hundred bridges in a country's mosaic would be one training picture in a thousand."""
        training = [block.record for block in self.blocks if block.record.split == "train" and block.record.window]
        empty = [record for record in training if not len(record.boxes) and not record.mask_pixels]
        if self._options.unlabelled == "background":
            return set()
        empty.sort(key=lambda record: (record.name not in fixed, hashlib.sha256(ascii(record.name).encode()).digest()))
        spare = [
            record for record in empty[_EMPTY_PER_FILLED * (len(training) - len(empty)) :] if record.name not in fixed
        ]
        topic = f"Empty training blocks beyond {_EMPTY_PER_FILLED} for each with objects, left out"
        for record in spare:
            self._findings.count(f"{topic} (--data.unlabelled background keeps them)", read_block_name(record.name)[0])
        return set(spare)


def _windows_by_file(names: Iterable[str]) -> dict[str, list[Window | None]]:
    windows = defaultdict(list)
    for file, window in map(read_block_name, names):
        windows[file].append(window)
    return windows
