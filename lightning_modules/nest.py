"""Finding birds' nests on towers and lines."""

from typing import Any, ClassVar

from lightning_modules.detection import DetectionModule


class NestModule(DetectionModule):
    """A detector of nests. `architecture="mma_yolov5"` is the paper's."""

    task = "nest"
    when_pretrained: ClassVar[dict[str, Any]] = {"backbone_lr": 0.3, "freeze": False}
    usual_dropout = 0.15  # A few hundred photos are soon learnt by heart.
