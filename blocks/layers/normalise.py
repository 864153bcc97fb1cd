"""Input scaling, kept inside the network so that no caller can get it wrong."""

from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    """Pixels from 0 to 255 -> (pixels / 255 − mean) / std. Statistics for another channel count are averaged."""

    gain: Tensor
    offset: Tensor

    def __init__(self, channels: int, mean: Sequence[float] = (0.0,), std: Sequence[float] = (1.0,)) -> None:
        super().__init__()
        if len(mean) != channels:
            mean, std = [fmean(mean)] * channels, [fmean(std)] * channels
        centre, spread = (torch.tensor(values).view(1, -1, 1, 1) for values in (mean, std))
        self.register_buffer("gain", 1 / (255 * spread))
        self.register_buffer("offset", -centre / spread)

    def forward(self, images: Tensor) -> Tensor:
        return torch.addcmul(self.offset, images, self.gain)
