"""Finding bridges, and any other objects, in views from above."""

from typing import Any, ClassVar

from lightning_modules.detection import DetectionModule


class BridgeModule(DetectionModule):
    """A detector of any number of classes. `architecture="yolov4"` is the paper's."""

    task = "bridge"
    when_pretrained: ClassVar[dict[str, Any]] = {"backbone_lr": 0.15, "freeze": True}
