"""A checkpoint keeps the split of its own set."""

from datamodules.base import TaskDataModule
from datamodules.errors import InputError
from datamodules.memory import Memory, is_own_set

SPLIT_OPTIONS = "val_fraction", "test_fraction", "split_seed", "group_by", "block_km"


def refuse_new_split(data: TaskDataModule, memory: Memory) -> None:
    changed = [f"--data.{name}" for name in SPLIT_OPTIONS if getattr(data.source, name) != memory["data"][name]]
    if changed and data.source.split_file is None and is_own_set(memory, data.root):
        raise InputError(
            f"{' and '.join(changed)} would split the checkpoint's own set anew, and its training images would be "
            "scored.\nLeave that out, or say which image goes where with --data.split_file."
        )
