"""Decoded samples in memory, as far as a cap allows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from datamodules.batches import Sample
from datamodules.sources.files import THREADS
from datamodules.sources.record import Record


class SampleCache:
    """Loads records in order until `cap` bytes are held. The rest are read from disk each time they are asked for."""

    def __init__(self, records: Sequence[Record], load: Callable[[Record], Sample], cap: float) -> None:
        self.records, self.load = records, load
        self.held: list[Sample] = []
        self.nbytes = 0
        for start in range(0, len(records), THREADS):
            for sample in self.get(range(start, min(start + THREADS, len(records)))):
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
