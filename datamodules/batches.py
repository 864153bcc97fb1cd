"""What travels from the loader to the network."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from datamodules.geometry.framing import FILL
from datamodules.geometry.patch import Patch
from datamodules.sources.record import IGNORE, Record


class Objects(NamedTuple):
    """One picture's labels, on the host."""

    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray

    def select(self, which: np.ndarray) -> "Objects":
        return Objects(self.boxes[which], self.labels[which], self.ignored[which])


@dataclass(eq=False)
class Sample:
    """A record's picture at the working scale, with its labels at that scale."""

    record: Record
    pixels: np.ndarray
    """(H, W, C) uint8."""
    objects: Objects
    valid: np.ndarray | None = None
    """(H, W) bool."""
    mask: np.ndarray | None = None
    """(H, W) uint8: 0, 1 or IGNORE."""

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def source_size(self) -> tuple[int, int]:
        return self.record.width, self.record.height

    @property
    def nbytes(self) -> int:
        return sum(plane.nbytes for plane in (self.pixels, self.valid, self.mask) if plane is not None)


class Held:
    """Validation samples by their index in the split. Lightning leaves an object that it does not know on the host."""

    def __init__(self, samples: list[tuple[int, Sample]]) -> None:
        self.samples = dict(samples)


class Stack:
    """Training images in one uint8 tensor, each at the top left of a cell with a border of one pixel.

    `images` is (B, H + 2, W + 2, C). `planes` is (B, H + 2, W + 2), of 0, 1 and IGNORE, or None where there is no
    mask and every pixel is valid. Labels stay on the host, where the augmentation is planned.
    """

    def __init__(self, samples: list[Sample]) -> None:
        self.sizes = np.array([sample.size for sample in samples])
        self.objects = [sample.objects for sample in samples]
        self.has_masks = samples[0].mask is not None
        shape = (len(samples), *(self.sizes.max(0)[::-1] + 2))
        images = np.full((*shape, samples[0].pixels.shape[2]), FILL, np.uint8)
        needs_planes = self.has_masks or any(sample.valid is not None for sample in samples)
        # A detector learns that padding is background; a mask has no label there.
        planes = np.full(shape, IGNORE if self.has_masks else 0, np.uint8) if needs_planes else None
        for row, (sample, (width, height)) in enumerate(zip(samples, self.sizes, strict=True)):
            cell = np.s_[row, 1 : height + 1, 1 : width + 1]
            images[cell] = Patch(sample.pixels, sample.valid).filled()
            if planes is not None and sample.mask is not None:
                planes[cell] = sample.mask
            if planes is not None and sample.valid is not None:
                planes[cell][~sample.valid] = IGNORE
        self.images = torch.from_numpy(images)
        self.planes = None if planes is None else torch.from_numpy(planes)

    def pin_memory(self) -> "Stack":
        self.images = self.images.pin_memory()
        self.planes = None if self.planes is None else self.planes.pin_memory()
        return self

    def to(self, device: torch.device) -> "Stack":
        self.images = send(self.images, device)
        self.planes = None if self.planes is None else send(self.planes, device)
        return self


@dataclass
class Batch:
    """Augmented pictures on the training device. Boxes are padded to one count, N ≥ 1."""

    images: Tensor
    """(B, C, H, W) float32, 0 to 255."""
    boxes: Tensor
    """(B, N, 4)."""
    labels: Tensor
    present: Tensor
    """(B, N): the boxes to learn."""
    ignored: Tensor
    valid: Tensor | None = None
    """(B, H, W) bool."""
    masks: Tensor | None = None
    """(B, H, W) float32."""


def send(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copies to the device without making the host wait for the work queued there."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
