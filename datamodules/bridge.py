"""Satellite and aerial images, with boxes of any number of classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datamodules.augment.options import Augment
from datamodules.base import TaskDataModule


@dataclass(frozen=True)
class BridgeAugment(Augment):
    """A view from above has no up, and may lie under cloud."""

    vertical_flip_p: float = 0.5
    transpose_p: float = 0.5
    turn_until: float = 0.85
    mosaic_until: float = 0.7
    cloud_p: float = 0.8
    cloud_opacity: float = 1.0
    focus_p: float = 0.95
    least_visible: float = 0.375
    least_of_possible: float = 0.75
    # From above, an object's size says much of its class, and a small network has little to spare for other scales.
    # Zooming also softens a picture: a network that has seen no sharp one draws its boxes 4% too small on them.
    zoom_p: float = 0.25
    zoom: float = 0.3


class BridgeDataModule(TaskDataModule):
    """Labelled views from above.

    Args:
        root: The folder of labelled images. Without one, scenes are generated.
    """

    task = "bridge"

    def __init__(
        self,
        root: str | Path | None = None,
        image_size: int | None = None,
        augment: BridgeAugment = BridgeAugment(),
        **options: Any,
    ) -> None:
        super().__init__(image_size=image_size, augment=augment, root=root, **options)
