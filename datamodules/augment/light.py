"""Kornia modules for light and weather. They take pictures from 0 to 255, of any channel count."""

import math
from typing import Any

import torch
from kornia.augmentation import IntensityAugmentationBase2D
from torch import Tensor
from torch.nn.functional import interpolate


def uniform(like: Tensor, shape: tuple[int, ...], least: float, most: float) -> Tensor:
    return like.new_empty(shape).uniform_(least, most)


class RandomLight(IntensityAugmentationBase2D):
    """Gain, contrast and each channel's own gain, each within 1 ± its strength, in one pass over the pixels."""

    def __init__(self, brightness: float, contrast: float = 0.0, tint: float = 0.0, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.brightness, self.contrast, self.tint = brightness, contrast, tint

    def apply_transform(self, input: Tensor, params: dict[str, Tensor], flags: Any, transform: Any = None) -> Tensor:
        def factor(strength: float, channels: int = 1) -> Tensor:
            return uniform(input, (len(input), channels, 1, 1), 1 - strength, 1 + strength)

        gain, contrast = factor(self.brightness) * factor(self.tint, input.shape[1]), factor(self.contrast)
        mean = input[..., ::8, ::8].mean((1, 2, 3), keepdim=True)
        return torch.addcmul(gain * (1 - contrast) * mean, input, gain * contrast).clamp_(0, 255)


class RandomColour(IntensityAugmentationBase2D):
    """Turns hue by up to `hue` of the wheel and scales saturation within 1 ± `saturation`, in three-channel pictures.

    One matrix a picture, about the grey axis: Kornia's round trip through HSV would take a fifth of a CPU's step.
    """

    def __init__(self, hue: float, saturation: float, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.hue, self.saturation = hue, saturation

    def apply_transform(self, input: Tensor, params: dict[str, Tensor], flags: Any, transform: Any = None) -> Tensor:
        if input.shape[1] != 3:
            return input
        each, identity = (len(input), 1, 1), torch.eye(3, device=input.device)
        angle = 2 * math.pi * uniform(input, each, -self.hue, self.hue)
        quarter_turn = (identity.roll(1, 0) - identity.roll(-1, 0)) / math.sqrt(3)
        turn = angle.cos() * (identity - 1 / 3) + angle.sin() * quarter_turn
        matrix = 1 / 3 + uniform(input, each, 1 - self.saturation, 1 + self.saturation) * turn
        return (matrix @ input.flatten(2)).unflatten(2, input.shape[2:]).clamp_(0, 255)


class RandomCloud(IntensityAugmentationBase2D):
    """Fractal cloud over an even haze. The thickest part's opacity is drawn from `opacity`."""

    def __init__(self, opacity: tuple[float, float], p: float = 1.0) -> None:
        super().__init__(p=p)
        self.opacity = opacity

    def apply_transform(self, input: Tensor, params: dict[str, Tensor], flags: Any, transform: Any = None) -> Tensor:
        each = (len(input), 1, 1, 1)
        # Octaves are summed coarse to fine on small maps: Kornia's plasma costs as much as a training step.
        density, roughness = input.new_empty(len(input), 1, 3, 3).normal_(), uniform(input, each, 0.4, 0.75)
        for octave in range(1, 6):
            density = interpolate(density, size=2 ** (octave + 1) + 1, mode="bilinear", align_corners=True)
            density += torch.randn_like(density) * roughness**octave
        least, most = density.amin((2, 3), keepdim=True), density.amax((2, 3), keepdim=True)
        clear = uniform(input, each, 0.0, 0.5)
        cover = (((density - least) / (most - least) - clear) / (0.9 - clear)).clamp(0, 1)
        haze = uniform(input, each, 0.0, 0.5)
        opacity = uniform(input, each, *self.opacity) * (haze + (1 - haze) * cover)
        opacity = interpolate(opacity, size=input.shape[2:], mode="bilinear")
        return torch.lerp(input, uniform(input, each, 200, 255), opacity)
