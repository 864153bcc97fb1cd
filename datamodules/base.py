"""The DataModule that all three tasks share."""

import logging
import math
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from datamodules.augment.options import Augment
from datamodules.augment.pipeline import Augmenter
from datamodules.batches import Held, Sample, Stack
from datamodules.cache import SampleCache, working_size
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.framing import STRIDE, Framing, usual_size
from datamodules.loading import EpochSampler, ScoringSet, TrainingSet, has_windows, turns_of
from datamodules.memory import Memory, as_the_model_saw, fingerprints, is_own_set, warn_of_training_images
from datamodules.samples import load_boxes
from datamodules.score_groups import read_score_groups
from datamodules.sources.dataset import LabelledSet, read_set
from datamodules.sources.files import THREADS
from datamodules.sources.options import SourceOptions
from datamodules.sources.record import Record, Split
from datamodules.sources.scale import framing_for
from datamodules.sources.scenes import write_demo

log = logging.getLogger("overflight")
_PIXELS_SCORED_AT_ONCE = 2**25
_BATCHES_BYTES, _FINDINGS_BYTES = 400e6, 60e3
"""What the cache's cap keeps free: for the batches at work, and for each validation image's findings."""


class TaskDataModule(LightningDataModule):
    """Reads a folder of labelled images, and gives augmented training batches and untouched validation pictures.

    Args:
        image_size: The network's input side in pixels, a multiple of 32. By default a trained model's own, or else
            320 for nests and 416 for craters and bridges.
        augment: How training pictures are varied.
        batch_size: Training pictures in a step, on each device.
        cache_gb: The most memory, on one machine, for data. Up to about 0.5 GB of it is kept for batches and
            findings, and the rest holds decoded images. Those that do not fit are read from disk each time.
        num_workers: Loader processes. By default none, unless a GPU trains on more images than the cache holds.
        score_groups: A CSV file with the columns `image` and `group`. Each group is also scored apart.
        demo_images: How many scenes are generated when there is no root.
    """

    task: ClassVar[Literal["nest", "crater", "bridge"]]
    target: ClassVar[Literal["boxes", "craters"]] = "boxes"
    load_record = staticmethod(load_boxes)

    def __init__(
        self,
        augment: Augment,
        image_size: int | None = None,
        batch_size: int = 16,
        cache_gb: float = 2.0,
        num_workers: int | None = None,
        score_groups: str | None = None,
        demo_images: int = 400,
        **source: Any,
    ) -> None:
        super().__init__()
        if image_size is not None and (image_size < 2 * STRIDE or image_size % STRIDE):
            raise InputError(
                f"--data.image_size is {image_size}; give a multiple of 32 from 64 up, such as 320 or 640."
            )
        for name, value, least in (
            ("batch_size", batch_size, 1),
            ("num_workers", num_workers, 0),
            ("demo_images", demo_images, 4),
        ):
            if value is not None and value < least:
                raise InputError(f"--data.{name} is {value}; give {least} or more.")
        self.source = SourceOptions(**source)
        if self.source.root is not None:
            self.source = replace(self.source, root=os.fspath(self.source.root))
        self._given_size, self.augment, self.batch_size = image_size, augment, batch_size
        self.cache_gb, self.num_workers, self.demo_images = cache_gb, num_workers, demo_images
        self.score_groups = score_groups
        self._card: Card | None = None
        self._known_split: dict[str, str] | None = None
        self._memory: Memory | None = None
        self._scoring = self._tuning = False
        self._caches: dict[Split, SampleCache] = {}

    @property
    def classes(self) -> list[str]:
        return self.labelled.classes

    @property
    def channels(self) -> int:
        return self.labelled.pixels.channels

    @property
    def image_size(self) -> int:
        return self._given_size or (self._card.framing.image_size if self._card else usual_size(self.task))

    def memory(self) -> Memory:
        """What a checkpoint keeps of its set, in plain values: the options that read it, and its split."""
        options = asdict(self.source) | {"image_size": self.image_size, "batch_size": self.batch_size}
        options |= {"augment": asdict(self.augment), "demo_images": self.demo_images, "split_file": None}
        options |= {"root": None if self.source.root is None else str(self.root)}
        split = {record.name: record.split for record in self.labelled.records}
        return {"data": options, "split": split, "fingerprints": fingerprints(split, self.root)}

    def follow(self, card: Card | None, memory: Memory | None, *, scoring: bool = False, tuning: bool = False) -> None:
        """Reads the set as a trained model saw its own: class order, scaling, framing and, on that set, the split.

        For `tuning` it keeps its own classes and scale, and takes only the channel count and the split. With no card
        it follows no model.
        """
        followed = card, memory, scoring, tuning and card is not None
        if followed == (self._card, self._memory, self._scoring, self._tuning):
            return
        self._card, self._memory, self._scoring, self._tuning = followed
        self._known_split = None
        if memory is not None and self.source.split_file is None and is_own_set(memory, self.root):
            self._known_split = memory["split"]
        elif memory is not None:
            warn_of_training_images(memory, self.root)
        self._caches.clear()
        for derived in "labelled", "framing", "augmenter":
            vars(self).pop(derived, None)

    @property
    def resumes(self) -> bool:
        """It follows a model whose own run goes on."""
        return self._card is not None and not self._scoring and not self._tuning

    @cached_property
    def root(self) -> Path:
        if self.source.root is not None:
            return Path(self.source.root).expanduser().resolve()
        log.info("No --data.root was given: using %d generated scenes.", self.demo_images)
        self._demo = tempfile.TemporaryDirectory(prefix="overflight-demo-")
        write_demo(self.task, Path(self._demo.name), self.demo_images)
        return Path(self._demo.name)

    @cached_property
    def labelled(self) -> LabelledSet:
        source = replace(self.source, root=str(self.root)) if self.source.root is None else self.source
        card = None if self._tuning else self._card
        labelled = read_set(
            source,
            self.target,
            known_split=self._known_split,
            scoring=self._scoring,
            usual_class=card.classes[0] if card and len(card.classes) == 1 else self.task,
            framing=card.framing if card else None,
        )
        for note in labelled.notes:
            log.info("%s", note)
        if self._card is not None and self._tuning:
            return replace(labelled, pixels=replace(labelled.pixels, channels=self._card.pixels.channels))
        return labelled if self._card is None else as_the_model_saw(labelled, self._card)

    @cached_property
    def framing(self) -> Framing:
        if self._card is not None and not self._tuning and self._card.framing.image_size == self.image_size:
            return self._card.framing
        return self.choose_framing()

    @cached_property
    def groups(self) -> dict[str, set[str]]:
        """The names of the images in each group that is scored apart."""
        return read_score_groups(Path(self.score_groups), self.labelled.records) if self.score_groups else {}

    @cached_property
    def augmenter(self) -> Augmenter:
        return Augmenter(self.augment, self.framing)

    def choose_framing(self) -> Framing:
        return framing_for(self.records("train") or self.labelled.records, self.image_size)

    @property
    def load(self) -> Callable[..., Sample]:
        # Not a bound method, which would take the Trainer along into each loader process.
        return partial(self.load_record, rule=self.labelled.pixels, framing=self.framing)

    def records(self, split: Split) -> list[Record]:
        return [record for record in self.labelled.records if record.split == split]

    def scored_split(self, split: Split) -> Split:
        """A set with no split of its own, which the model has never seen, is scored whole."""
        if self._scoring and not self.labelled.split_given and not self._known_split:
            return "val"
        if not self.records(split):
            fix = "Run `validate`, give another --data.root, or train anew with --data.test_fraction 0.1."
            raise InputError(f"{self.root} has no {split} split. {fix if split == 'test' else ''}")
        return split

    def samples(self, split: Split) -> SampleCache:
        if split not in self._caches:
            sharers = self.trainer.num_devices if self.trainer else 1
            cap = self.cache_gb * 1e9 / sharers
            working = _BATCHES_BYTES + _FINDINGS_BYTES * len(self.records("val"))
            room = max(cap - working, cap / 4) - sum(cache.nbytes for cache in self._caches.values())
            self._caches[split] = SampleCache(self.records(split), self.load, room, self.framing)
        return self._caches[split]

    def training_sizes(self) -> np.ndarray:
        """(N, 2): widths and heights of the training boxes at the working scale."""
        side = self.framing.long_side
        sizes = [
            (record.boxes[:, 2:] - record.boxes[:, :2])[~record.ignored]
            * (side / max(record.width, record.height) if side else 1)
            for record in self.records("train")
        ]
        return np.concatenate(sizes)

    def sampler(self, costly: Sequence[int] = ()) -> EpochSampler:
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        seed = getattr(self.trainer.lightning_module, "seed", 0) if self.trainer else 0
        return EpochSampler(self.records("train"), self.framing, self.batch_size, seed, rank, ranks, costly)

    def train_dataloader(self) -> DataLoader[Any]:
        cache = self.samples("train")
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        # Only forked processes share the cache; spawned ones would each get a copy.
        helps = on_gpu and not cache.complete and multiprocessing.get_all_start_methods()[0] == "fork"
        workers = self.num_workers if self.num_workers is not None else THREADS // 2 * helps
        unheld = enumerate(cache.records[len(cache.held) :], len(cache.held))
        costly = [index for index, record in unheld if turns_of(record, self.framing) > 1 and not has_windows(record)]
        return DataLoader(
            TrainingSet(cache, self.image_size, self.augment.focus_p),
            self.batch_size,
            sampler=self.sampler(costly),
            collate_fn=Stack,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # or making an iterator would move the random state that augmentation uses
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader("val")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader("test")

    def _scoring_loader(self, split: Split) -> DataLoader[Any]:
        cache = self.samples(self.scored_split(split))
        largest = max(math.prod(working_size(record, self.framing)) for record in cache.records)
        at_once = min(self.batch_size, max(_PIXELS_SCORED_AT_ONCE // largest, 1))
        return DataLoader(ScoringSet(cache), at_once, collate_fn=Held, generator=torch.Generator())

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not isinstance(batch, Stack):
            return batch
        return self.augmenter(batch, getattr(self.trainer.lightning_module, "progress", 0.0) if self.trainer else 0.0)
