"""What the ranks of one run must share."""

import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from lightning import Trainer

from datamodules.errors import InputError
from datamodules.sources.record import Record

Item = TypeVar("Item")


def gathered(trainer: Trainer, own: dict[int, Item]) -> list[Item]:
    """All ranks' items in the order of their keys. Each is there once, though a sampler repeats some to even out."""
    shares: list[Any] = [own] * trainer.world_size
    if len(shares) > 1:
        torch.distributed.all_gather_object(shares, own)
    items = {key: item for share in shares for key, item in share.items()}
    return [items[key] for key in sorted(items)]


def refuse_unlike_sets(trainer: Trainer, records: Sequence[Record]) -> None:
    """Nodes with unlike copies of a set would train on each other's validation images, or wait for ever."""
    if trainer.world_size == 1:
        return
    digest = zlib.crc32(ascii([(record.name, record.split, len(record.boxes)) for record in records]).encode())
    digests = gathered(trainer, {trainer.global_rank: digest})
    if odd := [rank for rank, each in enumerate(digests) if each != digests[0]]:
        raise InputError(
            f"Rank {odd[0]} has other images, labels or another split than rank 0.\n"
            "Give every node the same --data options and the same copy of the set."
        )
