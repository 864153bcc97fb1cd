"""The whole augmentation: uint8 images on the device to a training batch."""

import math
from dataclasses import replace

import kornia.augmentation as kornia
import numpy as np
import torch
from torch import Tensor

from datamodules.augment.layout import place_objects, plan
from datamodules.augment.light import RandomCloud, RandomColour, RandomLight
from datamodules.augment.occlusion import RandomBars, RandomErasing, with_objects
from datamodules.augment.options import Augment
from datamodules.augment.render import render
from datamodules.batches import Batch, Objects, Stack, send
from datamodules.geometry.framing import STRIDE, Framing
from datamodules.sources.record import IGNORE

LEAST_CROP = 128
"""A smaller crop saves little, and leaves the coarsest level too few cells."""


def gaussian_blur(sigma: tuple[float, float]) -> kornia.RandomGaussianBlur:
    side = 2 * math.ceil(2.5 * sigma[1]) + 1
    return kornia.RandomGaussianBlur((side, side), sigma, border_type="replicate", p=1.0)


class Augmenter:
    """Draws from torch's random state alone, so one seed repeats it."""

    def __init__(self, augment: Augment, framing: Framing) -> None:
        self.augment, self.framing = augment, framing
        erased_area = augment.erasing_least_area, augment.erasing_most_area
        self.effects = [
            (
                augment.occlusion_p,
                RandomBars(augment.occlusion_bars, (augment.occlusion_width / 3, augment.occlusion_width)),
            ),
            (augment.colour_p, RandomColour(augment.hue, augment.saturation)),
            (augment.brightness_p, RandomLight(augment.brightness, augment.contrast, augment.tint)),
            (augment.cloud_p, RandomCloud((augment.cloud_opacity / 2, augment.cloud_opacity))),
            (augment.blur_p, gaussian_blur((0.1, augment.blur_sigma))),
            (augment.noise_p, kornia.RandomGaussianNoise(augment.noise_mean, augment.noise_sigma, p=1.0)),
            (augment.erasing_p, RandomErasing(augment.erasing_form, erased_area, augment.erasing_aspect)),
        ]

    @torch.no_grad()
    def __call__(self, stack: Stack, progress: float = 0.0) -> Batch:
        """`progress` is the share of the schedule that has passed."""
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        augment, size = self.augment, self.framing.image_size
        if progress > augment.turn_until:
            augment = replace(augment, vertical_flip_p=0.0, transpose_p=0.0, rotate_p=0.0)
        ended = progress > augment.mosaic_until
        side = max(
            round(size * (augment.last_crop if ended else augment.crop) / STRIDE) * STRIDE, min(size, LEAST_CROP)
        )
        layout = plan(stack.sizes, stack.objects, side, 0 if ended else augment.mosaic_p, augment, random)
        images, planes = render(stack, layout)
        batch = padded(images, place_objects(layout, stack.sizes, stack.objects, self.framing.whole_objects, augment))
        if planes is not None:
            batch = replace(batch, valid=planes != IGNORE, masks=(planes == 1).float() if stack.has_masks else None)

        # Given a probability, Kornia works on the whole batch and then discards: it gets only the chosen pictures.
        for probability, effect in self.effects:
            chosen = np.flatnonzero(random.random(len(images)) < probability)
            if len(chosen) == len(images):
                images = with_objects(effect, images, batch.boxes, batch.present)
            elif len(chosen):
                rows = send(chosen, images.device)
                images[rows] = with_objects(effect, images[rows], batch.boxes[rows], batch.present[rows])
        return replace(batch, images=images.clamp_(0, 255).contiguous(memory_format=torch.channels_last))


def padded(images: Tensor, objects: list[Objects]) -> Batch:
    """A batch of the pictures, with their labels on the same device."""
    table = np.zeros((len(objects), max(1, *(len(each.boxes) for each in objects)), 7), np.float32)
    for row, (boxes, labels, ignored) in zip(table, objects, strict=True):
        row[: len(boxes)] = np.column_stack([boxes, labels, ~ignored, ignored])
    sent = send(table, images.device)
    return Batch(images, sent[..., :4], sent[..., 4].long(), sent[..., 5].bool(), sent[..., 6].bool())
