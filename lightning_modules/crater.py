"""Segmenting and counting lunar craters."""

import os
from typing import Any, ClassVar

from lightning_modules.base import TaskModule
from lightning_modules.scoring.evaluation import CRATER_SCORES, PIXEL_SCORES


class CraterModule(TaskModule):
    """A crater mask and, from the default network, each crater's centre and diameter.

    Args:
        channels: The images' channel count.
        image_size: The input side.
        architecture: `overflight`, the paper's `unet`, or any of segmentation-models-pytorch's.
        backbone: Any timm name. The paper's U-Net has none.
        width: The default network's neck width.
        p: The U-Net has 1/P of its full width. Other networks are narrowed by `--pruning.p`.
        depthwise: The U-Net's convolutions are depthwise-separable.
        pretrained: Start the backbone from its published weights, from those in a file, or (false) from none.
    """

    task = "crater"
    score_names = PIXEL_SCORES + CRATER_SCORES
    when_pretrained: ClassVar[dict[str, Any]] = {"backbone_lr": 1.0, "freeze": False}

    def __init__(
        self,
        channels: int = 1,
        image_size: int = 416,
        architecture: str = "overflight",
        backbone: str | None = None,
        width: int | None = None,
        p: float = 1.0,
        depthwise: bool = False,
        pretrained: bool | str = True,
        monitor: str = "pixel_f1",
        suppression_iou: float = 0.4,
        lr: float = 0.002,
        **options: Any,
    ) -> None:
        parts = {"architecture": architecture, "backbone": backbone, "width": width, "p": p, "depthwise": depthwise}
        weights = pretrained if isinstance(pretrained, bool) else os.fspath(pretrained)
        shared = parts | {"pretrained": weights, "image_size": image_size}
        super().__init__(
            blueprint=shared | {"kind": "segmenter", "in_channels": channels},
            arguments=shared | {"channels": channels},
            monitor=monitor,
            suppression_iou=suppression_iou,
            lr=lr,
            **options,
        )
