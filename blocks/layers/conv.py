"""Convolutions with their batch norm and activation."""

from collections.abc import Callable

from torch import nn

Activation = Callable[[], nn.Module]


class Conv(nn.Sequential):
    """A bias-free convolution, batch norm and an activation.

    (B, in_channels, H, W) -> (B, out_channels, H / stride, W / stride)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 1,
        stride: int = 1,
        activation: Activation = nn.SiLU,
        *,
        padding: int | None = None,
    ) -> None:
        padding = (kernel - 1) // 2 if padding is None else padding
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel, stride, padding, bias=False),
            nn.BatchNorm2d(out_channels, eps=0.001, momentum=0.03),
            activation(),
        )
