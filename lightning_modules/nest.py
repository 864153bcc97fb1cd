"""Finding birds' nests on towers and lines."""

from collections.abc import Sequence
from typing import Any, ClassVar

from lightning_modules.detection import DetectionModule


class NestModule(DetectionModule):
    """A detector of nests. `architecture="mma_yolov5"` is the paper's.

    A few hundred photos, and the noise in their boxes, are soon learnt by heart: hence the dropout, and a rate that
    stays high and leaves the settling to the weights' average.
    """

    task = "nest"
    when_pretrained: ClassVar[dict[str, Any]] = {"backbone_lr": 0.7, "freeze": False}

    def __init__(
        self, classes: Sequence[str] | None = None, dropout: float = 0.15, final_lr: float = 0.5, **options: Any
    ) -> None:
        super().__init__(classes=classes, dropout=dropout, final_lr=final_lr, **options)
