"""Seeded damage to a labelled picture, for measuring robustness.

hidden = corrupt(sample, "occlusion", strength=0.5, seed=0)
"""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from kornia.augmentation import IntensityAugmentationBase2D, RandomGaussianNoise
from PIL import Image
from torch import Tensor

from datamodules.augment.layout import moved_boxes
from datamodules.augment.light import RandomCloud
from datamodules.augment.occlusion import RandomBars, RandomErasing, with_objects
from datamodules.augment.pipeline import gaussian_blur, padded
from datamodules.batches import Objects, Sample
from datamodules.errors import InputError
from datamodules.geometry.boxes import centred_within, centres, rescaled
from datamodules.geometry.framing import FILL
from datamodules.geometry.patch import SHARP
from datamodules.sources.record import IGNORE

BARS_AN_OBJECT, MOST_BARS = 2, 32


class Corruption(NamedTuple):
    apply: Callable[[Sample, float], Sample]
    """Takes the amount, in the corruption's own unit."""
    most: float
    """The amount at strength 1."""
    unit: str

    def describe(self, strength: float) -> str:
        return self.unit.format(self.most * strength)


def corrupt(sample: Sample, name: str, strength: float, seed: int = 0) -> Sample:
    """A new sample under one of `CORRUPTIONS`, at a strength above 0 and at most 1.

    The draw depends on the seed and the record's name alone, so a greater strength thickens the same cloud.
    """
    check_corruption(name, strength)
    with seeded(zlib.crc32(ascii((seed, name, sample.record.name, sample.record.window)).encode())):
        return CORRUPTIONS[name].apply(sample, CORRUPTIONS[name].most * strength)


def check_corruption(name: str, strength: float) -> None:
    if name not in CORRUPTIONS:
        raise InputError(f"There is no corruption {name!r}; choose from {', '.join(CORRUPTIONS)}.")
    if not 0 < strength <= 1:
        raise InputError(f"A strength is {strength}; give values above 0 and at most 1.")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fixes torch's draws on the CPU, and then puts its random state back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def resized(sample: Sample, long_side: int | None) -> Sample:
    """The sample at another working scale. None keeps its own."""
    if long_side in (None, max(sample.size)):
        return sample
    width, height = (max(1, round(side * long_side / max(sample.size))) for side in sample.size)
    boxes = rescaled(sample.objects.boxes, sample.size, (width, height))
    return _resampled(sample, boxes, lambda plane, method: plane.resize((width, height), method), SHARP)


def turned(sample: Sample, degrees: float) -> Sample:
    """Turned clockwise on a canvas that holds all of it. The new corners are not valid, so nothing there is counted."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear, size = np.array([[cos, -sin], [sin, cos]]), np.array(sample.size)
    canvas = np.ceil(np.abs(linear) @ size - 1e-6).astype(int)
    offset = canvas / 2 - linear @ size / 2
    # A crater centred off its tile is not scored, and the wider canvas must not bring it in.
    on_tile = centred_within(sample.objects.boxes, (0, 0, *size))
    objects = Objects(*(column[on_tile] for column in sample.objects))
    boxes = moved_boxes(objects.boxes, linear, offset)
    if sample.mask is not None:  # A turn leaves a crater's diameter alone.
        boxes = objects.boxes + np.tile(centres(boxes) - centres(objects.boxes), 2)
    backwards = np.column_stack([linear.T, -linear.T @ offset]).ravel().tolist()
    width, height = (canvas * sample.source_size / size).round().astype(int).tolist()
    valid = np.ones(size[::-1], bool) if sample.valid is None else sample.valid

    def turn(plane: Image.Image, method: Image.Resampling) -> Image.Image:
        # In floats, because Pillow's transform rounds bytes down.
        return plane.convert("F").transform(tuple(canvas), Image.Transform.AFFINE, backwards, method)

    return _resampled(
        replace(sample, record=replace(sample.record, width=width, height=height), objects=objects, valid=valid),
        boxes.astype(np.float32),
        turn,
        Image.Resampling.BILINEAR,
    )


def _resampled(
    sample: Sample,
    boxes: np.ndarray,
    move: Callable[[Image.Image, Image.Resampling], Image.Image],
    for_pixels: Image.Resampling,
) -> Sample:
    def moved(plane: np.ndarray, method: Image.Resampling = Image.Resampling.NEAREST) -> np.ndarray:
        return np.asarray(move(Image.fromarray(plane.astype(np.uint8)), method)).round().astype(np.uint8)

    pixels = np.stack([moved(plane, for_pixels) for plane in np.moveaxis(sample.pixels, 2, 0)], -1)
    valid = None if sample.valid is None else moved(sample.valid) > 0
    if valid is not None:
        pixels[~valid] = FILL
    mask = None if sample.mask is None else np.where(True if valid is None else valid, moved(sample.mask), IGNORE)
    return Sample(sample.record, pixels, sample.objects._replace(boxes=boxes), valid, mask)


def _repainted(sample: Sample, paint: Callable[[Tensor], Tensor]) -> Sample:
    image = paint(torch.tensor(sample.pixels).permute(2, 0, 1)[None].float())
    return replace(sample, pixels=image[0].round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy())


def _under(sample: Sample, effect: IntensityAugmentationBase2D) -> Sample:
    def paint(image: Tensor) -> Tensor:
        batch = padded(image, [sample.objects])
        return with_objects(effect, image, batch.boxes, batch.present)

    return _repainted(sample, paint)


def _glare(sample: Sample, opacity: float) -> Sample:
    """A bright spot anywhere in the picture, which washes out what is around it."""
    x, y = ((torch.arange(side) - side * torch.rand(())) / (0.35 * max(sample.size)) for side in sample.size)
    spot = opacity * torch.exp(-(x**2 + y[:, None] ** 2) / 2)
    return _repainted(sample, lambda image: image + 255 * spot)


def _bars(sample: Sample, width: float) -> Sample:
    count = min(BARS_AN_OBJECT * max(int((~sample.objects.ignored).sum()), 1), MOST_BARS)
    return _under(sample, RandomBars(count, (width, width)))


CORRUPTIONS = {
    "blur": Corruption(lambda sample, sigma: _under(sample, gaussian_blur((sigma, sigma))), 4, "sigma {:g} px"),
    "noise": Corruption(
        lambda sample, sigma: _under(sample, RandomGaussianNoise(0, sigma, p=1)), 48, "sigma {:g} of 255"
    ),
    "darkness": Corruption(
        lambda sample, loss: _repainted(sample, lambda image: image * (1 - loss)), 0.92, "{:.0%} less light"
    ),
    "glare": Corruption(_glare, 0.8, "up to {:.0%} of white added"),
    "rotation": Corruption(
        lambda sample, angle: turned(sample, angle if torch.rand(()) < 0.5 else -angle), 40, "{:g} degrees"
    ),
    "occlusion": Corruption(_bars, 0.32, "bars {:.0%} of an object wide"),
    "erasing": Corruption(
        lambda sample, area: _under(sample, RandomErasing("object", (area, area), 0.3)), 0.4, "{:.0%} of each object"
    ),
    "cloud": Corruption(lambda sample, most: _under(sample, RandomCloud((most, most))), 1, "up to {:.0%} opaque"),
}
