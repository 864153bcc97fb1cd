"""What a detector asks of its parts."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from blocks.network import Targets


class Pyramid(nn.Module):
    """A backbone or a neck: gives a list of feature maps, fine to coarse, and declares their widths and strides.

    A backbone takes images from 0 to 255. A neck takes the list that the part before it gave.
    """

    channels: list[int]
    strides: list[int]
    published = False
    """It was built with pretrained weights."""


class Head(nn.Module, ABC):
    """Turns feature maps into raw maps. `decode` and `loss` get those in float32, outside autocast."""

    @abstractmethod
    def forward(self, features: list[Tensor]) -> list[Tensor]: ...

    @abstractmethod
    def decode(self, raw: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Boxes (B, A, 4) in pixels and scores (B, A, classes)."""

    @abstractmethod
    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]: ...

    @abstractmethod
    def output_layers(self) -> list[nn.Module]: ...
