"""Knowing a model's own set again, so that no training image is ever scored as if it were new."""

import logging
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.sources.classes import class_key
from datamodules.sources.dataset import LabelledSet
from datamodules.sources.record import read_block_name

log = logging.getLogger("overflight")
Memory = dict[str, Any]
"""What a checkpoint keeps of its set: `data`, the options that read it; `split` and `fingerprints`, by image name."""
MEMORY_KEYS = "data", "split", "fingerprints"


def fingerprint(path: Path) -> int:
    """Of a file's size and a few kilobytes from its middle."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        return zlib.crc32(file.read(4096), size % 2**32)


def fingerprints(names: Iterable[str], root: Path) -> dict[str, int]:
    """For each of these records whose file is under `root`. A raster's blocks share one."""
    files = {name: read_block_name(name)[0] for name in names}
    prints = {file: fingerprint(root / file) for file in set(files.values()) if (root / file).is_file()}
    return {name: prints[file] for name, file in files.items() if file in prints}


def shared_images(memory: Memory, root: Path) -> list[str]:
    """The remembered images that lie under `root`, with the same name and content."""
    known = memory["fingerprints"]
    return [name for name, found in fingerprints(known, root).items() if found == known[name]]


def is_own_set(memory: Memory, root: Path) -> bool:
    """True for the set that the model was trained on, also after it has been moved, cut or added to."""
    return str(root) == memory["data"]["root"] or 2 * len(shared_images(memory, root)) >= len(memory["split"])


def warn_of_training_images(memory: Memory, root: Path) -> None:
    if trained_on := sum(memory["split"][name] == "train" for name in shared_images(memory, root)):
        log.warning(
            "The model was trained on %d of these images, which flatters any score that counts them.", trained_on
        )


def as_the_model_saw(labelled: LabelledSet, card: Card) -> LabelledSet:
    """The set with the model's class order and intensity scaling."""
    known = {class_key(name): index for index, name in enumerate(card.classes)}
    if unknown := [name for name in labelled.classes if class_key(name) not in known]:
        raise InputError(
            f"The set has the classes {unknown}, but the model knows only {card.classes}.\n"
            "Leave them out with --data.classes, or train for them with `fit --init_from`."
        )
    order = np.array([known[class_key(name)] for name in labelled.classes], np.int64)
    records = [replace(record, labels=order[record.labels]) for record in labelled.records]
    # Another sensor may keep the same colours in other bands.
    pixels = replace(card.pixels, bands=labelled.pixels.bands or card.pixels.bands)
    return replace(labelled, records=records, classes=card.classes, pixels=pixels)
