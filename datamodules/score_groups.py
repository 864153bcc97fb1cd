"""Groups of images that the user wants scored apart, such as the clouded ones."""

from collections import defaultdict
from pathlib import Path

from datamodules.errors import InputError
from datamodules.sources.classes import class_key
from datamodules.sources.pairing import ImageIndex
from datamodules.sources.record import Record, read_block_name
from datamodules.sources.tables import read_table


def read_score_groups(path: Path, records: list[Record]) -> dict[str, set[str]]:
    """Each group's record names. An image is given by its path, name or stem, and may be in several groups.

    A raster stands for all its blocks.
    """
    members = defaultdict(set)
    for record in records:
        members[record.name].add(record.name)
        members[read_block_name(record.name)[0]].add(record.name)
    index = ImageIndex({read_block_name(record.name)[0]: None for record in records})
    groups: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for line, cells in read_table(path, ("image", "group"), "--data.score_groups"):
        named = [cells["image"]] if cells["image"] in members else index.named("", cells["image"])
        if len(named) != 1:
            raise InputError(f"{path}, line {line}: {cells['image']!r} names {len(named)} images of the set, not one.")
        if not cells["group"]:
            raise InputError(f"{path}, line {line}: {cells['image']!r} has no group.")
        groups[spellings.setdefault(class_key(cells["group"]), cells["group"])].update(members[named[0]])
    if not groups:
        raise InputError(f"--data.score_groups {path} lists no image.")
    return dict(groups)
