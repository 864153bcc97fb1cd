"""Finding birds' nests on towers and lines."""

from lightning_modules.detection import DetectionModule


class NestModule(DetectionModule):
    """A detector of nests. `architecture="mma_yolov5"` is the paper's."""

    task = "nest"
