"""Which samples make up each batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch.utils.data import Dataset, DistributedSampler

from datamodules.batches import Sample
from datamodules.cache import SampleCache
from datamodules.geometry.boxes import centres, shared_areas
from datamodules.geometry.scanning import Framing
from datamodules.sources.record import Record


class EpochSampler(DistributedSampler[tuple[int, int]]):
    """Gives (record index, seed): a record once for each tile's worth of its area, shuffled by seed and epoch.

    The last batch is filled from the first, so every rank gets the same number of whole batches.
    """

    def __init__(
        self, records: list[Record], framing: Framing, batch_size: int, seed: int, rank: int, ranks: int
    ) -> None:
        super().__init__(records, ranks, rank, seed=seed)  # type: ignore[arg-type]
        sizes = np.array([(record.width, record.height) for record in records], float)
        if framing.long_side is not None:
            sizes *= framing.long_side / sizes.max(1, keepdims=True)
        self.turns = np.repeat(
            np.arange(len(sizes)), (sizes.prod(1) / framing.image_size**2).round().clip(1).astype(int)
        )
        self.num_samples = -(-len(self.turns) // (batch_size * ranks)) * batch_size

    def __iter__(self) -> Iterator[tuple[int, int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        order = np.resize(random.permutation(self.turns), self.num_samples * self.num_replicas)
        keys = np.column_stack([order, random.integers(2**62, size=len(order))])
        return map(tuple, keys[self.rank :: self.num_replicas].tolist())


class TrainingSet(Dataset[Sample]):
    """Samples no larger than the input: a larger picture gives a window, near an object with probability `focus_p`."""

    def __init__(self, cache: SampleCache, size: int, focus_p: float) -> None:
        self.cache, self.size, self.focus_p = cache, size, focus_p

    def __len__(self) -> int:
        return len(self.cache)

    def __getitems__(self, keys: list[tuple[int, int]]) -> list[Sample]:
        samples = self.cache.get([index for index, _ in keys])
        return [self._window(sample, seed) for sample, (_, seed) in zip(samples, keys, strict=True)]

    def _window(self, sample: Sample, seed: int) -> Sample:
        if max(sample.size) <= self.size:
            return sample
        random, boxes = np.random.default_rng(seed), sample.objects.boxes
        middle = random.uniform(0, sample.size)
        if len(boxes) and random.random() < self.focus_p:
            middle = centres(random.choice(boxes)) + self.size * random.uniform(-0.4, 0.4, 2)
        left, top = (middle - self.size / 2).clip(0, np.maximum(np.subtract(sample.size, self.size), 0)).astype(int)
        window = np.s_[top : top + self.size, left : left + self.size]
        moved = boxes - np.array([left, top, left, top], np.float32)
        shown = shared_areas(moved, np.array([0, 0, self.size, self.size])) > 0
        return replace(
            sample,
            pixels=sample.pixels[window],
            objects=sample.objects._replace(boxes=moved).select(shown),
            valid=None if sample.valid is None else sample.valid[window],
            mask=None if sample.mask is None else sample.mask[window],
        )


class ScoringSet(Dataset[tuple[int, Sample]]):
    """Whole samples with their indices, by which those that a distributed sampler repeats are counted once."""

    def __init__(self, cache: SampleCache) -> None:
        self.cache = cache

    def __len__(self) -> int:
        return len(self.cache)

    def __getitems__(self, indices: list[int]) -> list[tuple[int, Sample]]:
        return list(zip(indices, self.cache.get(indices), strict=True))
