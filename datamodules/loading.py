"""Which samples make up each batch."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from torch.utils.data import Dataset, DistributedSampler

from datamodules.batches import Sample
from datamodules.cache import SampleCache, working_size
from datamodules.geometry.boxes import centres, rescaled, shared_areas
from datamodules.geometry.framing import Framing
from datamodules.sources.files import THREADS
from datamodules.sources.mask_files import is_read_by_window
from datamodules.sources.pixels.decoding import raster_driver
from datamodules.sources.record import Record, Window

VISIT = 16
"""The most windows that are cut from one decoding of a photo that the cache does not hold."""
_TURNS_MIXED = 256
Key = tuple[int, int]


def turns_of(record: Record, framing: Framing) -> int:
    """How often an epoch shows a record: once for each tile's worth of its area."""
    width, height = working_size(record, framing)
    return max(round(width * height / framing.image_size**2), 1)


def has_windows(record: Record) -> bool:
    """Whether a part of it can be read without decoding the rest, which a JPEG or a PNG does not allow."""
    mask = record.mask_file
    return _has_windows(record.path, mask.path if mask else None) and (mask is None or mask.orientation == 1)


@lru_cache(maxsize=2**16)
def _has_windows(image: Path, mask: Path | None) -> bool:
    return raster_driver(image) not in (None, "PNG") and (mask is None or is_read_by_window(mask))


class EpochSampler(DistributedSampler[Key]):
    """Gives (record index, seed) for each turn of each record, shuffled by seed and epoch.

    The last batch is filled from the first, so every rank gets the same number of whole batches. The turns of the
    records in `costly` come in visits: up to `VISIT` of them near each other, with consecutive seeds.
    """

    def __init__(
        self,
        records: list[Record],
        framing: Framing,
        batch_size: int,
        seed: int,
        rank: int,
        ranks: int,
        costly: Sequence[int] = (),
    ) -> None:
        super().__init__(records, ranks, rank, seed=seed)  # type: ignore[arg-type]
        turns = np.array([turns_of(record, framing) for record in records])
        longest = np.where(np.isin(np.arange(len(records)), costly), VISIT, 1)
        self.visits = np.array(
            [
                (index, min(step, count - done))
                for index, (count, step) in enumerate(zip(turns.tolist(), longest.tolist(), strict=True))
                for done in range(0, count, step)
            ]
        )
        self.num_samples = -(-int(turns.sum()) // (batch_size * ranks)) * batch_size

    def __iter__(self) -> Iterator[Key]:
        random, total = np.random.default_rng([self.seed, self.epoch]), self.num_samples * self.num_replicas
        indices, lengths = self.visits[random.permutation(len(self.visits))].T
        order, seeds = np.resize(np.repeat(indices, lengths), total), random.integers(2**62, size=total)
        if lengths.max() == 1:
            return map(tuple, np.column_stack([order, seeds])[self.rank :: self.num_replicas].tolist())
        firsts = np.repeat(lengths.cumsum() - lengths, lengths)
        seeds[: len(firsts)] = seeds[firsts] // VISIT * VISIT + np.arange(len(firsts)) - firsts
        keys = np.column_stack([order, seeds])[self.rank * self.num_samples :][: self.num_samples]
        mixed = np.lexsort((random.random(len(keys)), np.arange(len(keys)) // _TURNS_MIXED))
        return map(tuple, keys[mixed].tolist())


class TrainingSet(Dataset[Sample]):
    """Samples no larger than the input: a larger picture gives a window, near an object with probability `focus_p`.

    Of a raster that the cache does not hold, only that window is read.
    """

    def __init__(self, cache: SampleCache, size: int, focus_p: float) -> None:
        self.cache, self.size, self.focus_p = cache, size, focus_p
        self._waiting: OrderedDict[Key, Sample] = OrderedDict()

    def __len__(self) -> int:
        return len(self.cache)

    def __getitems__(self, keys: list[Key]) -> list[Sample]:
        held = self.cache.held
        ready = {key: self._window(held[key[0]], key[1]) for key in keys if key[0] < len(held)}
        ready |= {key: self._waiting.pop(key) for key in keys if key in self._waiting}
        visits: dict[Key, list[int]] = {}
        for index, seed in keys:
            if (index, seed) not in ready:
                visits.setdefault((index, seed // VISIT), []).append(seed)
        with ThreadPoolExecutor(THREADS) as pool:
            for windows in pool.map(self._read, (index for index, _ in visits), visits.values()):
                self._waiting.update(windows)
        ready |= {key: self._waiting.pop(key) for key in keys if key in self._waiting}
        # Some are never asked for: their turns went to another loader process.
        while len(self._waiting) > _TURNS_MIXED + VISIT:
            self._waiting.popitem(last=False)
        return [ready[key] for key in keys]

    def _read(self, index: int, seeds: list[int]) -> dict[Key, Sample]:
        record, framing = self.cache.records[index], self.cache.framing
        if framing and max(working_size(record, framing)) > self.size and has_windows(record):
            return {(index, seed): self._read_window(record, framing, seed) for seed in seeds}
        sample, first = self.cache.load(record), seeds[0] // VISIT * VISIT
        turns = turns_of(record, framing) if framing else 1
        coming = range(first, first + min(turns, VISIT)) if turns > 1 else ()
        return {(index, seed): self._window(sample, seed) for seed in {*seeds, *coming}}

    def _read_window(self, record: Record, framing: Framing, seed: int) -> Sample:
        own, working = (record.width, record.height), working_size(record, framing)
        chosen = self._choose(working, rescaled(record.boxes, own, working), seed)
        left, top, right, bottom = (
            (np.array(chosen.box) * np.tile(np.divide(own, working), 2)).round().astype(int).tolist()
        )
        window = Window(left, top, right - left, bottom - top)
        part = record.part(window, np.flatnonzero(shared_areas(record.boxes, np.array(window.box)) > 0))
        return self.cache.load(part, framing=replace(framing, long_side=framing.long_side and max(chosen[2:])))

    def _choose(self, size: tuple[int, int], boxes: np.ndarray, seed: int) -> Window:
        random = np.random.default_rng(seed)
        middle = random.uniform(0, size)
        if len(boxes) and random.random() < self.focus_p:
            middle = centres(random.choice(boxes)) + self.size * random.uniform(-0.4, 0.4, 2)
        left, top = (middle - self.size / 2).clip(0, np.maximum(np.subtract(size, self.size), 0)).astype(int).tolist()
        return Window(left, top, min(self.size, size[0]), min(self.size, size[1]))

    def _window(self, sample: Sample, seed: int) -> Sample:
        if max(sample.size) <= self.size:
            return sample
        window = self._choose(sample.size, sample.objects.boxes, seed)
        moved = sample.objects.boxes - np.array(window[:2] * 2, np.float32)
        shown = shared_areas(moved, np.array([0, 0, self.size, self.size])) > 0
        # Copies, or a window that waits would keep its whole photo in memory.
        return replace(
            sample,
            pixels=sample.pixels[window.slices].copy(),
            objects=sample.objects._replace(boxes=moved).select(shown),
            valid=None if sample.valid is None else sample.valid[window.slices].copy(),
            mask=None if sample.mask is None else sample.mask[window.slices].copy(),
        )


class ScoringSet(Dataset[tuple[int, Sample]]):
    """Whole samples with their indices, by which those that a distributed sampler repeats are counted once."""

    def __init__(self, cache: SampleCache) -> None:
        self.cache = cache

    def __len__(self) -> int:
        return len(self.cache)

    def __getitems__(self, indices: list[int]) -> list[tuple[int, Sample]]:
        return list(zip(indices, self.cache.get(indices), strict=True))
