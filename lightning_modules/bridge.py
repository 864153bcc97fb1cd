"""Finding bridges, and any other objects, in views from above."""

from lightning_modules.detection import DetectionModule


class BridgeModule(DetectionModule):
    """A detector of any number of classes. `architecture="yolov4"` is the paper's."""

    task = "bridge"
