"""The set that a checkpoint is scored on, outside a Trainer."""

from dataclasses import fields
from typing import Any

import datamodules
from datamodules.base import TaskDataModule
from datamodules.card import Card
from datamodules.sources.options import SourceOptions
from experiments.training.layers import checkpoint_layer
from experiments.training.own_split import refuse_new_split
from lightning_modules.checkpoint import memory_of

_FOR_SCORING = {field.name for field in fields(SourceOptions)} | {"batch_size", "demo_images"}


def scored_set(checkpoint: dict[str, Any], card: Card, given: dict[str, Any]) -> TaskDataModule:
    """Read as `validate` would: by the checkpoint's options but for those `given`, and as `card`'s model sees it."""
    remembered = checkpoint_layer(checkpoint, given.get("root"), tuning=False)["data"]
    options = {name: value for name, value in remembered.items() if name in _FOR_SCORING}
    # A model that is scored on another's set keeps its own bands.
    options |= {"bands": card.pixels.bands and list(card.pixels.bands)} | given
    data: TaskDataModule = getattr(datamodules, f"{card.task.title()}DataModule")(**options)
    memory = memory_of(checkpoint)
    refuse_new_split(data, memory)
    data.follow(card, memory, scoring=True)
    return data
