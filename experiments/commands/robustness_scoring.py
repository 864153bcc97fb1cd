"""Scoring several models on the same corrupted pictures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from blocks.network import Network
from datamodules.augment.corruptions import CORRUPTIONS, corrupt, resized
from datamodules.base import TaskDataModule
from datamodules.batches import Sample
from datamodules.cache import SampleCache
from datamodules.card import Card
from datamodules.memory import is_own_set
from datamodules.sources.record import Split
from experiments.commands.scored_set import scored_set
from lightning_modules.checkpoint import KEY, load_network, read_checkpoint
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import Outcome
from lightning_modules.scoring.running import outcomes_of

CLEAN = "clean"


@dataclass(eq=False)
class Model:
    name: str
    network: Network
    card: Card
    data: TaskDataModule

    def row(self, corruption: str, strength: float, outcomes: list[Outcome]) -> "Row":
        return Row(self.name, corruption, strength, evaluate(self.card, outcomes, self.network.finds_objects).scores)


class Row(NamedTuple):
    model: str
    corruption: str
    strength: float
    scores: dict[str, float]

    @property
    def setting(self) -> str:
        return setting(self.corruption, self.strength)


def setting(corruption: str, strength: float) -> str:
    """The strength in the corruption's own unit."""
    return "" if corruption == CLEAN else CORRUPTIONS[corruption].describe(strength)


class Bench:
    """The first checkpoint's data set and split, and every model that is scored on them.

    Args:
        source: Options of `SourceOptions` that replace those which the first checkpoint remembers.
    """

    def __init__(
        self,
        task: str,
        weights: Sequence[Path],
        source: dict[str, Any] | None = None,
        split: Split = "val",
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> None:
        self.seed = seed
        checkpoints = [read_checkpoint(path, task) for path in weights]
        self.models: list[Model] = []
        for name, path in zip(model_names(weights), weights, strict=True):
            network, card = load_network(path, task)
            self.models.append(Model(name, network.to(device), card, scored_set(checkpoints[0], card, source or {})))
        self.split = self.models[0].data.scored_split(split)
        self.records = self.models[0].data.records(self.split)
        leaks = (self._leak(model, checkpoint[KEY]) for model, checkpoint in zip(self.models, checkpoints, strict=True))
        self.warnings = [warning for warning in leaks if warning]
        self._readers = self._shared_readings()

    def score(self, corruption: str = CLEAN, strength: float = 0.0) -> list[Row]:
        """A row for each model, at its stored thresholds."""
        outcomes: dict[Model, list[Outcome]] = {model: [] for model in self.models}
        count, size = len(self.records), self.models[0].data.batch_size
        for start in range(0, count, size):
            for model, samples in self.pictures(range(start, min(start + size, count)), corruption, strength).items():
                outcomes[model] += outcomes_of(model.network, model.card, samples)
        return [model.row(corruption, strength, outcomes[model]) for model in self.models]

    def pictures(self, indices: Sequence[int], corruption: str, strength: float) -> dict[Model, list[Sample]]:
        """What each model is given: corrupted at the largest working scale of all, then shrunk to its own."""
        if corruption == CLEAN:  # Each reads the files itself, exactly as in `validate`.
            return {model: model.data.samples(self.split).get(indices) for model in self.models}
        pictures: dict[Model, list[Sample]] = {}
        for cache, models in self._readers:
            samples = [corrupt(sample, corruption, strength, self.seed) for sample in cache.get(indices)]
            pictures |= {model: [resized(each, model.card.framing.long_side) for each in samples] for model in models}
        return pictures

    def _shared_readings(self) -> list[tuple[SampleCache, list[Model]]]:
        """One for each way of reading the files, such as in grey and in colour. The seed corrupts them all alike."""
        side = max((model.card.framing.long_side for model in self.models), key=lambda side: side or np.inf)
        alike = defaultdict(list)
        for model in self.models:
            alike[repr((model.card.pixels, model.card.classes))].append(model)
        readings = []
        for models in alike.values():
            if at_scale := [model for model in models if model.card.framing.long_side == side]:
                cache = at_scale[0].data.samples(self.split)
            else:
                card, data = models[0].card, models[0].data
                load = partial(data.load, framing=replace(card.framing, long_side=side))
                cache = SampleCache(data.records(self.split), load, data.cache_gb * 1e9)
            readings.append((cache, models))
        return readings

    def _leak(self, model: Model, memory: dict[str, Any]) -> str | None:
        seen = sum(memory["split"].get(record.name) == "train" for record in self.records)
        if seen and is_own_set(memory, model.data.root):
            return (
                f"{model.name} was trained on {seen} of these {len(self.records)} images, so its scores are too high."
            )
        return None


def model_names(weights: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths, from the run's folder on, that tell the models apart."""
    parts = [path.expanduser().resolve().parts for path in weights]
    for depth in range(2, max(map(len, parts)) + 1):
        names = ["/".join(each[-depth:]).removesuffix("/best.ckpt") for each in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({number})" for number, name in enumerate(("/".join(each[-2:]) for each in parts), 1)]
