"""The depthwise-separable stand-in for a full convolution."""

from torch import nn

from blocks.layers.batch_norm import CoarseBatchNorm


class SeparableConv(nn.Sequential):
    """A depthwise k×k, then a pointwise 1×1, shaped to replace `full`: about 1/k² of its weights.

    (B, in_channels, H, W) -> what `full` gives. The crater paper puts batch norm and ReLU between the two. A `linear`
    pair has nothing there, so it can start as a factorisation of a trained kernel.
    """

    def __init__(self, full: nn.Conv2d, linear: bool = False) -> None:
        super().__init__()
        channels = full.in_channels
        geometry = {name: getattr(full, name) for name in ("kernel_size", "stride", "padding", "dilation")}
        self.depthwise = nn.Conv2d(
            channels, channels, groups=channels, bias=False, padding_mode=full.padding_mode, **geometry
        )
        if not linear:
            self.norm, self.activation = CoarseBatchNorm(channels), nn.ReLU(inplace=True)
        self.pointwise = nn.Conv2d(channels, full.out_channels, 1, bias=full.bias is not None)
        self.to(full.weight).train(full.training)
