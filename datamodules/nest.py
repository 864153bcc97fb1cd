"""Photos of towers and lines, with boxes around nests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datamodules.augment.options import Augment
from datamodules.base import TaskDataModule


@dataclass(frozen=True)
class NestAugment(Augment):
    """A nest looks alike any way up, has struts across it, and is too large for four pieces in every picture."""

    crop: float = 0.8
    last_crop: float = 0.8
    mosaic_p: float = 0.5
    least_visible: float = 0.6
    vertical_flip_p: float = 0.5
    transpose_p: float = 0.5
    rotate_p: float = 0.6
    zoom: float = 0.6
    stretch: float = 0.4
    brightness: float = 0.45
    colour_p: float = 0.7
    occlusion_p: float = 0.5
    erasing_p: float = 0.1


class NestDataModule(TaskDataModule):
    """Labelled photos of nests.

    Args:
        root: The folder of labelled images. Without one, scenes are generated.
    """

    task = "nest"

    def __init__(
        self,
        root: str | Path | None = None,
        image_size: int | None = None,
        augment: NestAugment = NestAugment(),
        **options: Any,
    ) -> None:
        super().__init__(image_size=image_size, augment=augment, root=root, **options)
