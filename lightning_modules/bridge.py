"""Finding bridges, and any other objects, in views from above."""

from collections.abc import Sequence
from typing import Any, ClassVar

from lightning_modules.detection import DetectionModule
from lightning_modules.recipe import Schedule


class BridgeModule(DetectionModule):
    """A detector of any number of classes. `architecture="yolov4"` is the paper's.

    The neck and head learn fast under a strong decay, while a pretrained backbone hardly moves.
    """

    task = "bridge"
    when_pretrained: ClassVar[dict[str, Any]] = {"backbone_lr": 0.07, "freeze": True}

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        tight_boxes: bool = True,
        lr: float = 0.009,
        weight_decay: float = 0.5,
        schedule: Schedule = "linear",
        **options: Any,
    ) -> None:
        super().__init__(
            classes=classes, tight_boxes=tight_boxes, lr=lr, weight_decay=weight_decay, schedule=schedule, **options
        )
