"""Decoded samples in memory, as far as a cap allows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from datamodules.batches import Sample
from datamodules.geometry.framing import Framing
from datamodules.sources.files import THREADS
from datamodules.sources.record import Record


def working_size(record: Record, framing: Framing) -> tuple[int, int]:
    """The width and height of a record's sample."""
    scale = framing.long_side / max(record.width, record.height) if framing.long_side else 1
    return max(1, round(record.width * scale)), max(1, round(record.height * scale))


class SampleCache:
    """Loads records in order until `cap` bytes are held. The rest are read from disk each time they are asked for.

    `framing` is the one that `load` uses. With it, a scene that cannot fit is not decoded to find that out.
    """

    def __init__(
        self, records: Sequence[Record], load: Callable[..., Sample], cap: float, framing: Framing | None = None
    ) -> None:
        self.records, self.load, self.framing = records, load, framing
        self.held: list[Sample] = []
        self.nbytes = 0
        while coming := self._next_that_may_fit(cap - self.nbytes):
            for sample in self.get(coming):
                if self.nbytes + sample.nbytes > cap:
                    return
                self.held.append(sample)
                self.nbytes += sample.nbytes

    def __len__(self) -> int:
        return len(self.records)

    @property
    def complete(self) -> bool:
        return len(self.held) == len(self.records)

    def get(self, indices: Sequence[int]) -> list[Sample]:
        missing = sorted({index for index in indices if index >= len(self.held)})
        with ThreadPoolExecutor(THREADS) as pool:
            read = dict(zip(missing, pool.map(self.load, (self.records[index] for index in missing)), strict=True))
        return [read[index] if index in read else self.held[index] for index in indices]

    def _next_that_may_fit(self, room: float) -> range:
        start, stop = len(self.held), min(len(self.held) + 8 * THREADS, len(self.records))
        channels = self.held[0].pixels.shape[2] if self.held else 1
        for index in range(start, stop):
            width, height = working_size(self.records[index], self.framing) if self.framing else (1, 1)
            if (room := room - width * height * channels) < 0:
                return range(start, index)
        # Until one sample has shown its size, only a few are risked.
        return range(start, stop if self.held and self.framing else min(start + THREADS, stop))
