"""The neck of a detector that has none."""

from torch import Tensor

from blocks.detection.parts import Pyramid


class Unchanged(Pyramid):
    """Hands the backbone's maps to the head."""

    def __init__(self, source: Pyramid) -> None:
        super().__init__()
        self.channels, self.strides = list(source.channels), list(source.strides)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return features
