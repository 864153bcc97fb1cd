"""The LightningModule for boxes, which nests and bridges share."""

import os
from collections.abc import Sequence
from typing import Any

from blocks.detection.arrangements import Architecture, HeadName, NeckName
from datamodules.base import TaskDataModule
from lightning_modules.base import TaskModule
from lightning_modules.scoring.evaluation import BOX_SCORES


class DetectionModule(TaskModule):
    """Any of the detectors. A part that is not named is the architecture's own.

    Args:
        classes: The names of the classes, in the DataModule's order. By default, the task's one class.
        channels: The images' channel count.
        image_size: The input side that the loss is balanced for.
        architecture: The arrangement of backbone, neck and head.
        backbone: Any timm name, `short_mobilenet`, `short_mobilenet_large`, `yolov5s` or `cspdarknet53_mish`.
        neck: How the levels are mixed.
        head: The assignment, loss and decoding.
        attention: Put MSDA before the head.
        width: The neck's base width.
        dropout: The share of the backbone's channels and residual blocks left out of each step.
        tight_boxes: Add 1 − IoU³ to the `points` head's box loss.
        pretrained: Start the backbone from its published weights, from those in a file, or (false) from none.
    """

    score_names = BOX_SCORES

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        channels: int = 3,
        image_size: int = 640,
        architecture: Architecture = "overflight",
        backbone: str | None = None,
        neck: NeckName | None = None,
        head: HeadName | None = None,
        attention: bool | None = None,
        width: int | None = None,
        dropout: float = 0.0,
        tight_boxes: bool = False,
        pretrained: bool | str = True,
        monitor: str = "ap",
        **options: Any,
    ) -> None:
        classes = [str(name) for name in classes or [self.task]]
        parts = {"architecture": architecture, "backbone": backbone, "neck": neck, "head": head, "attention": attention}
        weights = pretrained if isinstance(pretrained, bool) else os.fspath(pretrained)
        shared = parts | {"width": width, "dropout": dropout, "tight_boxes": tight_boxes}
        shared |= {"pretrained": weights, "image_size": image_size}
        super().__init__(
            blueprint=shared | {"kind": "detector", "classes": len(classes), "in_channels": channels},
            arguments=shared | {"classes": classes, "channels": channels},
            monitor=monitor,
            **options,
        )

    @classmethod
    def data_arguments(cls, data: TaskDataModule) -> dict[str, Any]:
        return super().data_arguments(data) | {"classes": data.classes}
