"""Kornia modules that hide parts of a picture, and leave its labels alone.

They find objects in `params["boxes"]` (B, N, 4) and `params["present"]` (B, N): see `with_objects`.
"""

import math
from typing import Any

import torch
from kornia.augmentation import IntensityAugmentationBase2D
from torch import Tensor

from datamodules.augment.light import uniform
from datamodules.augment.options import ErasingForm


def with_objects(module: IntensityAugmentationBase2D, images: Tensor, boxes: Tensor, present: Tensor) -> Tensor:
    """Applies any intensity module, and tells it where the objects are."""
    return module(images, params=module.forward_parameters(images.shape) | {"boxes": boxes, "present": present})


def _pixel_centres(images: Tensor) -> tuple[Tensor, Tensor]:
    height, width = images.shape[2:]
    return torch.arange(width, device=images.device) + 0.5, torch.arange(height, device=images.device) + 0.5


class RandomBars(IntensityAugmentationBase2D):
    """Opaque grey bars at any angle, each across a random object, as the struts of a tower cross a nest.

    A bar's width, drawn from `width`, is a share of its object's size. A picture with no object gets bars too, so that
    a bar is no sign of one.
    """

    def __init__(self, bars: int, width: tuple[float, float], p: float = 1.0) -> None:
        super().__init__(p=p)
        self.bars, self.width = bars, width

    def apply_transform(self, input: Tensor, params: dict[str, Tensor], flags: Any, transform: Any = None) -> Tensor:
        count, each = len(input), (len(input), 1, 1)
        x, y = _pixel_centres(input)
        rows = torch.arange(count, device=input.device)
        for _ in range(self.bars):
            chosen = (torch.rand_like(params["boxes"][..., 0]) + params["present"]).argmax(1)
            anywhere = uniform(input, (count, 2), 0, 0.8 * min(len(x), len(y)))
            anywhere = torch.cat([anywhere, anywhere + 0.2 * min(len(x), len(y))], 1)
            box = torch.where(params["present"][rows, chosen, None], params["boxes"][rows, chosen], anywhere)
            left, top, right, bottom = box[..., None, None].unbind(1)
            across = x - torch.lerp(left, right, uniform(input, each, 0.2, 0.8))
            down = y[:, None] - torch.lerp(top, bottom, uniform(input, each, 0.2, 0.8))
            angle, size = uniform(input, each, 0, math.pi), ((right - left) * (bottom - top)).sqrt()
            on_bar = (across * angle.sin() - down * angle.cos()).abs() < size * uniform(input, each, *self.width) / 2
            on_bar &= (across * angle.cos() + down * angle.sin()).abs() < 2 * size
            input = torch.where(on_bar[:, None], uniform(input, (count, 1, 1, 1), 40, 220), input)
        return input


class RandomErasing(IntensityAugmentationBase2D):
    """Zhong and others' random erasing: rectangles of random pixels in the image, inside each object, or both.

    Kornia's own has only the first form, fills with one value, and erases a mask as well.
    """

    TRIES = 100

    def __init__(self, form: ErasingForm, area: tuple[float, float], aspect: float, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.form, self.area, self.aspect = form, area, aspect

    def apply_transform(self, input: Tensor, params: dict[str, Tensor], flags: Any, transform: Any = None) -> Tensor:
        x, y = _pixel_centres(input)
        frames = []
        if self.form != "object":
            frame = input.new_zeros(len(input), 1, 4)
            frame[..., 2], frame[..., 3] = len(x), len(y)
            frames.append(frame)
        if self.form != "image":
            frames.append(params["boxes"] * params["present"][..., None])
        left, top, right, bottom = self._rectangles(torch.cat(frames, 1))[..., None].unbind(2)
        erased = ((y > top) & (y < bottom)).float().transpose(1, 2) @ ((x > left) & (x < right)).float() > 0
        return torch.where(erased[:, None], torch.rand_like(input).mul_(255), input)

    def _rectangles(self, frames: Tensor) -> Tensor:
        """For each frame (B, M, 4), the first of the tries that fits it, or an empty rectangle."""
        sides, tries = frames[..., 2:] - frames[..., :2], (*frames.shape[:2], self.TRIES)
        area = uniform(frames, tries, *self.area) * sides.prod(-1, keepdim=True)
        aspect = uniform(frames, tries, self.aspect, 1 / self.aspect)
        tried = torch.stack([area / aspect, area * aspect], -1).sqrt()
        fits = (tried < sides[:, :, None]).all(-1, keepdim=True)
        size = (tried * (fits & (fits.cumsum(2) == 1))).sum(2)
        corner = frames[..., :2] + torch.rand_like(size) * (sides - size)
        return torch.cat([corner, corner + size], -1)
