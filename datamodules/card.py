"""Everything but the network that is needed to use a model."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule


@dataclass(frozen=True)
class Card:
    """Travels with the weights, so that a model is used as it was validated."""

    task: str
    classes: list[str]
    pixels: PixelRule
    framing: Framing
    suppression_iou: float
    threshold: float = 0.5
    """The least score of an object that is reported."""
    mask_threshold: float = 0.5

    @property
    def mask_level(self) -> int:
        """The mask's threshold, in the 256ths in which probabilities are kept."""
        return math.ceil(self.mask_threshold * 256)

    def as_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"pixels": PixelRule(**plain["pixels"]), "framing": Framing(**plain["framing"])}
        return cls(**plain | parts)
