"""Tiles of the Moon, with masks or outlines of craters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datamodules.augment.options import Augment
from datamodules.base import TaskDataModule
from datamodules.geometry.framing import Framing
from datamodules.samples import load_craters
from datamodules.sources.scale import crater_framing_for


@dataclass(frozen=True)
class CraterAugment(Augment):
    """The Sun may stand on any side, and the largest craters need a whole picture."""

    vertical_flip_p: float = 0.5
    transpose_p: float = 0.5
    mosaic_p: float = 0.4
    focus_p: float = 0.2
    shift: float = 0.05


class CraterDataModule(TaskDataModule):
    """Labelled tiles, kept at their own resolution: one larger than the input is tiled, not shrunk.

    Args:
        root: The folder of labelled images. Without one, scenes are generated.
    """

    task = "crater"
    target = "craters"
    load_record = staticmethod(load_craters)

    def __init__(
        self,
        root: str | Path | None = None,
        image_size: int | None = None,
        augment: CraterAugment = CraterAugment(),
        **options: Any,
    ) -> None:
        super().__init__(image_size=image_size, augment=augment, root=root, **options)

    def choose_framing(self) -> Framing:
        return crater_framing_for(self.records("train") or self.labelled.records, self.image_size)
